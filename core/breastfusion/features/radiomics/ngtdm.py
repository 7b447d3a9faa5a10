"""Neighbourhood grey tone difference: how far a pixel's level is from its neighbours' mean."""

import numpy as np
from numpy.typing import NDArray

from breastfusion.features.radiomics.kernel import kernel
from breastfusion.features.radiomics.levels import Levels

# IBSI's value for a region with no differences at all.
FLAT_COARSENESS = 1e6


def tone_differences(levels: Levels) -> dict[str, float]:
    grey, count, pixels = levels.grey, len(levels.grey), float(levels.counts.sum())
    tones = np.zeros(count + 1, np.int32)
    tones[1:] = grey
    differences = np.zeros(count + 1)
    _sum_differences(levels.grid, tones, differences)
    differences, shares = differences[1:], levels.counts / pixels
    total, weighted = float(differences.sum()), float(shares @ differences)
    imbalance, complexity, spread, strength = _over_pairs(grey, shares, differences)
    return {
        "Busyness": weighted / imbalance if imbalance else 0.0,
        "Coarseness": 1 / weighted if weighted else FLAT_COARSENESS,
        "Complexity": complexity / pixels,
        "Contrast": spread / (count * (count - 1)) * total / pixels if count > 1 else 0.0,
        "Strength": strength / total if total else 0.0,
    }


@kernel
def _sum_differences(
    grid: NDArray[np.uint16], tones: NDArray[np.int32], differences: NDArray[np.float64]
) -> None:
    height, width = grid.shape
    # The last three rows as grey levels; the first is the empty border.
    window = np.zeros((3, width), np.int32)
    sums, counts = np.zeros(width, np.int32), np.zeros(width, np.int32)
    gaps = np.zeros(width)
    for y in range(1, height):
        above, row, below = window[(y + 1) % 3], window[(y + 2) % 3], window[y % 3]
        for x in range(width):
            below[x] = tones[grid[y, x]]
        for x in range(width):
            sums[x] = above[x] + row[x] + below[x]
            counts[x] = (above[x] > 0) + (row[x] > 0) + (below[x] > 0)
        for x in range(width - 2):
            # Both sums hold the pixel itself, which cancels; so a lone pixel differs by 0.
            present = counts[x] + counts[x + 1] + counts[x + 2]
            excess = np.int32(row[x + 1] * present - (sums[x] + sums[x + 1] + sums[x + 2]))
            gaps[x] = abs(float(excess)) / max(np.int32(present - 1), np.int32(1))
        for x in range(width - 2):
            if grid[y - 1, x + 1]:
                differences[grid[y - 1, x + 1]] += gaps[x]


@kernel
def _over_pairs(
    grey: NDArray[np.float64], shares: NDArray[np.float64], differences: NDArray[np.float64]
) -> tuple[float, float, float, float]:
    """The four sums over every pair of levels."""
    imbalance = complexity = spread = strength = 0.0
    for i in range(len(grey)):
        for j in range(i):
            gap, both = grey[i] - grey[j], shares[i] + shares[j]
            imbalance += abs(grey[i] * shares[i] - grey[j] * shares[j])
            complexity += gap * (shares[i] * differences[i] + shares[j] * differences[j]) / both
            spread += shares[i] * shares[j] * gap * gap
            strength += both * gap * gap
    return 2 * imbalance, 2 * complexity, 2 * spread, 2 * strength
