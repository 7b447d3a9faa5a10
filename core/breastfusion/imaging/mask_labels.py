"""Which pixels of a mask file are marked, however it was drawn and saved."""

from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

from breastfusion.errors import InputError
from breastfusion.imaging.raster import Raster, without_false_colour
from breastfusion.imaging.region import Box

# Whole values up to here are label numbers, never shades of a soft edge.
MAX_PLAIN_LABEL = 16
# A shade is a label if this share of its pixels lies inside flat patches.
MIN_FLAT_SHARE = 0.3
# The share of a mask's marks that may be neither background, lesion nor the edge between them.
MAX_UNEXPLAINED = 0.15

LIGHT_BACKGROUND = "The mask has a light background, so its darker parts were taken as the lesion."


def mask_labels(raster: Raster) -> tuple[NDArray[np.int32], tuple[str, ...]]:
    """0 on the background and one number for each of the file's labels; and warnings."""
    samples = without_false_colour(raster.samples)
    if samples.dtype.kind == "f":
        samples = np.nan_to_num(samples, nan=0, posinf=0, neginf=0)
    colours = samples.reshape(*samples.shape[:2], -1)
    if raster.alpha is not None and raster.alpha.min() != raster.alpha.max():
        visible = raster.alpha > raster.alpha.max() / 2
        colours = colours * visible[..., None]
        if not colours.any():
            return visible.astype(np.int32), ()
        background, light = np.zeros(colours.shape[2]), False
    else:
        background, light = _background(colours, lossy=raster.lossy)

    labels = np.zeros(colours.shape[:2], np.int32)
    differs = (colours != background.astype(colours.dtype)).any(axis=2)
    if not differs.any():
        return labels, ()
    # A lesion is a small part of a mammogram, so the rest of the work is done around the marks.
    around = Box.around(differs).grown(4, 4).clipped(labels.shape).slices
    offsets = colours[around].astype(np.float32) - background.astype(np.float32)
    found = None if raster.lossy else _flat_labels(offsets)
    labels[around] = _half_way_up(offsets, lossy=raster.lossy) if found is None else found
    return labels, (LIGHT_BACKGROUND,) if light and not raster.inverted else ()


def _background(colours: NDArray[Any], *, lossy: bool) -> tuple[NDArray[Any], bool]:
    """The colour all round the border, or else the darkest; and whether that is a light one."""
    if (colours == colours[0, 0]).all():
        return np.zeros(colours.shape[2]), False
    border = np.concatenate([colours[0], colours[-1], colours[:, 0], colours[:, -1]])
    usual = np.quantile(border, 0.5, axis=0, method="lower")
    brightness = colours.sum(axis=2, dtype=np.float32)
    if (np.abs(border.astype(np.float32) - usual) <= (8 if lossy else 0)).all(axis=1).mean() > 0.9:
        return usual, bool(usual.sum() > (brightness.min() + brightness.max()) / 2)
    return colours[np.unravel_index(brightness.argmin(), brightness.shape)], False


def _flat_labels(offsets: NDArray[np.float32]) -> NDArray[Any] | None:
    """One label for each colour, if the marks are patches of flat colour."""
    marked = offsets.any(axis=2)
    if offsets.shape[2] == 1 and np.isin(offsets, np.arange(MAX_PLAIN_LABEL + 1)).all():
        return offsets[..., 0]
    codes = np.zeros(int(marked.sum()), np.int64)
    for channel in offsets[marked].T:
        shades, shade = np.unique(channel, return_inverse=True)
        codes = codes * len(shades) + shade
    numbers = np.zeros(marked.shape, np.float32)
    numbers[marked] = (colour := np.unique(codes, return_inverse=True)[1]) + 1
    if colour.max() == 0:
        return marked
    square = np.ones((3, 3), np.uint8)
    flat = (cv2.erode(numbers, square) == cv2.dilate(numbers, square))[marked]
    is_label = np.bincount(colour, flat) >= MIN_FLAT_SHARE * np.bincount(colour)
    if is_label.sum() < 2 or is_label[colour].mean() < 1 - MAX_UNEXPLAINED:
        return None
    numbers[marked] *= is_label[colour]
    return numbers


def _half_way_up(offsets: NDArray[np.float32], *, lossy: bool) -> NDArray[np.bool_]:
    """The outline of a mask whose edges were smoothed, or ring from JPEG."""
    height = np.abs(offsets).max(axis=2)
    if lossy and height.max() <= MAX_PLAIN_LABEL:
        raise InputError(
            "The mask is a JPEG with only faint marks, which that format does not preserve. "
            "Save the original mask as PNG."
        )
    height /= np.median(height[height > height.max() / 2])
    low, high = height < 0.2, height > 0.85
    reach = np.ones((2 * max(3, max(height.shape) // 40) + 1,) * 2, np.uint8)
    on_edge = cv2.dilate(low.view(np.uint8), reach) & cv2.dilate(high.view(np.uint8), reach)
    between = ~low & ~high
    unexplained = (between & (on_edge == 0)) | (height > 1.25)
    if unexplained.sum() > MAX_UNEXPLAINED * (~low).sum():
        raise InputError(
            "The mask has the many shades of an ordinary image, not flat marks on a plain "
            "background. Check that image and mask are not swapped."
        )
    return height > 0.5
