"""Intensities to grey levels, which the texture matrices count."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from breastfusion.errors import InputError
from breastfusion.features.radiomics.kernel import kernel
from breastfusion.features.radiomics.settings import RadiomicsSettings

# The co-occurrence matrices grow with the square of this, and their eigenvalues with its cube.
MOST_BINS = 4096
# Bin edges may be float32. An infinite or undefined range fails this test too.
WIDEST_RANGE = 1e37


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
    if not float(ordered[-1]) - float(ordered[0]) < WIDEST_RANGE:
        raise InputError("The image's values are too large to filter. Scale them down first.")
    edges = _lower_edges(ordered[0], ordered[-1], settings).astype(np.float64, copy=False)
    grid = np.zeros((inside.shape[0] + 2, inside.shape[1] + 2), np.uint16)
    grey, counts = np.empty((2, len(edges)))
    occupied = _bin(values, ordered, edges, inside, grid, grey, counts)
    return Levels(grid, grey[:occupied], counts[:occupied])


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
    if (edges[1:] > edges[:-1]).all():
        return edges[:-1]
    # Flat, or flat but for rounding: one bin, the middle one of a range of 1.
    edges = np.linspace(lowest - 0.5, lowest + 0.5, count + 1, dtype=lowest.dtype)[:-1]
    return edges[edges <= lowest]


def _check_count(count: float) -> None:
    if count > MOST_BINS:
        raise InputError(
            f"These settings divide the region into {count:,.0f} grey levels, and the limit is "
            f"{MOST_BINS:,}. Use wider or fewer bins."
        )


@kernel
def _bin(
    values: NDArray[np.floating],
    ordered: NDArray[np.floating],
    edges: NDArray[np.float64],
    inside: NDArray[np.bool_],
    grid: NDArray[np.uint16],
    grey: NDArray[np.float64],
    counts: NDArray[np.float64],
) -> int:
    """Fill `grid`, and the start of `grey` and `counts`. Returns how many bins are occupied."""
    last = len(edges) - 1
    floors, ceilings = np.zeros(last + 1), np.zeros(last + 1)
    ranks = np.zeros(last + 1, np.uint16)
    occupied = start = 0
    for index in range(last + 1):
        floors[index] = edges[index] if index else -np.inf
        ceilings[index] = edges[index + 1] if index < last else np.inf
        stop, beyond = start, len(ordered)
        while stop < beyond:
            middle = (stop + beyond) // 2
            if ordered[middle] < ceilings[index]:
                stop = middle + 1
            else:
                beyond = middle
        if stop > start:
            grey[occupied], counts[occupied] = index + 1, stop - start
            occupied += 1
        ranks[index], start = occupied, stop

    origin = edges[0]
    per_unit = last / max(edges[last] - origin, 1e-300)
    guesses = np.zeros(inside.shape[1], np.uint32)
    taken = 0
    for y in range(inside.shape[0]):
        marked, row, ahead = inside[y], grid[y + 1], values[taken : taken + inside.shape[1]]
        for x in range(len(ahead)):
            guesses[x] = min(max((ahead[x] - origin) * per_unit, 0.0), float(last))
        used = np.uint32(0)
        for x in range(len(marked)):
            if marked[x]:
                # Arithmetic finds the bin, give or take rounding; the edges have the last word.
                value, found = ahead[used], guesses[used]
                while value < floors[found]:
                    found = np.uint32(found - 1)
                while value >= ceilings[found]:
                    found = np.uint32(found + 1)
                row[x + 1] = ranks[found]
                used = np.uint32(used + 1)
        taken += int(used)
    return occupied
