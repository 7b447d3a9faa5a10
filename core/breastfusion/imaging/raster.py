"""Decoded samples, and how they are shown when a file names no window."""

from dataclasses import dataclass, field, replace
from typing import Any, Self

import cv2
import numpy as np
from numpy.typing import NDArray

from breastfusion.errors import InputError
from breastfusion.imaging.grid import Grid, upright
from breastfusion.imaging.scan import Scan, Spacing

EXTREME_VALUES = (
    "The image's values are too large or too close together to display, so the file is probably "
    "damaged. Export it again."
)

DEVICE_DEPTHS = (8, 10, 12, 14, 16)
# Floats that peak between this and 1 are taken to run from 0 to 1.
MIN_UNIT_PEAK = 0.1


@dataclass(frozen=True, eq=False)
class Raster:
    """One upright frame, in the file's own numbers."""

    # Rows × columns for grey, with a last axis of 3 for RGB.
    samples: NDArray[Any]
    alpha: NDArray[Any] | None = None
    # The value of full brightness, where the format states it.
    white: int | None = None
    inverted: bool = False
    lossy: bool = False
    frame: int = 0
    frame_count: int = 1
    key_frame_bytes: int | None = None
    grid: Grid = field(default_factory=Grid)
    spacings: tuple[Spacing, ...] = ()
    warnings: tuple[str, ...] = ()

    def __post_init__(self) -> None:
        if self.samples.dtype == np.float64:
            largest = np.abs(self.samples).max(where=np.isfinite(self.samples), initial=0)
            if largest > np.finfo(np.float32).max:
                raise InputError(EXTREME_VALUES)

    @classmethod
    def of_channels(cls, array: NDArray[Any], **others: Any) -> Self:
        """From grey or RGB, and then perhaps alpha."""
        array = np.atleast_3d(array)
        samples = array[..., :3] if array.shape[2] >= 3 else array[..., 0]
        return cls(samples, array[..., -1] if array.shape[2] in (2, 4) else None, **others)

    def upright(self, orientation: int) -> Self:
        """With an EXIF or TIFF orientation undone."""
        if orientation not in range(2, 9):
            return self
        return replace(
            self,
            samples=upright(self.samples, orientation),
            alpha=None if self.alpha is None else upright(self.alpha, orientation),
            grid=replace(self.grid, orientation=int(orientation)),
        )


def grey_if_colourless(samples: NDArray[Any]) -> NDArray[Any]:
    """One channel, if all three are the same."""
    if samples.ndim == 3 and all(np.array_equal(samples[..., 0], samples[..., c]) for c in (1, 2)):
        return samples[..., 0]
    return samples


def scan_from_raster(raster: Raster) -> Scan:
    samples = grey_if_colourless(raster.samples)
    valid = valid_pixels(samples, raster.alpha)
    if samples.dtype.kind == "f":
        samples = np.nan_to_num(samples.astype(np.float32), nan=0, posinf=0, neginf=0)
    if raster.white is not None:
        black, white = 0.0, float(raster.white)
    else:
        black, white = default_range(samples, valid)
    values = np.ascontiguousarray(samples, np.float32)
    pixels = stretch(values, *((white, black) if raster.inverted else (black, white)))
    if valid is not None:
        pixels[~valid] = 0
    if values.ndim == 3:
        values = np.asarray(cv2.cvtColor(values, cv2.COLOR_RGB2GRAY), np.float32)
    return Scan(
        pixels,
        values,
        valid,
        raster.spacings,
        inverted=raster.inverted,
        frame=raster.frame,
        frame_count=raster.frame_count,
        key_frame_bytes=raster.key_frame_bytes,
        warnings=raster.warnings,
        grid=raster.grid,
    )


def valid_pixels(
    samples: NDArray[Any], alpha: NDArray[Any] | None = None
) -> NDArray[np.bool_] | None:
    # Some programs write a fourth channel of zeros and mean nothing by it.
    valid = alpha > 0 if alpha is not None and alpha.any() else None
    if samples.dtype.kind == "f":
        finite = np.isfinite(samples).reshape(*samples.shape[:2], -1).all(axis=2)
        valid = finite if valid is None else valid & finite
        if not valid.any():
            raise InputError("No pixel of this image is a finite number. Export it again.")
    return None if valid is None or valid.all() else valid


def stretch(values: NDArray[np.float32], black: float, white: float) -> NDArray[np.float32]:
    shown = values - np.float32(black)
    shown /= np.float32(white - black)
    # The absolute value turns −0 into 0, which a digest of the pixels would tell apart.
    return np.abs(np.clip(shown, 0, 1, out=shown), out=shown)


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
