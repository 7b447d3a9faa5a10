"""A reader's own images: their labels and masks, and several models' scores on them."""

import logging
import os
import unicodedata
from collections import Counter
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path, PurePosixPath, PureWindowsPath
from typing import NamedTuple

import pandas as pd

from breastfusion.analysis.comparing import Outcome
from breastfusion.cards import FINGERPRINTS
from breastfusion.datasets.class_folders import MASK_NAME
from breastfusion.datasets.manifest import read_manifest
from breastfusion.datasets.pseudonyms import NO_ID
from breastfusion.datasets.table import MAX_BYTES
from breastfusion.errors import InputError
from breastfusion.evaluation.paired_scores import PairedScores
from breastfusion.evaluation.predictions import read_json
from breastfusion.evaluation.task import POSITIVE, Task
from breastfusion.imaging.dicom.tags import patients_of
from breastfusion.imaging.fingerprint import matches
from breastfusion.records.result import Status

TASK = Task(negatives=("benign", "normal"))
_log = logging.getLogger(__name__)


class Label(NamedTuple):
    label: str | None = None
    patient: str | None = None


@dataclass(frozen=True, eq=False)
class OwnScores:
    # None if no image or no model is left.
    paired_scores: PairedScores | None
    # What was left out and why, in sentences.
    left_out: list[str]


def images_and_masks(names: Iterable[str]) -> dict[str, tuple[str, ...]]:
    """`a_mask.png` is the mask of `a.png`, if that is there and has no namesake."""
    stems = {name: PurePosixPath(name).stem for name in names}
    counts = Counter(stems.values())
    owners = {stem: name for name, stem in stems.items() if counts[stem] == 1}
    masks = {
        name: owners[found[1]]
        for name, stem in stems.items()
        if (found := MASK_NAME.fullmatch(stem)) and found[1] in owners
    }
    return {
        name: tuple(mask for mask, owner in masks.items() if owner == name)
        for name in stems
        if name not in masks
    }


def read_labels(
    table: bytes, images: Iterable[str], *, tell: Callable[[str], None] = _log.warning
) -> dict[str, Label]:
    """From a manifest, whose rows find their images by file name, with or without its ending.

    `tell` gets a sentence on whatever else the table holds."""
    if len(table) > MAX_BYTES:
        raise InputError(f"The table is over {MAX_BYTES // 10**6} MB. Keep only the rows needed.")
    # An upload lies in no folder.
    rows = read_manifest(Path(os.devnull, "labels"), content=table, only=Label._fields, tell=tell)
    cases = [case for case in rows if case.label]
    if not cases:
        raise InputError('The table has no labels. Fill in a column named "label".')
    images, labels, absent = list(images), dict[str, Label](), []
    for case in cases:
        written, label = PureWindowsPath(case.name.strip('"')).name, Label(case.label, case.patient)
        named = [name for name in images if _goes_by(name, written)]
        absent += [written] * (not named)
        if len(named) > 1 or any(labels.setdefault(name, label) != label for name in named):
            raise InputError(
                f'"{written}" fits several images, or stands in rows that disagree. An '
                "upload does not keep its folder, so give each image a name of its own."
            )
    if not labels:
        raise InputError("None of the table's file names is among the uploaded images.")
    if absent:
        tell(f'Rows that name no uploaded image: {len(absent):,}, such as "{absent[0]}".')
    return labels


def own_paired_scores(
    outcomes: Mapping[str, Mapping[str, Outcome]],
    labels: Mapping[str, Label],
    folders: Mapping[str, Path],
) -> OwnScores:
    """`outcomes` holds each image's, by model. Only images that are fair to every model count."""
    labelled = [image for image in outcomes if labels.get(image, Label()).label]
    models = [
        model
        for model in folders
        if any(outcomes[image][model].probability_malignant is not None for image in labelled)
    ]
    left_out = [
        f"{model} is left out: it gave no labelled image a probability of malignancy."
        for model in folders
        if model not in models
    ]
    if not models:
        return OwnScores(None, left_out)

    learned = [
        mark for model in models for mark in read_json(folders[model], FINGERPRINTS).values()
    ]
    reasons = Counter({"no label": len(outcomes) - len(labelled)})
    kept: dict[str, Outcome] = {}
    disputed = set()
    for image in labelled:
        own = [outcomes[image][model] for model in models]
        if any(each.status in (Status.REFUSED, Status.ERROR) for each in own):
            reasons["refused, or not analysed, by at least one model"] += 1
        elif matches(own[0].fingerprint, learned):
            reasons["in the training data of at least one model"] += 1
        elif copied := matches(own[0].fingerprint, [each.fingerprint for each in kept.values()]):
            reasons["a copy of another image"] += 1
            original = list(kept)[copied[0]]
            disputed |= {original} if labels[original].label != labels[image].label else set()
        else:
            kept[image] = own[0]
    reasons["a copy has another label"] = len(disputed)
    left_out += [f"{number} left out: {reason}." for reason, number in reasons.items() if number]
    images = [image for image in kept if image not in disputed]
    if not images:
        return OwnScores(None, left_out)

    tagged = patients_of(each.patient_key for each in kept.values())
    cases = pd.DataFrame(
        {
            "source": "uploads",
            "patient": [_patient(i, labels[i], tagged[kept[i].patient_key]) for i in images],
            POSITIVE: [labels[image].label in TASK.positives for image in images],
        }
    )
    # As in the benchmarks, an image in which nothing was found scores 0.
    scores = {
        model: [outcomes[image][model].probability_malignant or 0.0 for image in images]
        for model in models
    }
    return OwnScores(PairedScores(cases, pd.DataFrame(scores), TASK), left_out)


def _goes_by(name: str, written: str) -> bool:
    # macOS writes accents its own way.
    name, written = (unicodedata.normalize("NFC", each).casefold() for each in (name, written))
    # A second upload under one name was given a number.
    numbered = name.startswith(f"{written} (") and "." in written
    return written in (name, PurePosixPath(name).stem) or numbered


def _patient(image: str, label: Label, key: str) -> str:
    if label.patient:
        return f"typed {label.patient.casefold()}"
    return f"tagged {key}" if key else f"{NO_ID}{image}"
