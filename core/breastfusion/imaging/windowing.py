"""From grey values to brightness between 0 and 1."""

from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from breastfusion.imaging.scan import Scan, Window

DEVICE_DEPTHS = (8, 10, 12, 14, 16)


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


def default_range(samples: NDArray[Any]) -> tuple[float, float]:
    """The values to show as black and white where a file names no window.

    The container says little: 12-bit data is mostly saved in 16 bits. So the depth is taken from
    the data, which also makes one picture look the same in every lossless form.
    """
    if samples.dtype == np.uint8:
        return 0, 255
    low, high = float(samples.min()), float(samples.max())
    own_range = (low, high if high > low else low + 1)
    whole = samples.dtype.kind != "f" or np.array_equal(samples, np.rint(samples))
    tops = [2**depth - 1 for depth in DEVICE_DEPTHS]
    if samples.dtype.kind == "f":
        tops.insert(0, 1)
    if low < 0 or high > tops[-1]:
        return own_range
    top = next(top for top in tops if high <= top)
    if whole and top <= 255:
        return 0, top
    if whole:
        levels = np.flatnonzero(_occurring(samples))
        for factor in (257, 256):  # the two ways in which 8 bits are widened to 16
            if not (levels % factor).any():
                return 0, 255 * factor
    fills_depth = high > top / 2 and high - low > top / 4
    return (0, top) if fills_depth else own_range


def _occurring(samples: NDArray[Any]) -> NDArray[np.bool_]:
    seen = np.zeros(2**16, bool)
    seen[samples.astype(np.uint16, copy=False)] = True
    return seen
