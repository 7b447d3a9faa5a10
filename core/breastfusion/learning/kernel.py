"""A member that weighs a finding's likeness to those that it learned from."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from scipy.linalg import cholesky, solve_triangular
from sklearn.linear_model import Ridge
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.utils.extmath import randomized_svd

from breastfusion.features.measurements import RADIOMICS
from breastfusion.learning.base import TensorMember
from breastfusion.learning.selection import select
from breastfusion.learning.training_set import Codes, Floats, Table

Tensors = dict[str, NDArray[Any]]

_MOST_DEVIATIONS = 4
# Least squares on labels of ±1 gives about half the log-odds.
_TO_LOG_ODDS = 2.0


@dataclass(eq=False)
class KernelFusion(TensorMember):
    """Ridge regression with the sum of two kernels: a linear one on every feature, and a Gaussian
    one on the leading principal components, through a bounded number of landmarks (Nyström)."""

    # Each block's share of the variance, whatever the number of its features.
    shares: Mapping[str, float]
    penalty: float
    # The Gaussian kernel's weight, against the linear one's 1.
    curvature: float = 1.0
    # Two findings at the mean squared distance have a likeness of exp(-sharpness).
    sharpness: float = 2.0
    radiomics: int = 40
    components: int = 96
    landmarks: int = 1500

    def fit(self, X: Table, y: Codes, sample_weight: Floats | None = None) -> Self:
        tensors = {"columns": select(X[RADIOMICS], y, self.radiomics)}
        parts = self._parts(X, tensors["columns"])
        joined = np.hstack(parts)
        sizes = [part.shape[1] for part in parts]
        shares = np.array([*self.shares.values()]) / sum(self.shares.values())
        tensors |= {
            "mean": joined.mean(axis=0),
            "deviation": joined.std(axis=0) + 1e-6,
            "scale": np.repeat(np.sqrt(shares / np.maximum(sizes, 1)), sizes).astype(np.float32),
        }
        scaled = _scaled(joined, tensors)

        *_, axes = randomized_svd(scaled, self.components, n_iter=2, random_state=self.random_state)
        # In units that make the kernel's gamma 1.
        axes *= np.sqrt(self.sharpness / (2 * (scaled @ axes.T).var(axis=0).sum()))
        tensors["axes"] = np.ascontiguousarray(axes.T, np.float16)
        places = scaled @ tensors["axes"].astype(np.float32)
        chosen = np.random.default_rng(self.random_state).permutation(len(places))[: self.landmarks]
        tensors["landmarks"] = places[chosen].astype(np.float16)

        among = _likeness(tensors["landmarks"], tensors) + 1e-3 * np.eye(len(chosen))
        root = cholesky(among / self.curvature, lower=True)
        curved = solve_triangular(root, _likeness(places, tensors).T, lower=True).T
        ridge = Ridge(self.penalty, copy_X=False, solver="cholesky").fit(
            np.hstack([scaled, curved], dtype=np.float32),
            np.where(y, _TO_LOG_ODDS, -_TO_LOG_ODDS),
            sample_weight,
        )
        weights, pulls = np.split(ridge.coef_, [scaled.shape[1]])
        self.tensors_ = tensors | {
            "weights": weights,
            "pulls": solve_triangular(root.T, pulls),
            "bias": np.array([ridge.intercept_]),
        }
        return self

    def decision_function(self, X: Table) -> Floats:
        tensors = self.tensors_
        scaled = _scaled(np.hstack(self._parts(X, tensors["columns"])), tensors)
        curved = _likeness(scaled @ tensors["axes"].astype(np.float32), tensors) @ tensors["pulls"]
        return scaled @ tensors["weights"] + curved + tensors["bias"]

    def gradient(self, X: Table, block: str) -> Floats:
        """Of the first row's score, along each feature of one block."""
        tensors = self.tensors_
        parts, axes = self._parts(X[:1], tensors["columns"]), tensors["axes"].astype(np.float32)
        scaled = _scaled(np.hstack(parts), tensors)
        place = scaled @ axes
        pull = (_likeness(place, tensors) * tensors["pulls"]) @ (tensors["landmarks"] - place)
        slopes = (tensors["weights"] + 2 * axes @ pull[0]) * tensors["scale"] / tensors["deviation"]
        slopes[np.abs(scaled[0]) >= _MOST_DEVIATIONS * tensors["scale"]] = 0
        ends = np.cumsum([part.shape[1] for part in parts])
        return np.split(slopes, ends)[list(self.shares).index(block)]

    def _parts(self, X: Table, columns: Codes) -> list[NDArray[np.float32]]:
        # Radiomics values span many orders of magnitude.
        radiomics = np.arcsinh(X[RADIOMICS][:, columns])
        blocks = [radiomics if name == RADIOMICS else X[name] for name in self.shares]
        return [np.asarray(block, np.float32) for block in blocks]


def _scaled(joined: NDArray[np.float32], tensors: Tensors) -> NDArray[np.float32]:
    """A value that is wild, or could not be measured, must not decide a case."""
    standard = (joined - tensors["mean"]) / tensors["deviation"]
    standard.clip(-_MOST_DEVIATIONS, _MOST_DEVIATIONS, out=standard)
    standard[np.isnan(standard)] = 0
    return (standard * tensors["scale"]).astype(np.float32)


def _likeness(places: NDArray[Any], tensors: Tensors) -> Floats:
    return rbf_kernel(places.astype(float), tensors["landmarks"].astype(float), gamma=1)
