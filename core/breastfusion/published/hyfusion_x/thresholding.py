"""A mammogram's lesion by its drawn red contour, or else by its brightest class of grey."""

import cv2
import numpy as np
from numpy.typing import NDArray
from scipy.ndimage import binary_fill_holes
from skimage.filters import threshold_multiotsu

from breastfusion.imaging.region import Region
from breastfusion.modalities.locating import is_measurable
from breastfusion.modalities.mammography.breast import find_breast
from breastfusion.preprocessing.cleaning import Cleaned
from breastfusion.preprocessing.morphology import enlarged, largest_piece, reduced
from breastfusion.records.located import Located

_WORKING_SIDE = 448
_KERNEL = np.ones((3, 3), np.uint8)


def contour_or_brightest(image: Cleaned) -> Located:
    inside, method = None, "Inside the red contour drawn on the image"
    if image.scan and image.scan.pixels.ndim == 3:
        inside = inside_red_contour(image.scan.display)
    if inside is None:
        inside, method = brightest_class(image.picture), "The brightest of three classes of grey"
    regions = [Region.from_mask(inside)] if inside.any() else []
    return Located([region for region in regions if is_measurable(region.box)], method)


def inside_red_contour(rgb: NDArray[np.uint8]) -> NDArray[np.bool_] | None:
    hue, saturation, value = cv2.split(cv2.cvtColor(rgb, cv2.COLOR_RGB2HSV))
    red = ((hue <= 10) | (hue >= 170)) & (saturation >= 120) & (value >= 70)
    closed = cv2.morphologyEx(red.astype(np.uint8), cv2.MORPH_CLOSE, _KERNEL, iterations=2)
    contours, _ = cv2.findContours(closed, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)
    if not contours:
        return None
    largest = max(contours, key=cv2.contourArea)
    inside = cv2.drawContours(np.zeros_like(closed), [largest], -1, 1, cv2.FILLED) > 0
    # Red lettering encloses next to nothing.
    return inside if inside.sum() > 2 * (inside & red).sum() else None


def brightest_class(grey: NDArray[np.float32]) -> NDArray[np.bool_]:
    """Multi-Otsu within the breast: over the whole image it finds the muscle or a label."""
    small = reduced(grey, _WORKING_SIDE)
    breast = find_breast(small).mask
    levels = np.rint(255 * small).astype(np.uint8)
    if len(np.unique(levels[breast])) < 3:
        return np.zeros(grey.shape, bool)
    bright: NDArray = (breast & (levels > threshold_multiotsu(levels[breast], 3)[1])).astype(
        np.uint8
    )
    for operation in (cv2.MORPH_OPEN, cv2.MORPH_CLOSE):
        bright = cv2.morphologyEx(bright, operation, _KERNEL)
    return enlarged(binary_fill_holes(largest_piece(bright > 0)), grey.shape)
