"""Intensities to grey levels, which the texture matrices count."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from breastfusion.errors import InputError
from breastfusion.features.radiomics.kernel import kernel
from breastfusion.features.radiomics.settings import RadiomicsSettings

# The co-occurrence matrices grow with the square of this, and their eigenvalues with its cube.
MOST_BINS = 4096


@dataclass(frozen=True, eq=False)
class Levels:
    # The box with a border of one pixel. 0 is outside the region; n stands for `grey[n - 1]`.
    grid: NDArray[np.uint16]
    # The bin numbers that occur, ascending. Leaving out empty bins keeps the matrices small.
    grey: NDArray[np.float64]
    # How many pixels have each of them.
    counts: NDArray[np.float64]


def discretise(
    values: NDArray[np.floating],
    ordered: NDArray[np.floating],
    inside: NDArray[np.bool_],
    settings: RadiomicsSettings,
) -> Levels:
    """`values` are the pixels of `inside`, row by row; `ordered` are the same, sorted."""
    edges = _lower_edges(ordered[0], ordered[-1], settings)
    starts = np.searchsorted(ordered, edges) if edges.dtype == ordered.dtype else None
    if starts is None:
        starts = np.searchsorted(ordered.astype(np.float64), edges)
    counts = np.append(starts[1:], len(ordered)) - starts
    occupied = counts > 0
    grid = np.zeros((inside.shape[0] + 2, inside.shape[1] + 2), np.uint16)
    bounds = np.concatenate([[-np.inf], edges[1:], [np.inf]])
    ranks = np.cumsum(occupied, dtype=np.uint16)
    _paint(values, inside, float(edges[0]), bounds, ranks, grid)
    return Levels(grid, np.flatnonzero(occupied) + 1.0, counts[occupied].astype(np.float64))


def _lower_edges(
    lowest: np.floating, highest: np.floating, settings: RadiomicsSettings
) -> NDArray[np.floating]:
    """In the values' own precision, since that decides where a value on an edge goes."""
    if width := settings.bin_width:
        _check_count((float(highest) - float(lowest)) / width)
        # Edges lie on multiples of the width, as in PyRadiomics. IBSI starts at the minimum.
        edges = np.arange(lowest - lowest % width, highest + 2 * width, width)
        return edges if len(edges) else np.array([lowest])
    count = settings.bin_count or 1
    _check_count(count)
    edges = np.linspace(lowest, highest, count + 1, dtype=lowest.dtype)
    if not (edges[1:] > edges[:-1]).all():
        # Flat, or flat but for rounding: the middle of a range of 1.
        edges = np.linspace(lowest - 0.5, highest + 0.5, count + 1, dtype=lowest.dtype)
    return edges[:-1]


def _check_count(count: float) -> None:
    if count > MOST_BINS:
        raise InputError(
            f"These settings divide the region into {count:,.0f} grey levels, and the limit is "
            f"{MOST_BINS:,}. Use wider or fewer bins."
        )


@kernel
def _paint(
    values: NDArray[np.floating],
    inside: NDArray[np.bool_],
    origin: float,
    bounds: NDArray[np.float64],
    ranks: NDArray[np.uint16],
    grid: NDArray[np.uint16],
) -> None:
    last = len(ranks) - 1
    per_unit = last / (bounds[last] - origin) if bounds[last] > origin else 0.0
    taken = 0
    for y in range(inside.shape[0]):
        for x in range(inside.shape[1]):
            if inside[y, x]:
                value = values[taken]
                taken += 1
                # Arithmetic finds the bin, give or take rounding; the edges have the last word.
                index = max(0, min(int((value - origin) * per_unit), last))
                while value < bounds[index]:
                    index -= 1
                while value >= bounds[index + 1]:
                    index += 1
                grid[y + 1, x + 1] = ranks[index]
