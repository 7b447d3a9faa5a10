"""The columns that every table of stored predictions starts with."""

from collections.abc import Mapping
from typing import Any

from breastfusion.datasets.case import Case
from breastfusion.datasets.folds import patient_of
from breastfusion.datasets.pseudonyms import coded

Row = dict[str, Any]


def identify(case: Case, folds: Mapping[str, int]) -> Row:
    fold, shown = folds.get(patient_of(case)), coded(case)
    return {
        "source": shown.source,
        "case": shown.name,
        "patient": shown.patient,
        "split": case.split if fold is None else "cross-validation",
        "fold": "" if fold is None else fold,
        "label": case.label,
    }
