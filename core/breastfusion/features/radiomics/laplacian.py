"""The Laplacian of Gaussian, by Deriche's fourth-order recursive filter.

PyRadiomics takes it from ITK. A value on a bin's edge, and all of a flat area, depends on the
last digit, so sums here are grouped as ITK groups them and each pass is rounded to float32.
"""

import math
from functools import lru_cache
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

from breastfusion.features.radiomics.kernel import kernel
from breastfusion.features.radiomics.roi import Roi

# A Gaussian is fitted by two damped waves, (a cos(wx) + b sin(wx)) exp(-kx), x in sigmas.
FREQUENCIES = (0.6681, 2.0787)
DAMPINGS = (1.3932, 1.3732)
# (a, b) of the first wave, then of the second.
GAUSSIAN = (1.3530, 1.8151, -0.3531, 0.0902)
SECOND_DERIVATIVE = (-1.3563, 5.2318, 0.3446, -2.2355)

# Columns are filtered this many at a time, so that the sums stay in the processor's cache.
STRIP = 256

Taps = tuple[float, ...]
# The weights of inputs, of earlier outputs, and of the edge where there is no earlier output.
Sweep = tuple[Taps, Taps, Taps]


def fits(roi: Roi, sigma: float) -> bool:
    """Whether the image is larger than the filter's order and its scale."""
    return all(
        size >= max(4, math.ceil(sigma / step) + 1)
        for size, step in zip(roi.image.shape, roi.spacing, strict=True)
    )


def laplacian_of_gaussian(roi: Roi, sigma: float) -> NDArray[np.float32]:
    """The response within the region's box, multiplied by sigma squared so that scales compare."""
    rows, columns = roi.box.slices
    row_step, column_step = roi.spacing
    across = _curvature(_transposed(roi.image), sigma, (columns, column_step), (rows, row_step))
    down = _curvature(roi.image, sigma, (rows, row_step), (columns, column_step))
    return _add(
        across, 1 / (column_step * column_step), _transposed(down), 1 / (row_step * row_step)
    )


@kernel
def _add(
    across: NDArray[np.float32], per_column: float, down: NDArray[np.float32], per_row: float
) -> NDArray[np.float32]:
    """Scale both from pixels to the spacing's units and add them, in place of `across`."""
    for y in range(across.shape[0]):
        for x in range(across.shape[1]):
            across[y, x] = np.float32(across[y, x] * per_column) + down[y, x] * per_row
    return across


def _curvature(
    image: NDArray[np.floating],
    sigma: float,
    first: tuple[slice, float],
    second: tuple[slice, float],
) -> NDArray[np.float32]:
    """Differentiate twice along the first axis and smooth along the second. Comes transposed."""
    (span, step), (other_span, other_step) = first, second
    curved = _filter_columns(image, _design(sigma, step, True), span)
    return _filter_columns(_transposed(curved), _design(sigma, other_step, False), other_span)


def _transposed(image: NDArray[Any]) -> NDArray[Any]:
    return cv2.transpose(image)


def _filter_columns(
    image: NDArray[np.floating], sweeps: tuple[Sweep, Sweep], span: slice
) -> NDArray[np.float32]:
    """Only the rows in `span` are kept, so neither sweep has to go beyond them."""
    result = np.empty((span.stop - span.start, image.shape[1]), np.float32)
    _filter_strips(image, *sweeps, span.start, result)
    return result


@kernel
def _filter_strips(
    image: NDArray[np.floating],
    forward: Sweep,
    backward: Sweep,
    start: int,
    result: NDArray[np.float32],
) -> None:
    total = np.empty((len(result), STRIP))
    for left in range(0, image.shape[1], STRIP):
        right = min(left + STRIP, image.shape[1])
        for direction, sweep in ((1, forward), (-1, backward)):
            _sweep(image, left, right, sweep, direction, start, total)
        for y in range(len(result)):
            summed, rounded = total[y], result[y, left:right]
            for x in range(right - left):
                rounded[x] = summed[x]


@kernel
def _sweep(
    image: NDArray[np.floating],
    left: int,
    right: int,
    sweep: Sweep,
    direction: int,
    start: int,
    total: NDArray[np.float64],
) -> None:
    """One half of the recursion, into `total`: a whole row at a time so that it vectorises."""
    taps, feedback, settled = sweep
    height, width = len(image), right - left
    stop = start + len(total)
    edge = 0 if direction > 0 else height - 1
    # The backward half leaves out the pixel itself, which the forward half has counted.
    lag = 0 if direction > 0 else 1
    # Beyond the edge the image repeats its last row, which `settled` weighs in place of outputs.
    history = np.empty((5, width))
    for slot in range(5):
        for x in range(width):
            history[slot, x] = image[edge, left + x]
    t0, t1, t2, t3 = taps[0], taps[1], taps[2], taps[3]
    for step in range(stop if direction > 0 else height - start):
        in0 = image[edge + direction * max(step - lag, 0), left:right]
        in1 = image[edge + direction * max(step - lag - 1, 0), left:right]
        in2 = image[edge + direction * max(step - lag - 2, 0), left:right]
        in3 = image[edge + direction * max(step - lag - 3, 0), left:right]
        out1, f1 = history[(step + 4) % 5], feedback[0] if step >= 1 else settled[0]
        out2, f2 = history[(step + 3) % 5], feedback[1] if step >= 2 else settled[1]
        out3, f3 = history[(step + 2) % 5], feedback[2] if step >= 3 else settled[2]
        out4, f4 = history[(step + 1) % 5], feedback[3] if step >= 4 else settled[3]
        out = history[step % 5]
        for x in range(width):
            fed = in0[x] * t0 + in1[x] * t1 + in2[x] * t2 + in3[x] * t3
            out[x] = fed - (out1[x] * f1 + out2[x] * f2 + out3[x] * f3 + out4[x] * f4)
        y = edge + direction * step
        if start <= y < stop:
            kept = total[y - start]
            for x in range(width):
                kept[x] = out[x] if direction > 0 else kept[x] + out[x]


@lru_cache(maxsize=64)
def _design(sigma: float, step: float, differentiate: bool) -> tuple[Sweep, Sweep]:
    """The forward and the backward half of the filter."""
    scale = sigma / step
    feedback = _denominator(scale)
    d0, d1, d2 = _moments((1.0, *feedback))
    taps = _numerator(scale, GAUSSIAN)
    if differentiate:
        curved = _numerator(scale, SECOND_DERIVATIVE)
        # Enough Gaussian is mixed in that a constant gives zero.
        share = -(2 * _sum(curved) - d0 * curved[0]) / (2 * _sum(taps) - d0 * taps[0])
        n0, n1, n2 = _mixed(_moments(curved), _moments(taps), share)
        taps = _mixed(curved, taps, share)
        parabola = (n2 * d0 * d0 - d2 * n0 * d0 - 2 * n1 * d1 * d0 + 2 * d1 * d1 * n0) / (
            d0 * d0 * d0
        )
        gain = sigma * sigma / parabola
    else:
        gain = 1 / (2 * _sum(taps) / d0 - taps[0])
    forward = tuple(tap * gain for tap in taps)
    backward = _mixed((*forward[1:], 0.0), feedback, -forward[0])
    return (
        (forward, feedback, tuple(weight * _sum(forward) / d0 for weight in feedback)),
        (backward, feedback, tuple(weight * _sum(backward) / d0 for weight in feedback)),
    )


def _waves(scale: float) -> tuple[Taps, Taps]:
    """Each wave's cosine, sine and decay over one pixel."""
    first, second = (
        (math.cos(frequency / scale), math.sin(frequency / scale), math.exp(-damping / scale))
        for frequency, damping in zip(FREQUENCIES, DAMPINGS, strict=True)
    )
    return first, second


def _denominator(scale: float) -> Taps:
    (c1, _, e1), (c2, _, e2) = _waves(scale)
    return (
        -2 * (e2 * c2 + e1 * c1),
        4 * c2 * c1 * e1 * e2 + (e1 * e1 + e2 * e2),
        -2 * c1 * e1 * e2 * e2 - 2 * c2 * e2 * e1 * e1,
        e1 * e1 * e2 * e2,
    )


def _numerator(scale: float, amplitudes: Taps) -> Taps:
    (c1, s1, e1), (c2, s2, e2) = _waves(scale)
    a1, b1, a2, b2 = amplitudes
    crossed = (a1 + a2) * c2 * c1 - (b1 * c2 * s1 + b2 * c1 * s2)
    return (
        a1 + a2,
        e2 * (b2 * s2 - (a2 + 2 * a1) * c2) + e1 * (b1 * s1 - (a1 + 2 * a2) * c1),
        crossed * (2 * e1 * e2) + (a2 * e1 * e1 + a1 * e2 * e2),
        e2 * e1 * e1 * (b2 * s2 - a2 * c2) + e1 * e2 * e2 * (b1 * s1 - a1 * c1),
    )


def _moments(taps: Taps) -> Taps:
    return tuple(_sum(tuple(k**power * tap for k, tap in enumerate(taps))) for power in range(3))


def _mixed(base: Taps, other: Taps, share: float) -> Taps:
    return tuple(a + share * b for a, b in zip(base, other, strict=True))


def _sum(terms: Taps) -> float:
    """Left to right: from Python 3.12 the built-in `sum` compensates, and so rounds otherwise."""
    total = 0.0
    for term in terms:
        total += term
    return total
