"""Radiomics as a network's second input: imputed, standardised and selected."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.impute import KNNImputer
from sklearn.linear_model import LogisticRegression

from breastfusion.features.measurements import RADIOMICS
from breastfusion.learning.studies import Trial
from breastfusion.learning.training_set import Codes, Floats, Table, TrainingSet
from breastfusion.published.radiomics_fusion.selectors import SELECTORS, Selector, choose_all

_NEIGHBOURS = 5
# One wild value must not decide a case.
_MOST_DEVIATIONS = 4


@dataclass(eq=False)
class RadiomicsInput(TransformerMixin, BaseEstimator):
    # With none, it keeps every column that varies.
    selector: Selector | None = None
    random_state: int = 0

    def fit(self, X: Floats, y: NDArray[Any], groups: Codes | None = None) -> Self:
        columns = np.flatnonzero(np.fmax.reduce(X) > np.fmin.reduce(X))
        self._keep(X, columns)
        if self.selector:
            patients = np.arange(len(y)) if groups is None else groups
            chosen = self.selector.choose(self.transform(X), y, patients, self.random_state)
            self._keep(X, columns[chosen])
        return self

    def _keep(self, X: Floats, columns: Codes) -> None:
        mean, deviation = np.nanmean(X[:, columns], axis=0), np.nanstd(X[:, columns], axis=0)
        # The rows that gaps are filled from.
        known = _standardised(X[:, columns], mean, deviation).astype(np.float16)
        self.arrays_ = {"columns": columns, "mean": mean, "deviation": deviation, "known": known}

    def transform(self, X: Floats) -> Floats:
        arrays = self.arrays_
        values = _standardised(X[:, arrays["columns"]], arrays["mean"], arrays["deviation"])
        if not np.isnan(values).any():
            return values
        imputer = KNNImputer(n_neighbors=_NEIGHBOURS).fit(arrays["known"].astype(np.float64))
        return imputer.transform(values)


def _standardised(values: Floats, mean: Floats, deviation: Floats) -> Floats:
    return ((values - mean) / deviation).clip(-_MOST_DEVIATIONS, _MOST_DEVIATIONS)


@dataclass(frozen=True)
class SelectorStudy:
    """Each selector's subset, judged by a logistic regression on it."""

    def trial(self, data: TrainingSet, held_out: Table) -> Trial:
        data = data.part(~data.is_copy)
        scaling, y = RadiomicsInput(), data.positive.astype(np.int64)
        values = scaling.fit_transform(data.table[RADIOMICS], y)
        unseen = scaling.transform(held_out[RADIOMICS])
        names = np.array(data.radiomics_names)[scaling.arrays_["columns"]]
        probabilities, subsets = {}, {}
        for name, chosen in choose_all(SELECTORS, values, y, data.patient, data.seed).items():
            regression = LogisticRegression(C=0.1, max_iter=500).fit(values[:, chosen], y)
            probabilities[name] = regression.predict_proba(unseen[:, chosen])[:, 1]
            subsets[name] = names[chosen].tolist()
        return Trial(probabilities, subsets)

    def summary(self, notes: Sequence[Any]) -> dict[str, list[list[str]]]:
        return {name: [subsets[name] for subsets in notes] for name in notes[0]}
