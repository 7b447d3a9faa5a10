"""Choosing a few radiomics values out of more than a thousand."""

import numpy as np
from numpy.typing import NDArray
from scipy.stats import rankdata

_MOST_CORRELATION = 0.85


def select(values: NDArray[np.float64], target: NDArray[np.int64], count: int) -> NDArray[np.int64]:
    """The columns that best rank the classes, skipping any that repeats one already chosen."""
    ranks = rankdata(values, axis=0)
    ranks -= ranks.mean(axis=0)
    spread = np.linalg.norm(ranks, axis=0)
    ranks /= np.where(spread > 0, spread, 1)
    relevance = np.abs((target - target.mean()) @ ranks)
    available = spread > 0
    chosen: list[int] = []
    while available.any() and len(chosen) < count:
        chosen.append(int(np.argmax(np.where(available, relevance, -1))))
        available &= np.abs(ranks[:, chosen[-1]] @ ranks) < _MOST_CORRELATION
    return np.array(chosen, np.int64)
