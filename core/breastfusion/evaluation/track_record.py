"""How a classifier's answers turned out on held-out lesions, to stand beside a verdict."""

from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path

import pandas as pd

from breastfusion.cards import PREDICTIONS, damaged, folder_digest, read_card
from breastfusion.datasets.case import LEFT_OUT, OUTSIDE
from breastfusion.datasets.public.catalogue import about
from breastfusion.errors import ModelError
from breastfusion.evaluation.predictions import (
    BREAST,
    BREAST_ANSWER,
    CROSS_VALIDATION,
    HOLD_OUT,
    NO_FINDING,
    POSITIVE,
    TEST,
    count_patients,
    judges_malignancy,
    model_task,
    names_patients,
    read_predictions,
)
from breastfusion.learning.roi_source import RoiSource
from breastfusion.learning.thresholds import Suspicion

ANSWERS = (*(answer.value for answer in Suspicion), NO_FINDING)
# Where a model has no predictions of the kind asked for, the most alike kind stands in.
_ALIKE = {
    RoiSource.AUTOMATIC: (RoiSource.WHOLE, RoiSource.SUPPLIED, RoiSource.CROP),
    RoiSource.WHOLE: (RoiSource.AUTOMATIC, RoiSource.SUPPLIED, RoiSource.CROP),
    RoiSource.SUPPLIED: (RoiSource.CROP, RoiSource.AUTOMATIC, RoiSource.WHOLE),
    RoiSource.CROP: (RoiSource.SUPPLIED, RoiSource.AUTOMATIC, RoiSource.WHOLE),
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
    # Likewise for the images of an outside test, normal ones too. Empty if there was none.
    outside: dict[str, tuple[int, int]]
    # The cancers in which the search saw no clear lesion.
    unclear: int
    # False where the data had no patient ids, and `patients` counts images or duplicate groups.
    by_patient: bool = True


def track_record(folder: Path, outline: RoiSource) -> TrackRecord:
    """From the stored answers, whose thresholds were fixed without the case. Every rate is
    defined: a test split that lacks a class gives way to cross-validation."""
    return _track_record(folder, outline, folder_digest(folder))


@lru_cache(maxsize=8)
def breast_record(folder: Path, digest: str) -> dict[str, tuple[int, int]]:
    """As `TrackRecord.answers`, of breasts with two views. `digest` is the folder's."""
    rows = read_predictions(folder).dropna(subset=BREAST)
    rows = rows[rows.split == (TEST if (rows.split == TEST).any() else CROSS_VALIDATION)]
    breasts = rows.sort_values("label", key=lambda labels: labels != "malignant", kind="stable")
    breasts = breasts.drop_duplicates(["source", "patient", "side"])
    return answer_counts(breasts.assign(answer=breasts[BREAST_ANSWER]))


def answer_counts(lesions: pd.DataFrame) -> dict[str, tuple[int, int]]:
    labels = {answer: lesions.label[lesions.answer == answer] for answer in ANSWERS}
    return {answer: (int((own == "malignant").sum()), len(own)) for answer, own in labels.items()}


@lru_cache(maxsize=64)
def _track_record(folder: Path, wanted: RoiSource, digest: str) -> TrackRecord:
    stored = read_predictions(folder)
    lesions = model_task(read_card(folder), stored).cases(stored)
    if not judges_malignancy(lesions):
        raise ModelError("This model does not judge malignancy, so it has no record of cancers.")
    leaking = [source for source in lesions.source.unique() if about(source).outlines_leak]
    for outline in (wanted, *_ALIKE[wanted]):
        for split in (LEFT_OUT, TEST, CROSS_VALIDATION, HOLD_OUT):
            rows = lesions[(lesions.outline == outline) & (lesions.split == split)]
            rows = _with_both_classes(rows, rows[POSITIVE])
            others = rows[~rows.source.isin(leaking)]
            if outline == RoiSource.SUPPLIED and others[POSITIVE].nunique() == 2:
                rows = others
            if rows[POSITIVE].nunique() == 2:
                return _counted(rows, RoiSource(outline), split, stored)
    raise damaged(folder, PREDICTIONS)


def _with_both_classes(rows: pd.DataFrame, positive: pd.Series) -> pd.DataFrame:
    """A source of cancers alone would raise the share of cancers behind every answer."""
    mixed = positive.groupby(rows.source).transform("nunique") == 2
    return rows[mixed] if mixed.any() else rows


def _counted(
    rows: pd.DataFrame, outline: RoiSource, split: str, stored: pd.DataFrame
) -> TrackRecord:
    outside = stored[(stored.split == OUTSIDE) & (stored.outline == outline) & (stored.label != "")]
    outside = _with_both_classes(outside, outside.label == "malignant")
    tentative = rows.get("tentative", pd.Series(False, rows.index))
    malignant, sources = rows.label == "malignant", tuple(sorted(set(rows.source)))

    def calling(*positive: Suspicion) -> OperatingPoint:
        called = rows.answer.isin(positive)
        return OperatingPoint(float(called[malignant].mean()), float((~called)[~malignant].mean()))

    return TrackRecord(
        outline=outline,
        split=split,
        sources=sources,
        images=len(rows),
        patients=count_patients(rows),
        malignant=int(malignant.sum()),
        at_lower=calling(Suspicion.UNCERTAIN, Suspicion.HIGHER),
        at_higher=calling(Suspicion.HIGHER),
        answers=answer_counts(rows),
        outside=answer_counts(outside) if len(outside) else {},
        unclear=int((malignant & (tentative | (rows.answer == NO_FINDING))).sum()),
        by_patient=names_patients(rows) and all(about(s).grouped_by == "patient" for s in sources),
    )
