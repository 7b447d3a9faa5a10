"""How a classifier's answers turned out on held-out lesions, to stand beside a verdict."""

from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path

import pandas as pd

from breastfusion.cards import PREDICTIONS, damaged, folder_digest, read_card
from breastfusion.datasets.public import busi
from breastfusion.errors import ModelError
from breastfusion.evaluation.predictions import (
    CROSS_VALIDATION,
    HOLD_OUT,
    NO_FINDING,
    TEST,
    count_patients,
    names_patients,
    read_predictions,
)
from breastfusion.evaluation.task import POSITIVE, task_of
from breastfusion.learning.roi_source import RoiSource
from breastfusion.learning.thresholds import Suspicion

ANSWERS = (*(answer.value for answer in Suspicion), NO_FINDING)
# Where a model has no predictions of the kind asked for, the most alike kind stands in.
_ALIKE = {
    RoiSource.AUTOMATIC: (RoiSource.WHOLE, RoiSource.SUPPLIED, RoiSource.CROP),
    RoiSource.WHOLE: (RoiSource.AUTOMATIC, RoiSource.SUPPLIED, RoiSource.CROP),
    RoiSource.SUPPLIED: (RoiSource.CROP, RoiSource.AUTOMATIC, RoiSource.WHOLE),
    RoiSource.CROP: (RoiSource.SUPPLIED, RoiSource.AUTOMATIC, RoiSource.WHOLE),
    RoiSource.FALSE_MARK: (
        RoiSource.AUTOMATIC,
        RoiSource.WHOLE,
        RoiSource.SUPPLIED,
        RoiSource.CROP,
    ),
}


@dataclass(frozen=True)
class OperatingPoint:
    sensitivity: float
    specificity: float


@dataclass(frozen=True)
class TrackRecord:
    outline: RoiSource
    split: str
    sources: tuple[str, ...]
    images: int
    patients: int
    malignant: int
    # With "uncertain" and "higher" as positive calls.
    at_lower: OperatingPoint
    # With "higher" alone.
    at_higher: OperatingPoint
    # For each of ANSWERS: the cancers that got it, and all lesions that did.
    answers: dict[str, tuple[int, int]]
    # False where the data had no patient ids, and `patients` counts images.
    by_patient: bool = True


def track_record(folder: Path, outline: RoiSource) -> TrackRecord:
    """From the stored answers, whose thresholds were fixed without the case. Every rate is
    defined: a test split that lacks a class gives way to cross-validation."""
    return _track_record(folder, outline, folder_digest(folder))


def answers_of(lesions: pd.DataFrame) -> dict[str, tuple[int, int]]:
    labels = {answer: lesions.label[lesions.answer == answer] for answer in ANSWERS}
    return {answer: (int((own == "malignant").sum()), len(own)) for answer, own in labels.items()}


@lru_cache(maxsize=64)
def _track_record(folder: Path, wanted: RoiSource, digest: str) -> TrackRecord:
    stored = read_predictions(folder)
    lesions = task_of(read_card(folder), stored).cases(stored)
    if not lesions.answer.isin(list(Suspicion)).any():
        raise ModelError("This model does not judge malignancy, so it has no record of cancers.")
    for outline in (wanted, *_ALIKE[wanted]):
        for split in (TEST, CROSS_VALIDATION, HOLD_OUT):
            rows = lesions[(lesions.outline == outline) & (lesions.split == split)]
            # BUSI's supplied outlines give the label away.
            others = rows[rows.source != busi.SOURCE]
            if outline == RoiSource.SUPPLIED and others[POSITIVE].nunique() == 2:
                rows = others
            if rows[POSITIVE].nunique() == 2:
                return _record_of(rows, RoiSource(outline), split)
    raise damaged(folder, PREDICTIONS)


def _record_of(rows: pd.DataFrame, outline: RoiSource, split: str) -> TrackRecord:
    malignant = rows.label == "malignant"

    def calling(*positive: Suspicion) -> OperatingPoint:
        called = rows.answer.isin(positive)
        return OperatingPoint(float(called[malignant].mean()), float((~called)[~malignant].mean()))

    return TrackRecord(
        outline=outline,
        split=split,
        sources=tuple(sorted(set(rows.source))),
        images=len(rows),
        patients=count_patients(rows),
        malignant=int(malignant.sum()),
        at_lower=calling(Suspicion.UNCERTAIN, Suspicion.HIGHER),
        at_higher=calling(Suspicion.HIGHER),
        answers=answers_of(rows),
        by_patient=names_patients(rows),
    )
