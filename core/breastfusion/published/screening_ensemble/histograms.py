"""Matching a breast's grey levels to those of reference images."""

import numpy as np
from numpy.typing import NDArray

from breastfusion.preprocessing.step import Step

Grey = NDArray[np.float32]
_SHARES = np.linspace(0, 1, 256)
_LEVELS = 4096
_ENOUGH_PIXELS = 100_000


def quantiles(grey: Grey, inside: NDArray[np.bool_]) -> Grey:
    stride = max(round((grey.size / _ENOUGH_PIXELS) ** 0.5), 1)
    values = grey[::stride, ::stride][inside[::stride, ::stride]]
    return np.quantile(values if values.size else grey[inside], _SHARES).astype(np.float32)


def match_histogram(grey: Grey, inside: NDArray[np.bool_], reference: Grey) -> Step:
    """`reference` are `quantiles`. What is not `inside` becomes black."""
    own, ties = np.unique(quantiles(grey, inside), return_inverse=True)
    matched = np.bincount(ties, reference) / np.bincount(ties)
    table = np.interp(np.linspace(0, 1, _LEVELS), own, matched).astype(np.float32)
    picture = table[(grey * (_LEVELS - 1) + 0.5).astype(np.uint16)] * inside
    return Step("Match the histogram", picture, {"to": "the mean of the training breasts"})
