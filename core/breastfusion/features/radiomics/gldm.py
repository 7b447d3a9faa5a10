"""Grey level dependence: how many of its eight neighbours share a pixel's level."""

import numpy as np
from numpy.typing import NDArray

from breastfusion.features.radiomics.kernel import kernel
from breastfusion.features.radiomics.levels import Levels
from breastfusion.features.radiomics.size_matrix import feature_names, size_statistics

NAMES = feature_names("SmallDependence", "LargeDependence", "Dependence", "Dependence", "")
# Every pixel counts once, so these would be first-order Uniformity and a constant.
REDUNDANT = ("GrayLevelNonUniformityNormalized", "DependencePercentage")


def dependence(levels: Levels) -> dict[str, float]:
    matrix = np.zeros((9, len(levels.grey) + 1), np.uint32)
    _count_alike(levels.grid, matrix)
    statistics = size_statistics(matrix, np.arange(1.0, 10.0), levels.grey)
    return {
        name: value for name, value in zip(NAMES, statistics, strict=True) if name not in REDUNDANT
    }


@kernel
def _count_alike(grid: NDArray[np.uint16], matrix: NDArray[np.uint32]) -> None:
    width = grid.shape[1] - 2
    alike = np.zeros(width, np.uint16)
    for y in range(grid.shape[0] - 2):
        above, row, below = grid[y], grid[y + 1], grid[y + 2]
        # Apart from the tally, this loop vectorises.
        for x in range(width):
            level = row[x + 1]
            alike[x] = (
                ((above[x] == level) + (above[x + 1] == level) + (above[x + 2] == level))
                + ((row[x] == level) + (row[x + 2] == level))
                + ((below[x] == level) + (below[x + 1] == level) + (below[x + 2] == level))
            )
        for x in range(width):
            if row[x + 1]:
                matrix[alike[x], row[x + 1]] += 1
