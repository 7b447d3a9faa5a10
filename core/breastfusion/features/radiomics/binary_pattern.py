"""The rotation-invariant uniform local binary pattern, of eight points at a radius of one."""

import numpy as np
from numpy.typing import NDArray

from breastfusion.features.radiomics.kernel import kernel
from breastfusion.features.radiomics.sample import Sample

# scikit-image, which PyRadiomics calls, rounds the circle's points to five decimals.
DIAGONAL = 0.70711
NOT_UNIFORM = 9


def binary_pattern(sample: Sample) -> NDArray[np.float64]:
    """For each pixel of the box, how many points are as bright as it, if they form one arc."""
    box = sample.box
    patterns = np.empty(sample.inside.shape)
    fractions = (*_fractions(box.y0, box.y1), *_fractions(box.x0, box.x1))
    _classify(sample.surroundings("constant"), *fractions, patterns)
    return patterns


def _fractions(start: int, stop: int) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
    """Where the diagonal points fall between two lines, before and after each line.

    Their rounding depends on the place in the whole image, and decides ties in flat areas. That is
    why scikit-image on a crop gives other patterns.
    """
    lines = np.arange(start, stop, dtype=np.float64)
    return (lines - DIAGONAL) - (lines - 1), (lines + DIAGONAL) - lines


@kernel
def _between(first: float, second: float, fraction: float) -> float:
    return (1 - fraction) * first + fraction * second


@kernel
def _classify(
    patch: NDArray[np.float64],
    up: NDArray[np.float64],
    down: NDArray[np.float64],
    left: NDArray[np.float64],
    right: NDArray[np.float64],
    patterns: NDArray[np.float64],
) -> None:
    for y in range(patterns.shape[0]):
        above, row, below, out = patch[y], patch[y + 1], patch[y + 2], patterns[y]
        to_up, to_down = up[y], down[y]
        for x in range(patterns.shape[1]):
            centre = row[x + 1]
            west = _between(row[x], centre, left[x])
            east = _between(centre, row[x + 2], right[x])
            e = row[x + 2] >= centre
            ne = _between(_between(above[x + 1], above[x + 2], right[x]), east, to_up) >= centre
            n = above[x + 1] >= centre
            nw = _between(_between(above[x], above[x + 1], left[x]), west, to_up) >= centre
            w = row[x] >= centre
            sw = _between(west, _between(below[x], below[x + 1], left[x]), to_down) >= centre
            s = below[x + 1] >= centre
            se = _between(east, _between(below[x + 1], below[x + 2], right[x]), to_down) >= centre
            changes = (e ^ ne) + (ne ^ n) + (n ^ nw) + (nw ^ w) + (w ^ sw) + (sw ^ s) + (s ^ se)
            out[x] = e + ne + n + nw + w + sw + s + se if changes <= 2 else NOT_UNIFORM
