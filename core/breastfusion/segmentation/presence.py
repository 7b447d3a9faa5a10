"""Whether a region holds tissue, and not air, a label, a screen, a shadow or glass."""

from collections.abc import Callable
from functools import partial

import cv2
import numpy as np
from numpy.typing import NDArray

from breastfusion.imaging.region import Box, Region
from breastfusion.imaging.scan import Modality
from breastfusion.preprocessing.scan_area import find_scan_area
from breastfusion.preprocessing.stains import glass_colour
from breastfusion.segmentation.breast import find_bodies
from breastfusion.segmentation.masks import enlarged, reduced
from breastfusion.segmentation.tissue import find_tissue

Check = Callable[[Region], bool]

# What lies there instead, and the way out.
INSTEAD = {
    Modality.MAMMOGRAM: "It lies outside the breast, on air, a label or the border. "
    "Mark a place in the breast.",
    Modality.ULTRASOUND: "It lies in a shadow, below the last echoes or outside the picture. "
    "Mark the lesion itself, with its upper edge.",
    Modality.HISTOLOGY: "It lies on bare glass or outside the section. Mark stained tissue.",
}

# Shares of a region. A mass at the skin line can be half air, and fat is thin walls around nothing.
_LEAST_BREAST, _LEAST_ECHOES, _LEAST_STAIN = 0.25, 0.2, 0.02
_WORKING_SIDE = 256
# From black, at 0, to the picture's bright tissue, at 1.
_ECHO, _STRONG_ECHO = 0.15, 0.33
# The greatest difference between colour channels, with the glass made white.
_FAINT_STAIN, _SURE_STAIN = 0.03, 0.12


def tissue_check(picture: NDArray[np.float32], modality: Modality) -> Check:
    """`picture` is the cleaned image."""
    if modality is Modality.MAMMOGRAM:
        return partial(_covers, find_bodies(picture), _LEAST_BREAST)
    if modality is Modality.ULTRASOUND:
        return partial(_has_echoes, _reached_by_sound(picture))
    return partial(_is_stained, picture, glass_colour(picture))


def _covers(tissue: NDArray[np.bool_], least: float, region: Region) -> bool:
    """A wide box around a small breast counts too."""
    held = np.count_nonzero(tissue[region.box.slices] & region.inside)
    return bool(held > least * min(np.count_nonzero(region.inside), np.count_nonzero(tissue)))


def _reached_by_sound(grey: NDArray[np.float32]) -> NDArray[np.bool_]:
    """The echoes, and black with echoes beneath it: sound goes through a cyst."""
    area = find_scan_area(grey)
    small = reduced(grey[area.slices], _WORKING_SIDE)
    # The opening takes out text and scales.
    solid = cv2.morphologyEx(cv2.blur(small, (2, 2)), cv2.MORPH_OPEN, _square(3))
    level = cv2.blur(solid, (5, 5))
    # A banner or a margin is flat, however bright.
    grainy = cv2.morphologyEx(solid, cv2.MORPH_GRADIENT, _square(5)) > 1 / 255
    # So is a white page, but for its print.
    grainy &= cv2.dilate(cv2.erode(small, _square(2)), _square(7)) < 0.99
    reached = np.zeros(grey.shape, bool)
    if not grainy.any():
        return reached
    # Some scanners show black as dark grey, but in a bright picture the darkest part is tissue.
    black = min(np.percentile(level, 1), 0.15)
    strength = grainy * (level - black) / max(np.percentile(level[grainy], 95) - black, 0.15)
    strong = strength > _STRONG_ECHO
    between = np.maximum.accumulate(strong) & np.maximum.accumulate(strong[::-1])[::-1]
    reached[area.slices] = enlarged((strength > _ECHO) | between, (area.height, area.width))
    return reached


def _has_echoes(reached: NDArray[np.bool_], region: Region) -> bool:
    """A cancer can be as black as its shadow, but it has echoes above it and on both sides."""
    if _covers(reached, _LEAST_ECHOES, region):
        return True
    x0, y0, x1, y1 = region.box
    near = max(reached.shape) // 25 + 1
    walls = Box(x0, y0 - near, x1, y0), Box(x0 - near, y0, x0, y1), Box(x1, y0, x1 + near, y1)
    above, left, right = (reached[wall.clipped(reached.shape).slices] for wall in walls)
    return all(wall.mean() > 0.3 for wall in (above, left, right) if wall.size) and above.size > 0


def _is_stained(rgb: NDArray[np.float32], glass: NDArray[np.float32], region: Region) -> bool:
    # Looked at closely, since the walls of fat cells vanish from a reduced slide.
    frame = region.box.grown(32, 32).clipped(rgb.shape)
    near = reduced(rgb[frame.slices], 4 * _WORKING_SIDE)
    smooth = cv2.blur(near, (3, 3))
    walls = cv2.morphologyEx(smooth[..., 1], cv2.MORPH_BLACKHAT, _square(11)) > _FAINT_STAIN
    stained = find_tissue(near) | walls
    # A black border or lettering has no colour, and an even stain has no structure.
    if np.ptp(rgb[::8, ::8], axis=-1).any():
        colour = np.ptp(smooth / glass, axis=-1)
        stained = (stained & (colour > _FAINT_STAIN)) | (colour > _SURE_STAIN)
        # Against tinted glass, true grey would seem to have a colour.
        stained &= np.ptp(smooth, axis=-1) > _FAINT_STAIN
    inside = reduced(region.within(frame), 4 * _WORKING_SIDE)
    # A fragment on a wide stretch of glass counts too.
    return bool(inside[stained].sum() > _LEAST_STAIN * min(inside.sum(), 400**2))


def _square(side: int) -> NDArray[np.uint8]:
    return np.ones((side, side), np.uint8)
