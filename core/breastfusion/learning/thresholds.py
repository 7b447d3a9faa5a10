"""Two thresholds, which turn a probability into one of three answers."""

from dataclasses import dataclass
from enum import StrEnum

import numpy as np
from numpy.typing import NDArray

MISSED_CANCERS = 0.05
FALSE_ALARMS = 0.15


class Suspicion(StrEnum):
    LOWER = "lower"
    UNCERTAIN = "uncertain"
    HIGHER = "higher"


@dataclass(frozen=True)
class Thresholds:
    lower: float
    higher: float

    @classmethod
    def fit(cls, probabilities: NDArray[np.float64], malignant: NDArray[np.bool_]) -> "Thresholds":
        """From held-out probabilities. A score on the wrong side of a half is never a verdict."""
        lower = np.quantile(probabilities[malignant], MISSED_CANCERS, method="lower")
        higher = np.quantile(probabilities[~malignant], 1 - FALSE_ALARMS, method="higher")
        return cls(min(float(lower), 0.5), max(float(higher), 0.5))

    def suspicion(self, probability: float) -> Suspicion:
        if probability < self.lower:
            return Suspicion.LOWER
        return Suspicion.HIGHER if probability >= self.higher else Suspicion.UNCERTAIN
