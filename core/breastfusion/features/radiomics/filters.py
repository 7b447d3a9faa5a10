"""The image types. A filter reads the whole image and returns the region's pixels, row by row."""

from collections.abc import Callable, Iterator
from functools import partial

import numpy as np
import pywt
from numpy.typing import NDArray

from breastfusion.features.radiomics import laplacian
from breastfusion.features.radiomics.kernel import kernel
from breastfusion.features.radiomics.roi import Roi
from breastfusion.features.radiomics.settings import RadiomicsSettings

# By the prefix that their features' names get.
Filtered = dict[str, NDArray[np.floating]]
Filter = Callable[[Roi], Filtered]

# Each maps the image's largest magnitude, `peak`, to itself.
_TONE_CURVES = {
    "Square": lambda x, peak: np.square(x * (1 / np.sqrt(peak))),
    "SquareRoot": lambda x, peak: np.copysign(np.sqrt(np.abs(x) * peak), x),
    "Logarithm": lambda x, peak: (
        np.copysign(np.log(np.abs(x) + 1), x) * (peak / (np.log(peak + 1) or 1))
    ),
    "Exponential": lambda x, peak: np.exp(x * (np.log(peak) / peak)),
}

WAVELET = pywt.Wavelet("coif1")
# A band's first capital is its filter along the rows (x), the second down the columns (y).
BANDS = {"wavelet-LH": "ad", "wavelet-HL": "da", "wavelet-HH": "dd", "wavelet-LL": "aa"}
# Rows at a time, so that the transform's many temporary arrays stay in the processor's cache.
STRIP = 128

# scikit-image, which PyRadiomics calls, rounds the circle's points to five decimals.
DIAGONAL = 0.70711
NOT_UNIFORM = 9


def chosen_filters(settings: RadiomicsSettings) -> Iterator[Filter]:
    for image_type in settings.image_types:
        if image_type == "LoG":
            yield from (partial(_laplacian, sigma=sigma) for sigma in settings.log_sigmas)
        else:
            yield _FILTERS[image_type]


def _original(roi: Roi) -> Filtered:
    return {"original": roi.values()}


def _laplacian(roi: Roi, sigma: float) -> Filtered:
    if not laplacian.fits(roi, sigma):
        return {}
    # PyRadiomics says "3D" whatever the image.
    name = f"log-sigma-{sigma}-mm-3D".replace(".", "-")
    return {name: laplacian.laplacian_of_gaussian(roi, sigma)[roi.inside]}


def _tone_curve(roi: Roi, name: str) -> Filtered:
    # Any peak will do for a black image.
    values, peak = roi.values().astype(np.float64, copy=False), np.float64(roi.peak or 1)
    return {name.lower(): _TONE_CURVES[name](values, peak)}


def _gradient(roi: Roi) -> Filtered:
    weights = (0.5 / step for step in roi.spacing)
    return {"gradient": _gradient_magnitude(roi.surroundings("edge"), *weights)[roi.inside]}


@kernel
def _gradient_magnitude(
    patch: NDArray[np.float64], per_row: float, per_column: float
) -> NDArray[np.float32]:
    """By central differences, weighted before they are subtracted so as to round like ITK."""
    result = np.empty((patch.shape[0] - 2, patch.shape[1] - 2), np.float32)
    for y in range(result.shape[0]):
        for x in range(result.shape[1]):
            across = patch[y + 1, x + 2] * per_column - patch[y + 1, x] * per_column
            down = patch[y + 2, x + 1] * per_row - patch[y, x + 1] * per_row
            result[y, x] = np.sqrt(across * across + down * down)
    return result


def _wavelet(roi: Roi) -> Filtered:
    """One level of the undecimated Coiflet 1 transform, with the image taken as periodic."""
    box, (height, width) = roi.box, roi.image.shape
    columns, kept_columns = _reach(box.slices[1], width)
    bands = {name: np.empty(np.count_nonzero(roi.inside), roi.precision) for name in BANDS}
    filled = 0
    for top in range(0, box.height, STRIP):
        inside = roi.inside[top : top + STRIP]
        rows, kept_rows = _reach(slice(box.y0 + top, box.y0 + top + len(inside)), height)
        patch = roi.image.take(rows, axis=0).take(columns, axis=1).astype(roi.precision)
        (strips,) = pywt.swtn(patch, WAVELET, level=1, axes=(1, 0))
        share = slice(filled, filled := filled + int(np.count_nonzero(inside)))
        for name, key in BANDS.items():
            bands[name][share] = strips[key][kept_rows, kept_columns][inside]
    return bands


def _reach(span: slice, size: int) -> tuple[NDArray[np.intp], slice]:
    """The lines that the filter reads for `span`, and where `span` lies among them.

    The image's outer lines stay at the ends, so sums that wrap round as in the whole image.
    """
    reach = WAVELET.dec_len
    # Lines go in pairs: the transform needs an even size, so an odd image repeats its first line.
    pairs = np.arange(0, size, 2)
    near = (pairs >= span.start - reach) & (pairs < span.stop + reach)
    pairs = pairs[near | (pairs < reach) | (pairs >= size - reach)]
    lines = np.stack([pairs, pairs + 1], axis=1).ravel()
    start = int(np.searchsorted(lines, span.start))
    return lines % size, slice(start, start + span.stop - span.start)


def _binary_pattern(roi: Roi) -> Filtered:
    """The rotation-invariant uniform local binary pattern: how many of eight points at a radius
    of one are as bright as the pixel, if they form one arc."""
    box = roi.box
    patterns = np.empty(roi.inside.shape)
    fractions = (*_fractions(box.y0, box.y1), *_fractions(box.x0, box.x1))
    _classify(roi.surroundings("constant"), *fractions, patterns)
    return {"lbp-2D": patterns[roi.inside]}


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


_FILTERS: dict[str, Filter] = {
    "Original": _original,
    "Wavelet": _wavelet,
    **{name: partial(_tone_curve, name=name) for name in _TONE_CURVES},
    "Gradient": _gradient,
    "LBP2D": _binary_pattern,
}
