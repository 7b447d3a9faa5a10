"""CBIS-DDSM (Lee 2017), with its official split and tables. It comes as TCIA's DICOM folders, as
their JPEG copy with a folder a series, or reduced to the masses' crops and boxes."""

import os
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import pandas as pd
import pydicom
from PIL import Image
from pydicom.errors import InvalidDicomError

from breastfusion.datasets import terms
from breastfusion.datasets.case import Case
from breastfusion.datasets.pictures import counting_order
from breastfusion.datasets.public.catalogue import About
from breastfusion.datasets.table import publishers_rows
from breastfusion.imaging.formats import SUFFIXES
from breastfusion.imaging.region import Box
from breastfusion.imaging.scan import Modality

SOURCE = "CBIS-DDSM"
ABOUT = About(
    credit="Lee 2017, doi:10.1038/sdata.2017.177. Crops by Osuala 2024, arXiv:2407.12669",
    terms="CC BY 3.0",
    names=r"(crop )?((Mass|Calc)-(Training|Test)_)?P_\d{5}(_(LEFT|RIGHT)_(CC|MLO)\w*)?",
)
_CROPS = "mass-crops.csv"
_BOXES = "mass-boxes.csv"
# The whole mammograms were squeezed to 800×800 from about 3:5.
_SAVED_ROWS = 800
_TRUE_SHAPE = (1333, 800)
_TABLES = "*_case_description_*_set.csv"
_PATHS = ("image file path", "cropped image file path", "ROI mask file path")
_COLUMNS = ("breast density", "left or right breast", "image view", "assessment", "pathology")
# The tables follow an earlier lexicon. Today's counts a lobulated mass as oval.
_DESCRIPTORS = {
    "shape": (
        "mass shape",
        {"OVAL": "oval", "LOBULATED": "oval", "ROUND": "round", "IRREGULAR": "irregular"},
    ),
    "margin": (
        "mass margins",
        {"ILL_DEFINED": "indistinct"}
        | {t.upper(): t for t in ("circumscribed", "obscured", "microlobulated", "spiculated")},
    ),
}
_NO_FILM = "Its series is not under the folder that holds the tables. Download it again."
_NO_PAIR = "A lesion's crop or mask is missing or damaged. Download its series again."


class _Series(NamedTuple):
    # Such as "Mass-Test_P_00016_LEFT_CC_1".
    subject: str
    uid: str


class _Lesion(NamedTuple):
    """A row of the official tables, which is one lesion in one view."""

    # Such as "P_00016_LEFT_CC".
    film: str
    # Its crop, whose file is yet to be found.
    case: Case
    image: _Series
    crop: _Series
    mask: _Series


def recognises(folder: Path) -> bool:
    return _is_reduced(folder) or any(folder.glob(_TABLES)) or any(folder.glob(f"csv/{_TABLES}"))


def read(folder: Path) -> Iterator[Case]:
    """A crop for each lesion, and then each mammogram with the outlines of its lesions."""
    return _read_reduced(folder) if _is_reduced(folder) else _read_series(folder)


def _is_reduced(folder: Path) -> bool:
    return (folder / _CROPS).is_file() and (folder / _BOXES).is_file()


def _lesions(folder: Path, kind: str) -> Iterator[_Lesion]:
    """Of one kind, "mass" or "calc", in whichever of its tables are there."""
    for split in ("train", "test"):
        table = folder / f"{kind}_case_description_{split}_set.csv"
        if not table.is_file():
            continue
        described = [column for column, _ in _DESCRIPTORS.values()]
        for row in publishers_rows(table, "patient_id", *_COLUMNS, *_PATHS, optional=described):
            patient, side = row["patient_id"], row["left or right breast"]
            # Each is written as "subject/study/series/file".
            paths = (row[column] for column in _PATHS)
            image, crop, mask = (_Series(p.partition("/")[0], Path(p).parent.name) for p in paths)
            case = Case(
                name=f"crop {crop.subject}",
                image=folder,
                source=SOURCE,
                modality=Modality.MAMMOGRAM,
                patient=patient,
                label="malignant" if row["pathology"].lower() == "malignant" else "benign",
                boxes="all",
                split=split,
                side=terms.side(side),
                density=terms.density(row["breast density"]),
                birads=terms.birads(row["assessment"]),
                descriptors=tuple(
                    (name, words[word])
                    for name, (column, words) in _DESCRIPTORS.items()
                    for word in row.get(column, "").upper().split("-")
                    if word in words
                ),
                no_mass=kind != "mass",
            )
            yield _Lesion(f"{patient}_{side}_{row['image view']}".upper(), case, image, crop, mask)


def _read_series(folder: Path) -> Iterator[Case]:
    tables = folder if any(folder.glob(_TABLES)) else folder / "csv"
    files = _files_under_each_folder(folder)

    def files_in(series: _Series) -> list[Path]:
        # TCIA's retriever names a series' folder by its UID or by its description.
        return files.get(series.uid) or files.get(series.subject, [])

    outlined = defaultdict(list)
    for lesion in (*_lesions(tables, "mass"), *_lesions(tables, "calc")):
        pair = _crop_and_mask({*files_in(lesion.crop), *files_in(lesion.mask)})
        crop, mask = pair or (folder, None)
        outlined[lesion.image].append((lesion.case, mask))
        yield replace(lesion.case, image=crop, problem=None if mask else _NO_PAIR)
    for series, lesions in outlined.items():
        # The label is that of the first mask.
        lesions.sort(key=lambda each: each[0].label != "malignant")
        images, masks = files_in(series), tuple(mask for _, mask in lesions if mask)
        yield replace(
            lesions[0][0],
            name=series.subject,
            image=images[0] if images else folder,
            boxes=(),
            masks=masks,
            problem=_NO_FILM if not images else _NO_PAIR if len(masks) < len(lesions) else None,
        )


def _files_under_each_folder(root: Path) -> dict[str, list[Path]]:
    files = defaultdict(list)
    for folder, _, names in os.walk(root):
        for name in sorted(names):
            path = Path(folder, name)
            if path.suffix.lower() in SUFFIXES and not name.startswith("."):
                for above in set(path.parent.relative_to(root).parts):
                    files[above].append(path)
    return files


def _crop_and_mask(paths: set[Path]) -> list[Path]:
    """The tables mix the two up and the files get new names, but the mask is always the larger."""
    try:
        return sorted(paths, key=_pixel_count) if len(paths) == 2 else []
    except (OSError, InvalidDicomError, AttributeError):
        return []


def _pixel_count(path: Path) -> int:
    if path.suffix.lower() == ".dcm":
        header = pydicom.dcmread(path, specific_tags=["Rows", "Columns"], stop_before_pixels=True)
        return header.Rows * header.Columns
    with Image.open(path) as picture:
        return picture.width * picture.height


def _read_reduced(folder: Path) -> Iterator[Case]:
    masses = defaultdict(list)
    for lesion in _lesions(folder, "mass"):
        masses[lesion.film].append(lesion.case)
    crops, mammograms = list(_crops(folder)), list(_mammograms(folder))
    by_film = defaultdict(list)
    for crop in sorted(crops, key=lambda crop: counting_order(crop.image)):
        by_film[_film(crop)].append(crop)
    shown = {mammogram.name: masses[_film(mammogram)] for mammogram in mammograms}
    for film, cut in by_film.items():
        # Crops are numbered in the tables' order, which tells only where none is absent.
        in_order = [crop.label for crop in cut] == [mass.label for mass in masses[film]]
        for index, crop in enumerate(cut):
            alike = [mass for mass in masses[film] if mass.label == crop.label]
            agreed = len({mass.birads for mass in alike}) == 1
            shown[crop.name] = [masses[film][index]] if in_order else alike if agreed else []
    for case in crops + mammograms:
        yield replace(
            case,
            side=terms.side(_film(case).split("_")[2]),
            density=next((mass.density for mass in masses[_film(case)]), None),
            birads=terms.most_pressing(mass.birads for mass in shown[case.name]),
            descriptors=_shared_descriptors(shown[case.name]),
        )


def _shared_descriptors(masses: list[Case]) -> tuple[tuple[str, str], ...]:
    """Nothing says which of several masses a box or a crop shows."""
    said = {mass.descriptors for mass in masses}
    return said.pop() if len(said) == 1 else ()


def _film(case: Case) -> str:
    return case.image.stem.partition("_mass")[0]


def _crops(folder: Path) -> Iterator[Case]:
    for row in pd.read_csv(folder / _CROPS).itertuples():
        yield Case(
            name=f"crop {Path(row.image).stem}",
            image=folder / row.image,
            source=SOURCE,
            modality=Modality.MAMMOGRAM,
            patient=row.patient,
            label=row.label,
            boxes="all",
            split=row.split,
        )


def _mammograms(folder: Path) -> Iterator[Case]:
    table = pd.read_csv(folder / _BOXES)
    corners = list(Box._fields)
    table[["y0", "y1"]] *= _TRUE_SHAPE[0] / _SAVED_ROWS
    table[corners] = table[corners].round().astype(int)
    for image, masses in table.groupby("image"):
        first = masses.iloc[0]
        yield Case(
            name=Path(image).stem,
            image=folder / image,
            source=SOURCE,
            modality=Modality.MAMMOGRAM,
            patient=first.patient,
            # An image with both kinds of mass does not say which box is which.
            label=None if first.label == "mixed" else first.label,
            boxes=tuple(Box(*box).clipped(_TRUE_SHAPE) for box in masses[corners].values.tolist()),
            split=first.split,
            true_shape=_TRUE_SHAPE,
        )
