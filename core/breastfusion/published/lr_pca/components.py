"""LR-PCA: principal components, of which a logistic regression keeps the significant ones."""

from dataclasses import dataclass
from typing import Literal

import numpy as np
from scipy.stats import chi2
from sklearn.decomposition import PCA

from breastfusion.features.cache import Arrays
from breastfusion.learning.training_set import Codes, Floats

Basis = Literal["per class", "across classes"]

COMPONENTS = 50
LEVEL = 0.05
_FEWEST = 3


@dataclass(frozen=True, eq=False)
class Components:
    # The kept "axes", the "offset" that centres them, and every candidate's "p_values".
    arrays: Arrays

    @classmethod
    def fit(cls, values: Floats, target: Codes, basis: Basis, seed: int) -> "Components":
        """Per class, every case is projected on the axes of both classes. Choosing the axes by a
        case's own class would hand its label to the classifier."""
        groups = [values[target == code] for code in (0, 1)] if basis == "per class" else [values]
        axes = np.vstack([_axes(group, COMPONENTS // len(groups), seed) for group in groups])
        scores = values @ axes.T
        deviation = scores.std(axis=0) + 1e-9
        offset = scores.mean(axis=0) / deviation
        p_values = score_p_values(scores, target)
        kept = np.argsort(p_values)[: max((p_values < LEVEL).sum(), _FEWEST)]
        scaled = (axes / deviation[:, None]).astype(np.float32)
        return cls({"axes": scaled[kept], "offset": offset[kept], "p_values": p_values})

    def __call__(self, values: Floats) -> Floats:
        return values @ self.arrays["axes"].T - self.arrays["offset"]


def _axes(values: Floats, count: int, seed: int) -> Floats:
    return PCA(min(count, len(values) - 1), random_state=seed).fit(values).components_


def score_p_values(values: Floats, target: Codes) -> Floats:
    """Rao's test of each column's logistic regression. In one regression on all of them, two
    classes' alike axes hide each other, and Wald's test fails where the classes separate."""
    centred, outcome = values - values.mean(axis=0), target - target.mean()
    information = outcome.var() * (centred**2).sum(axis=0) + 1e-12
    return chi2.sf((outcome @ centred) ** 2 / information, 1)
