"""What is not scored: Doppler, colour maps, split screens, and regions with no echoes."""

from collections.abc import Iterator
from functools import partial

import cv2
import numpy as np
from numpy.typing import NDArray

from breastfusion.imaging.region import Box, Region
from breastfusion.modalities.checks import RefusalReason, Thumbnail, overlay_in
from breastfusion.modalities.profile import Check, covers
from breastfusion.modalities.ultrasound.scan_area import find_scan_area
from breastfusion.preprocessing.morphology import enlarged, reduced, square

_WORKING_SIDE = 256
_SMALLEST_SIDE = 48
# Of a region.
_LEAST_ECHOES = 0.2
# From black, at 0, to the picture's bright tissue, at 1.
_ECHO, _STRONG_ECHO = 0.15, 0.33


def refusals(thumbnail: Thumbnail) -> Iterator[RefusalReason]:
    if thumbnail.colour is not None and (overlay := overlay_in(thumbnail.colour)):
        yield overlay
    if is_split_screen(thumbnail.grey):
        yield RefusalReason.SPLIT_SCREEN


def tissue_check(grey: NDArray[np.float32]) -> Check:
    return partial(_has_echoes, _reached_by_sound(grey))


def is_split_screen(grey: NDArray[np.float32]) -> bool:
    """Whether echoes break off along a straight line near the middle, and go on beyond it."""
    if min(grey.shape) < _SMALLEST_SIDE:
        return False
    # The median takes out caliper lines and dividers, and keeps the step that a divider hides.
    levels = cv2.medianBlur(np.rint(grey * 255).astype(np.uint8), 5).astype(np.float32)
    # Tissue lies in layers, so a level seam has to be plainer than an upright one.
    return _seam(levels) > 0.3 or _seam(np.ascontiguousarray(levels.T)) > 0.75


def _seam(levels: NDArray[np.float32]) -> float:
    """The share of rows that step at one central column; 0 unless both halves hold echoes."""
    steps = np.abs(levels[:, 2:] - levels[:, :-2])
    usual = cv2.blur(steps, (41, 5))
    columns = steps.shape[1]
    left, right = (np.mean(half > 0.4) for half in np.array_split(usual, 2, axis=1))
    if min(left, right) < max(0.15, 0.4 * max(left, right)):
        return 0
    middle = np.s_[:, round(0.42 * columns) : round(0.58 * columns)]
    return float((steps[middle] > 2.5 * usual[middle] + 2).mean(axis=0).max())


def _reached_by_sound(grey: NDArray[np.float32]) -> NDArray[np.bool_]:
    """The echoes, and black with echoes beneath it: sound goes through a cyst."""
    area = find_scan_area(grey)
    small = reduced(grey[area.slices], _WORKING_SIDE)
    # The opening takes out text and scales.
    solid = cv2.morphologyEx(cv2.blur(small, (2, 2)), cv2.MORPH_OPEN, square(3))
    level = cv2.blur(solid, (5, 5))
    # A banner or a margin is flat, however bright.
    grainy = cv2.morphologyEx(solid, cv2.MORPH_GRADIENT, square(5)) > 1 / 255
    # So is a white page, but for its print.
    grainy &= cv2.dilate(cv2.erode(small, square(2)), square(7)) < 0.99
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
    if covers(reached, _LEAST_ECHOES, region):
        return True
    x0, y0, x1, y1 = region.box
    near = max(reached.shape) // 25 + 1
    walls = Box(x0, y0 - near, x1, y0), Box(x0 - near, y0, x0, y1), Box(x1, y0, x1 + near, y1)
    above, left, right = (reached[wall.clipped(reached.shape).slices] for wall in walls)
    return all(wall.mean() > 0.3 for wall in (above, left, right) if wall.size) and above.size > 0
