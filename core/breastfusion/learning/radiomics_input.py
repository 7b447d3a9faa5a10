"""Radiomics as a network's second input: imputed, standardised and selected."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from sklearn.impute import KNNImputer
from sklearn.linear_model import LogisticRegression

from breastfusion.features.cache import Arrays
from breastfusion.features.measurements import RADIOMICS
from breastfusion.learning.selectors import SELECTORS, Selector, choose_all
from breastfusion.learning.studies import Trial
from breastfusion.learning.training_set import Codes, Floats, Table, TrainingSet

_NEIGHBOURS = 5
# One wild value must not decide a case.
_MOST_DEVIATIONS = 4


@dataclass(frozen=True, eq=False)
class RadiomicsInput:
    # "columns", their "mean" and "deviation", and the "known" rows that gaps are filled from.
    arrays: Arrays

    @classmethod
    def fit(cls, training_set: TrainingSet, selector: Selector | None) -> "RadiomicsInput":
        """With no selector, it keeps every column that varies."""
        originals = ~training_set.is_copy
        values = training_set.table[RADIOMICS][originals]
        columns = np.flatnonzero(np.fmax.reduce(values) > np.fmin.reduce(values))
        fitted = cls._of(values, columns)
        if selector is None:
            return fitted
        target, patient = (
            training_set.positive[originals].astype(np.int64),
            training_set.patient[originals],
        )
        chosen = selector.choose(fitted({RADIOMICS: values}), target, patient, training_set.seed)
        return cls._of(values, columns[chosen])

    @classmethod
    def _of(cls, values: Floats, columns: Codes) -> "RadiomicsInput":
        kept = values[:, columns]
        mean, deviation = np.nanmean(kept, axis=0), np.nanstd(kept, axis=0)
        known = _standardised(kept, mean, deviation).astype(np.float16)
        return cls({"columns": columns, "mean": mean, "deviation": deviation, "known": known})

    @property
    def columns(self) -> Codes:
        return self.arrays["columns"]

    def __call__(self, table: Table) -> Floats:
        arrays = self.arrays
        values = _standardised(
            table[RADIOMICS][:, self.columns], arrays["mean"], arrays["deviation"]
        )
        if not np.isnan(values).any():
            return values
        imputer = KNNImputer(n_neighbors=_NEIGHBOURS).fit(arrays["known"].astype(np.float64))
        return imputer.transform(values)


def _standardised(values: Floats, mean: Floats, deviation: Floats) -> Floats:
    return ((values - mean) / deviation).clip(-_MOST_DEVIATIONS, _MOST_DEVIATIONS)


@dataclass(frozen=True)
class SelectorStudy:
    """Each selector's subset, judged by a logistic regression on it."""

    def trial(self, training_set: TrainingSet, held_out: Table) -> Trial:
        training_set = training_set.part(~training_set.is_copy)
        scaled = RadiomicsInput.fit(training_set, None)
        values, unseen = scaled(training_set.table), scaled(held_out)
        target = training_set.positive.astype(np.int64)
        probabilities, subsets = {}, {}
        for name, chosen in choose_all(
            SELECTORS, values, target, training_set.patient, training_set.seed
        ).items():
            regression = LogisticRegression(C=0.1, max_iter=500).fit(values[:, chosen], target)
            probabilities[name] = regression.predict_proba(unseen[:, chosen])[:, 1]
            subsets[name] = [
                training_set.radiomics_names[column] for column in scaled.columns[chosen]
            ]
        return Trial(probabilities, subsets)

    def summary(self, notes: Sequence[Any]) -> dict[str, list[list[str]]]:
        return {name: [subsets[name] for subsets in notes] for name in notes[0]}
