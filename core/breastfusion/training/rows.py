"""The columns that every table of stored predictions starts with."""

from collections.abc import Mapping
from typing import Any

from breastfusion.datasets.case import Case
from breastfusion.datasets.folds import patient_of

Row = dict[str, Any]


def identify(case: Case, folds: Mapping[str, int]) -> Row:
    fold = folds.get(patient_of(case))
    return {
        "source": case.source,
        "case": case.name,
        "patient": case.patient or case.name,
        "split": case.split if fold is None else "cross-validation",
        "fold": "" if fold is None else fold,
        "label": case.label,
    }
