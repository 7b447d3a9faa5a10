"""What the modalities' checks share: the reasons, the thumbnail, and colour over grey."""

from dataclasses import dataclass
from enum import Enum

import cv2
import numpy as np
from numpy.typing import NDArray

from breastfusion.modalities.ultrasound.scan_area import find_scan_area
from breastfusion.preprocessing.morphology import disc, reduced

LONGEST_SIDE = 800

# Chroma, from 0 to about 0.5, that a translucent map and opaque flow reach.
_FAINT, _VIVID = 0.05, 0.14
# Shares of the picture.
_LEAST_MAP, _LEAST_FLOW = 0.04, 0.0012


class RefusalReason(Enum):
    """Why an image is not scored."""

    UNFAMILIAR = (
        "This does not look like the breast images that the models were trained on: mammograms, "
        "B-mode breast ultrasound and H&E sections."
    )
    OTHER_SCANNER = "The file's modality is {tagged}, which no model here supports."
    OTHER_BODY_PART = "The file says that this image shows another part of the body."
    OTHER_ORGAN = (
        "This looks like {given} of another organ, and the model reads breast images only."
    )
    WRONG_MODALITY = "This looks like {seen}, but was given as {given}."
    DOPPLER = (
        "This appears to be a Doppler image, and the model reads plain B-mode only. Use the B-mode "
        "image of the same lesion."
    )
    COLOUR_MAP = (
        "This image appears to show elastography or another colour map, which the model cannot "
        "read. Use the greyscale image."
    )
    SPLIT_SCREEN = (
        "This appears to be a split screen, and the model reads single views only. Use a single "
        "view, or crop the image to one."
    )
    IMPLANT = "This breast appears to have an implant, and the model was not trained on implants."
    TOMOSYNTHESIS = "This is a tomosynthesis slice, and the model reads 2D views only."
    RAW = (
        'This appears to be a raw "for processing" image or a negative, and the model reads '
        'processed mammograms only. Use the "for presentation" copy.'
    )
    SPECIAL_VIEW = (
        "The file says that this is a {special} image, and the model reads plain views of the "
        "breast only."
    )
    SEVERAL_IMAGES = (
        "This appears to be a screenshot of several images. Crop it to the one to analyse."
    )
    OTHER_STAIN = "This does not look like H&E, the only stain that the model was trained on."


@dataclass(frozen=True, eq=False)
class Thumbnail:
    """A reduced copy of the picture itself, without a scanner's menus or an empty border."""

    grey: NDArray[np.float32]
    # None for a grey image.
    colour: NDArray[np.float32] | None
    # Such a picture may be two that a viewer has hung side by side.
    from_screenshot: bool = False


def thumbnail_of(pixels: NDArray[np.float32]) -> Thumbnail:
    # Averaging by a whole factor is several times quicker, which tells on a large mammogram.
    step = max(min(max(pixels.shape[:2]) // LONGEST_SIDE, *pixels.shape[:2]), 1)
    rows, columns = pixels.shape[0] // step, pixels.shape[1] // step
    whole = pixels[: rows * step, : columns * step]
    small = reduced(cv2.resize(whole, (columns, rows), interpolation=cv2.INTER_AREA), LONGEST_SIDE)
    if small.ndim == 2:
        return Thumbnail(small[find_scan_area(small).slices], None)
    grey = np.asarray(cv2.cvtColor(small, cv2.COLOR_RGB2GRAY), np.float32)
    area = find_scan_area(grey).slices
    return Thumbnail(grey[area], small[area])


def overlay_in(rgb: NDArray[np.float32]) -> RefusalReason | None:
    """Patches of colour over the tissue. A tint, calipers, text and logos are none."""
    added = _added_chroma(rgb)
    if added.max() < _FAINT:
        return None
    if _patches(added > _FAINT).max(initial=0) > _LEAST_MAP:
        return RefusalReason.COLOUR_MAP
    hue, saturation, brightness = cv2.split(cv2.cvtColor(rgb, cv2.COLOR_RGB2HSV))
    # JPEG smears the colour of thin strokes, and the smear is pale or dim.
    opaque = (added > _VIVID) & (saturation > 0.65) & (brightness > 0.4)
    # Flow runs from red to yellow and from blue to cyan. Marks favour pure yellow, green and cyan.
    flow = opaque & ((hue < 52) | (hue > 330) | ((hue > 190) & (hue < 260)))
    return RefusalReason.DOPPLER if _patches(flow).sum() > _LEAST_FLOW else None


def _added_chroma(rgb: NDArray[np.float32]) -> NDArray[np.float32]:
    """The colour that a tint, which gives each brightness one colour, does not explain."""
    converted = np.asarray(cv2.cvtColor(rgb, cv2.COLOR_RGB2YCrCb), np.float32)
    levels = (np.clip(converted[..., 0], 0, 1) * 255).astype(np.uint8)
    # As complex numbers, whose size is the strength of the colour.
    chroma = (converted[..., 1:] - np.float32(0.5)).view(np.complex64)[..., 0]
    lit = levels[::4, ::4] > 20
    sample, bands = chroma[::4, ::4][lit], levels[::4, ::4][lit] // 16
    if not lit.any() or np.percentile(np.abs(sample), 35) < 0.015:
        return np.abs(chroma)
    counts = np.bincount(bands)
    common = np.flatnonzero(counts >= min(20, counts.max()))
    groups = [sample[bands == band] for band in common]
    usual = [complex(np.median(group.real), np.median(group.imag)) for group in groups]
    tint = np.interp(np.arange(256), common * 16 + 8, usual).astype(np.complex64)
    # White marks on a tinted picture differ from the tint, and still have no colour.
    return np.minimum(np.abs(chroma), np.abs(chroma - tint[levels]))


def _patches(coloured: NDArray[np.bool_]) -> NDArray[np.float64]:
    """The share of the picture under each patch that is neither a stroke nor at its margin."""
    rows, columns = coloured.shape
    marked = coloured.astype(np.uint8)
    thick = cv2.morphologyEx(marked, cv2.MORPH_OPEN, disc(max(round(columns / 230), 2)))
    count, labels, stats, centres = cv2.connectedComponentsWithStats(marked)
    areas = np.bincount(labels[thick > 0], minlength=count)
    solid = areas > 0.5 * stats[:, cv2.CC_STAT_AREA]
    across, down = np.abs(centres / (columns, rows) - 0.5).T
    inside = (across < 0.41) & (down < 0.43) & ((across < 0.3) | (down < 0.33))
    return areas[solid & inside] / coloured.size
