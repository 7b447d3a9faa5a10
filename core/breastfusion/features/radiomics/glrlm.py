"""Grey level run lengths: straight lines of one level, averaged over the four directions."""

import numpy as np
from numpy.typing import NDArray

from breastfusion.features.radiomics.kernel import kernel
from breastfusion.features.radiomics.levels import Levels
from breastfusion.features.radiomics.size_matrix import feature_names, size_statistics

NAMES = feature_names("ShortRun", "LongRun", "RunLength", "Run", "Run")


def run_lengths(levels: Levels) -> dict[str, float]:
    height, width = levels.grid.shape
    at_least = np.zeros((max(height, width), 4, len(levels.grey) + 1), np.uint32)
    longest = _count_run_starts(levels.grid, at_least)
    lengths = np.arange(1.0, longest + 1)
    reaching = at_least[1 : longest + 2].swapaxes(0, 1)
    runs = np.subtract(reaching[:, :-1], reaching[:, 1:], order="C")
    has_long_runs = at_least[2].any(axis=1).tolist()
    rows = [
        size_statistics(runs[direction], lengths, levels.grey)
        for direction in range(4)
        if has_long_runs[direction] or _shares_a_line(levels.grid, direction)
    ]
    totals = map(sum, zip(*rows, strict=True))
    return {name: total / len(rows) for name, total in zip(NAMES, totals, strict=True)}


def _shares_a_line(grid: NDArray[np.uint16], direction: int) -> bool:
    """PyRadiomics leaves out a direction in which the region is nowhere two pixels deep."""
    y, x = np.nonzero(grid)
    lines = (y, y - x, x, y + x)[direction]
    return len(np.unique(lines)) < len(lines)


@kernel
def _count_run_starts(grid: NDArray[np.uint16], at_least: NDArray[np.uint32]) -> int:
    """Count the runs that reach each length, and return the longest.

    The nth pixel of a run shows that it reaches n. Counting so needs no branch at a run's end.
    """
    width = grid.shape[1]
    # How far into its run each pixel is, for this row and the last, in three directions.
    depths = np.zeros((2, 3, width), np.uint32)
    one = np.uint32(1)
    for y in range(grid.shape[0] - 2):
        above, row = grid[y], grid[y + 1]
        before, now = depths[y % 2], depths[1 - y % 2]
        for slant in range(3):
            neighbour, reached, depth = above[slant:], before[slant, slant:], now[slant, 1:]
            for x in range(width - 2):
                depth[x] = reached[x] * (neighbour[x] == row[x + 1]) + one
        along = np.uint32(0)
        for x in range(width - 2):
            level = row[x + 1]
            if level:
                along = np.uint32(along * (row[x] == level) + one)
                at_least[along, 0, level] += one
                at_least[now[0, x + 1], 1, level] += one
                at_least[now[1, x + 1], 2, level] += one
                at_least[now[2, x + 1], 3, level] += one
    longest = 1
    while at_least[longest + 1].any():
        longest += 1
    return longest
