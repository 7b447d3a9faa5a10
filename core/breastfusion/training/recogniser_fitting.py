"""From embeddings to a recogniser."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from sklearn.linear_model import LogisticRegression

from breastfusion.analysis.recogniser import Floats, Recogniser, distance
from breastfusion.imaging.scan import Modality

_AXES = 64
# Embeddings of unit length differ little, and the solver wants values near 1.
_SCALE = 10


@dataclass(frozen=True, eq=False)
class TrainingImage:
    embedding: Floats
    # None for a foreign image.
    modality: Modality | None
    # The data set, or the kind of a foreign image.
    origin: str
    fold: int | None = None


def fit(examples: Sequence[TrainingImage]) -> Recogniser:
    embeddings = np.stack([example.embedding for example in examples])
    kinds = np.array([[*Modality, None].index(example.modality) for example in examples])
    folds = np.array([example.fold for example in examples])
    centre = embeddings.mean(axis=0)
    regression = LogisticRegression(class_weight="balanced", max_iter=200, tol=1e-3)
    regression.fit((embeddings - centre) * _SCALE, kinds)
    weights = regression.coef_ * _SCALE

    own = [kinds == kind for kind in range(len(Modality))]
    count = min(_AXES, *(int(rows.sum()) // 5 for rows in own))
    spreads = [_scaled_spread(embeddings[rows], folds[rows], count) for rows in own]
    parts = (weights, regression.intercept_ - weights @ centre, *zip(*spreads, strict=True))
    return Recogniser(*(np.ascontiguousarray(part, np.float32) for part in parts))


def _scaled_spread(embeddings: Floats, folds: np.ndarray, count: int) -> tuple[Floats, ...]:
    """In a unit such that 95% of held-out patients' images lie within 1."""
    held_out = [
        distance(embeddings[folds == fold], *_spread(embeddings[folds != fold], count))
        for fold in set(folds)
    ]
    mean, axes, variances = _spread(embeddings, count)
    return mean, axes, variances * np.percentile(np.concatenate(held_out), 95) ** 2


def _spread(embeddings: Floats, count: int) -> tuple[Floats, Floats, Floats]:
    """The mean, the principal axes, and the variance along each of them and besides them."""
    mean = embeddings.mean(axis=0)
    offsets = embeddings - mean
    # There are fewer images than dimensions, so their products are the smaller matrix.
    squares, mixes = (part[..., ::-1] for part in np.linalg.eigh(offsets @ offsets.T))
    count = min(count, len(embeddings) // 2)
    axes = (mixes[:, :count] / np.sqrt(squares[:count])).T @ offsets
    besides = squares[count:].sum() / (offsets.shape[1] - count)
    return mean, axes, np.append(squares[:count], besides) / len(embeddings)
