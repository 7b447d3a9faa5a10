"""Side experiments that training runs in each fold, and stores with the model."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np
from scipy.special import expit

from breastfusion.learning.base import Member, fit_clone
from breastfusion.learning.training_set import Floats, Table, TrainingSet


@dataclass(frozen=True, eq=False)
class Trial:
    # For each variant, the held-out rows' probability of the positive classes.
    probabilities: Mapping[str, Floats]
    # Anything that JSON holds.
    notes: Any = None


class Study(Protocol):
    def trial(self, data: TrainingSet, held_out: Table) -> Trial: ...

    def summary(self, notes: Sequence[Any]) -> Any:
        """What to store as JSON, from each fold's notes. None for nothing."""


@dataclass(frozen=True)
class LearningCurve:
    """The mean of the members' uncalibrated log-odds, from a growing share of the patients."""

    members: Mapping[str, Member]
    shares: tuple[float, ...] = (0.25, 0.5, 0.75, 1.0)

    def trial(self, data: TrainingSet, held_out: Table) -> Trial:
        probabilities = {}
        for share in self.shares:
            part = data.part(np.isin(data.patient, _some_patients(data, share)))
            scores = [fit_clone(m, part).decision_function(held_out) for m in self.members.values()]
            probabilities[f"{share:.0%}"] = expit(np.mean(scores, axis=0))
        return Trial(probabilities)

    def summary(self, notes: Sequence[Any]) -> None:
        return None


def _some_patients(data: TrainingSet, share: float) -> list[int]:
    """The same share of each class, and at least three. A larger share holds a smaller one's."""
    rng, chosen = np.random.default_rng(data.seed), []
    for code in np.unique(data.target):
        patients = rng.permutation(np.unique(data.patient[data.target == code]))
        chosen += patients[: max(round(share * len(patients)), 3)].tolist()
    return chosen
