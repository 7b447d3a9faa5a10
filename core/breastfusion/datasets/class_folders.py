"""Loose images, whose folders may tell their class, their patient and their side of a split."""

import re
from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence
from dataclasses import replace
from pathlib import Path

from breastfusion.datasets import terms
from breastfusion.datasets.case import Case
from breastfusion.datasets.credits import CREDITS
from breastfusion.datasets.folds import MIN_PATIENTS
from breastfusion.datasets.patient_names import (
    Folders,
    patient_folders,
    patient_in_folder,
    patients_in_files,
)

MASK_NAME = re.compile(r"(.+?)[ _-]mask(?:[_-]?\d+)?", re.IGNORECASE)
_MASK_FOLDERS = {"mask", "masks", "gt", "segmentations"}
_PLAIN_FOLDERS = {"image", "images", "img", "imgs", "data", "dataset", "dicom", "png", "jpg"}
# As in "0_benign" and "Malignant masses".
_PADDING = re.compile(r"\d+|images?|cases?|mass(?:es)?|lesions?|tumou?rs?|class")
_MAGNIFICATION = re.compile(r"\d+x", re.IGNORECASE)
# Names that are classes only as a whole set, since one alone may as well be a patient.
_CODES = ({"0", "1"}, {"b", "m"}, {"b", "m", "n"})


def class_of(folder_name: str) -> str | None:
    words = re.findall(r"[^\W\d_]+|\d+", folder_name.lower())
    name = " ".join(word for word in words if not _PADDING.fullmatch(word))
    return terms.label(name) if len(name) > 1 else None


def read(root: Path, paths: Sequence[Path]) -> list[Case]:
    """`a_mask.png` and `masks/a.png` are masks of `a.png` and of `images/a.png`."""
    images, masks = {}, defaultdict(list)
    for path in paths:
        folders = path.parent.relative_to(root).parts
        telling = tuple(f for f in folders if f.lower() not in _MASK_FOLDERS | _PLAIN_FOLDERS)
        mask_of = MASK_NAME.fullmatch(path.stem)
        if mask_of or any(folder.lower() in _MASK_FOLDERS for folder in folders):
            masks[telling, mask_of[1] if mask_of else path.stem].append(path)
        else:
            images[path] = telling
    levels = {path: _own_levels(folders) for path, folders in images.items()}
    tops = {folders[0].lower() for folders in levels.values() if folders}
    source = root.resolve().name
    # A folder of her own that bears a public set's name is not that set.
    source += " (own)" * (source in CREDITS)
    classes = {
        f for own in levels.values() for f in own if class_of(f) or (tops in _CODES and f == own[0])
    }
    personal = patient_folders(levels, classes)
    above = _patients_above(levels.values(), personal)
    cases = []
    for path, folders in images.items():
        case = Case(
            name=path.relative_to(root).as_posix(),
            image=path,
            source=source,
            masks=tuple(masks[folders, path.stem]),
            split=next(filter(None, map(terms.split, folders)), None),
            magnification=next(
                (terms.magnification(f) for f in folders if _MAGNIFICATION.fullmatch(f)), None
            ),
        )
        cases.append(_classed(case, levels[path], tops, personal, above))
    named = patients_in_files({c.image: images[c.image] for c in cases if not c.patient})
    return [
        replace(c, patient=named[c.image], patient_from_name=True) if c.image in named else c
        for c in cases
    ]


def _own_levels(folders: Sequence[str]) -> Folders:
    """The folders that are left to name a class or a patient."""
    return tuple(f for f in folders if not terms.split(f) and not _MAGNIFICATION.fullmatch(f))


def _class_level(levels: Folders) -> int | None:
    return max((index for index, folder in enumerate(levels) if class_of(folder)), default=None)


def _patients_above(images: Iterable[Folders], personal: Collection[Folders]) -> int | None:
    """The outermost depth of patients above the classes. A few folders there are collections."""
    names = defaultdict(set)
    for levels in images:
        for depth in range(_class_level(levels) or 0):
            if levels[: depth + 1] in personal:
                names[depth].add(levels[depth])
    return min((depth for depth in names if len(names[depth]) >= MIN_PATIENTS), default=None)


def _classed(
    case: Case, levels: Folders, tops: set[str], personal: Collection[Folders], above: int | None
) -> Case:
    def patient_from(depth: int) -> str | None:
        own = (levels[d] for d in range(depth, len(levels)) if levels[: d + 1] in personal)
        return next(map(patient_in_folder, own), None)

    if (level := _class_level(levels)) is not None:
        patient = patient_from(level + 1 if above is None else min(above, level + 1))
        return replace(case, label=class_of(levels[level]), patient=patient)
    if label := class_of(case.source):
        return replace(case, label=label, patient=patient_from(0))
    if not levels or len(tops) < 2:
        return case
    top = levels[0].lower()
    if tops in _CODES:
        return replace(case, label=terms.label(top), patient=patient_from(1))
    return replace(case, subtype=top, patient=patient_from(1))
