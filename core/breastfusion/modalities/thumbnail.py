"""The reduced copy of an image that every check of its kind looks at."""

from dataclasses import dataclass

import cv2
import numpy as np
from numpy.typing import NDArray

from breastfusion.modalities.ultrasound.scan_area import find_scan_area
from breastfusion.preprocessing.morphology import reduced

LONGEST_SIDE = 800


@dataclass(frozen=True, eq=False)
class Thumbnail:
    """Both are the picture itself, without a scanner's menus or an empty border."""

    grey: NDArray[np.float32]
    # None for a grey image.
    colour: NDArray[np.float32] | None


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
