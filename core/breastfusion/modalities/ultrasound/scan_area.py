"""The B-mode picture within a scanner's screen."""

import cv2
import numpy as np
from numpy.typing import NDArray

from breastfusion.imaging.region import Box
from breastfusion.preprocessing.geometry import leans_right, mirrored, within_borders

_WORKING_SIDE = 640
# The skin line is never black, so echoes this near the top and both sides mean a cropped picture.
_MARGIN = 0.05
# Deep tissue and shadows can be as black as the screen, so a picture is never taken to be
# shallower than this share of its width.
_LEAST_DEPTH = 0.75


def find_scan_area(grey: NDArray[np.float32]) -> Box:
    """The box of the echoes, without menus, bars or borders; all of a picture that has none."""
    inner = within_borders(grey)
    part = grey[inner.slices]
    if not leans_right(part):
        return _echoing_part(part).moved(inner.x0, inner.y0)
    return _echoing_part(mirrored(part)).mirrored(inner.width).moved(inner.x0, inner.y0)


def _echoing_part(grey: NDArray[np.float32]) -> Box:
    whole = Box.whole(grey.shape)
    # Every n-th pixel, since averaging would smooth away the speckle that marks tissue.
    stride = -(-max(grey.shape) // _WORKING_SIDE)
    small = np.rint(grey[::stride, ::stride] * 255).astype(np.uint8)
    if min(small.shape) < 32:
        return whole
    echoes = _echoes(small)
    if echoes is None:
        return whole

    rows, columns = small.shape
    x0, y0, x1, y1 = Box.around(echoes)
    if y0 < _MARGIN * rows and x1 - x0 > (1 - 2 * _MARGIN) * columns:
        return whole
    if x1 - x0 < 0.35 * columns:
        # Too little is lit to tell where the picture ends.
        return whole
    y1 = max(y1, _dark_depth(small, Box(x0, y0, x1, y1)))
    return Box(x0 * stride, y0 * stride, x1 * stride, y1 * stride).clipped(grey.shape)


def _echoes(small: NDArray[np.uint8]) -> NDArray[np.bool_] | None:
    """The large patches that are neither flat, like the screen, nor thin, like text and bars."""
    # A median takes the text out of banners, and leaves the grain of tissue.
    smooth = cv2.medianBlur(small, 3)
    near = np.ones((5, 5), np.uint8)
    body = cv2.morphologyEx(smooth, cv2.MORPH_OPEN, near)
    grainy = cv2.morphologyEx(body, cv2.MORPH_GRADIENT, np.ones((9, 9), np.uint8)) > 1
    lit = (grainy & (body > np.percentile(body[::4, ::4], 1) + 2)).astype(np.uint8)
    side = max(small.shape) // 30 | 1
    solid = cv2.morphologyEx(lit, cv2.MORPH_OPEN, np.ones((side, side), np.uint8))
    count, labels, stats, _ = cv2.connectedComponentsWithStats(solid)
    if count == 1:
        return None
    areas = stats[:, cv2.CC_STAT_AREA]
    areas[0] = 0
    # A shadow can part the picture, and a split screen holds two.
    wider_than_a_bar = stats[:, cv2.CC_STAT_WIDTH] > 2 * side
    return ((areas == areas.max()) | (wider_than_a_bar & (areas > 0.025 * areas.max())))[labels]


def _dark_depth(small: NDArray[np.uint8], lit: Box) -> int:
    """The row down to which the picture may go on unseen below its last echoes."""
    last = small[max(lit.y1 - 4, 0) : lit.y1, lit.x0 : lit.x1]
    below = small[lit.y1 + 2 : lit.y1 + 6, lit.x0 : lit.x1]
    if below.size and np.median(last) > np.median(below) + 8:
        # Echoes stop along a straight line: the picture's own edge.
        return lit.y1
    return lit.y0 + round(_LEAST_DEPTH * lit.width)
