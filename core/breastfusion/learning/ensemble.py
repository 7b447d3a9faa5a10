"""Calibrated members, their calibrated mean, and cross-validation of the whole."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy.special import expit

from breastfusion.learning.calibration import Platt
from breastfusion.learning.members import Floats, Learner, Member, Table, Target
from breastfusion.learning.thresholds import Thresholds

ENSEMBLE = "ensemble"


@dataclass(frozen=True, eq=False)
class Ensemble:
    members: Mapping[str, Member]
    # For each member, and for ENSEMBLE.
    calibrations: Mapping[str, Platt]
    thresholds: Thresholds

    def predict(self, table: Table) -> dict[str, Floats]:
        """The probability of malignancy from each member, and from ENSEMBLE."""
        logits = {n: self.calibrations[n](each.score(table)) for n, each in self.members.items()}
        logits[ENSEMBLE] = self.calibrations[ENSEMBLE](np.mean(list(logits.values()), axis=0))
        return {name: expit(logit) for name, logit in logits.items()}


def rows_of(table: Table, chosen: NDArray[np.bool_]) -> Table:
    return {name: block[chosen] for name, block in table.items()}


class Trainer:
    """Fits ensembles on any set of folds. Members that several of them need are fitted once."""

    def __init__(
        self,
        learners: Mapping[str, Learner],
        table: Table,
        target: Target,
        *,
        weight: Floats,
        fold: NDArray[np.int64],
        seed: int,
    ) -> None:
        self._learners, self._table, self._target = learners, table, target
        self._weight, self._fold, self._seed = weight, fold, seed
        self._fitted: dict[frozenset[int], dict[str, Member]] = {}

    def fit(self, *, without: int | None = None) -> Ensemble:
        """Members, calibration and thresholds all come from the other folds alone."""
        folds = frozenset(self._fold.tolist()) - {without}
        scores = {name: np.zeros(len(self._fold)) for name in self._learners}
        for inner in folds:
            held_out = self._fold == inner
            for name, member in self._members(folds - {inner}).items():
                scores[name][held_out] = member.score(rows_of(self._table, held_out))

        used = self._fold != without
        target, weight = self._target[used], self._weight[used]
        platts = {name: Platt.fit(score[used], target, weight) for name, score in scores.items()}
        mean = np.mean([platts[name](score[used]) for name, score in scores.items()], axis=0)
        platts[ENSEMBLE] = Platt.fit(mean, target, weight)
        thresholds = Thresholds.fit(expit(platts[ENSEMBLE](mean)), target)
        return Ensemble(self._members(folds), platts, thresholds)

    def _members(self, folds: frozenset[int]) -> dict[str, Member]:
        if folds not in self._fitted:
            used = np.isin(self._fold, list(folds))
            table, target, weight = (
                rows_of(self._table, used),
                self._target[used],
                self._weight[used],
            )
            self._fitted[folds] = {
                name: learner.fit(table, target, weight, self._seed)
                for name, learner in self._learners.items()
            }
        return self._fitted[folds]
