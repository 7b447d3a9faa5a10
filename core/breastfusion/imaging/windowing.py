"""From grey values to brightness between 0 and 1."""

from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from breastfusion.imaging.scan import Scan, Window

DEVICE_DEPTHS = (8, 10, 12, 14, 16)
# Floats that peak between this and 1 are taken to run from 0 to 1.
MIN_UNIT_PEAK = 0.1


def stretch(values: NDArray[np.float32], black: float, white: float) -> NDArray[np.float32]:
    shown = values - np.float32(black)
    shown /= np.float32(white - black)
    # The absolute value turns −0 into 0, which a digest of the pixels would tell apart.
    return np.abs(np.clip(shown, 0, 1, out=shown), out=shown)


def apply_window(values: NDArray[np.float32], window: Window) -> NDArray[np.float32]:
    """The VOI functions of DICOM PS3.3 C.11.2."""
    centre, width = window.centre, window.width
    if window.table:
        entry = np.clip(np.rint(values - (centre - width / 2)), 0, len(window.table) - 1)
        return np.asarray(window.table, np.float32)[entry.astype(np.uint16)]
    if window.function == "SIGMOID":
        # The logistic function, in a form that cannot overflow.
        return (1 + np.tanh((values - np.float32(centre)) * np.float32(2 / width))) / 2
    if window.function == "LINEAR_EXACT":
        return stretch(values, centre - width / 2, centre + width / 2)
    if width <= 1:
        return (values > centre - 0.5).astype(np.float32)
    return stretch(values, centre - width / 2, centre + width / 2 - 1)


def with_window(scan: Scan, window: Window) -> Scan:
    """The same scan in grey, displayed through another window."""
    pixels = apply_window(scan.values, window)
    if scan.inverted:
        pixels = 1 - pixels
    if scan.valid is not None:
        pixels[~scan.valid] = 0
    return replace(scan, pixels=pixels)


def default_range(
    samples: NDArray[Any], valid: NDArray[np.bool_] | None = None
) -> tuple[float, float]:
    """The values to show as black and white where a file names no window.

    The container says little, as 12-bit data is mostly saved in 16 bits. So the range comes from
    the data, which also makes one picture look the same in every lossless form.
    """
    if samples.dtype == np.uint8:
        return 0, 255
    in_colour = samples.ndim == 3
    if valid is not None:
        samples = samples[valid]
    low, high = float(samples.min()), float(samples.max())
    if low >= 0 and high < 2**16:
        if samples.dtype.kind == "f" and MIN_UNIT_PEAK <= high <= 1:
            return 0, 1
        if white := _white_of_eight_bits(samples):
            return 0, white
        if in_colour:  # stretching would change the stain
            return 0, next(2**depth - 1 for depth in DEVICE_DEPTHS if high <= 2**depth)
        if valid is not None and low < high / 16:  # the black is in the part left out
            return 0, high
    return low, high if high > low else low + 1


def _white_of_eight_bits(samples: NDArray[Any]) -> int | None:
    """What 255 became, if this is an 8-bit picture in a wider type."""
    whole = samples.astype(np.uint16, copy=False)
    if samples.dtype.kind == "f" and not np.array_equal(samples, whole):
        return None
    seen = np.zeros(2**16, bool)
    seen[whole] = True
    levels = np.flatnonzero(seen)
    for depth in DEVICE_DEPTHS:
        for white in (255 << (depth - 8), 2**depth - 1):  # shifted, or scaled and rounded
            nearest = np.rint(levels * 255 / white) * white / 255
            if levels[-1] <= white and np.abs(levels - nearest).max() < 1:
                return white
    return None
