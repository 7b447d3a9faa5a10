"""Where in the breast a finding lies, measured from the nipple as a radiologist would.

Pictures are upright, with the chest wall on the left and, in a CC view, the outer side on top.
"""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage

from breastfusion.imaging.region import Box
from breastfusion.modalities.mammography.breast import find_breast
from breastfusion.preprocessing.morphology import reduced

Point = tuple[float, float]

_WORKING_SIDE = 384
# How far the chest wall leans in an MLO view whose muscle is not found.
_USUAL_LEAN = math.radians(18)
# An MLO view is taken at about 45°. Allowing for all of that would magnify each view's error, and
# would put more masses in the lower outer quadrant than in the upper.
_OBLIQUITY = math.radians(20)
# These are shares of the way from the nipple to the chest wall.
_ON_THE_AXIS = 0.12
_SAME_DISTANCE = 0.2
# Of the breast's own width and height, which vary less between two images than its nipple's place.
_SAME_PLACE = 0.15
# The ratio of two views' sizes of one mass.
_SAME_SIZE = 1.7

DEPTHS = ("anterior", "middle", "posterior")
QUADRANTS = ("upper outer", "upper inner", "lower outer", "lower inner")
HOURS = tuple(f"{hour} o'clock" for hour in range(1, 13))
POSITIONS = (*HOURS, *QUADRANTS, "retroareolar", "central", "axilla")


@dataclass(frozen=True)
class Landmarks:
    """In pixels."""

    nipple: Point
    # Where the chest wall meets the top of the picture, and how far it leans from upright.
    chest_x: float
    lean: float
    # Around the breast and the muscle.
    frame: Box


class Offset(NamedTuple):
    """Of a finding from the nipple in one view, in shares of the way to the chest wall."""

    back: float
    up: float
    size: float
    # That way's length, where the image has a scale.
    unit_mm: float | None
    # Apart from the nipple: how far across and down the landmarks' frame, from 0 to 1.
    place: Point = (0, 0)

    @property
    def distance(self) -> float:
        return math.hypot(self.back, self.up)


def find_landmarks(grey: NDArray[np.float32], *, oblique: bool) -> Landmarks | None:
    """The nipple is taken to be the skin's farthest point from the chest wall, or the bump near
    it. None where that part of the skin line is not in the picture."""
    small = reduced(grey, _WORKING_SIDE)
    breast, scale = find_breast(small), len(grey) / len(small)
    body = breast.mask | breast.pectoral
    if body.all() or not body.any():
        return None
    frame = Box.around(body)
    lean, chest_x = _USUAL_LEAN * oblique, float(frame.x0)
    if oblique and breast.pectoral.sum(axis=1).astype(bool).sum() > 10:
        rows = np.flatnonzero(breast.pectoral.any(axis=1))
        slope, chest_x = np.polyfit(rows, _front(breast.pectoral[rows]), 1)
        lean = math.atan(-slope)
    elif oblique:
        chest_x += math.tan(lean) * (frame.y0 + 0.55 * frame.height)
    rows = np.arange(frame.y0, frame.y1)
    skin = _front(body[rows]).astype(float)
    smooth = ndimage.gaussian_filter1d(skin, frame.height / 25)
    # Under a pixel or so, it is only the curve of the breast and the steps of the mask.
    bump = (ndimage.gaussian_filter1d(skin, 1.5) - smooth - 1).clip(0)
    # A breast that hangs puts its farthest point below the nipple, so the lean counts in part.
    row = int(np.argmax(smooth + 0.8 * math.tan(lean) * rows + 2 * bump))
    if (skin >= small.shape[1] - 1).mean() > 0.15:
        return None
    nipple = scale * skin[row], scale * (rows[row] + 0.5)
    return Landmarks(nipple, scale * chest_x, lean, Box(*(round(scale * edge) for edge in frame)))


def _front(mask: NDArray[np.bool_]) -> NDArray[np.intp]:
    return mask.shape[1] - np.argmax(mask[:, ::-1], axis=1)


def offset_of(box: Box, landmarks: Landmarks, pixel_mm: Point | None) -> Offset | None:
    """`pixel_mm` is a pixel's width and height. None if the nipple lies behind the chest wall."""
    scale = np.array(pixel_mm or (1.0, 1.0))
    outwards = np.array([math.cos(landmarks.lean), math.sin(landmarks.lean)])
    upwards = np.array([outwards[1], -outwards[0]])
    unit = float((np.subtract(landmarks.nipple, (landmarks.chest_x, 0)) * scale) @ outwards)
    if unit <= 0:
        return None
    away = np.subtract(box.centre, landmarks.nipple) * scale / unit
    size = float(max((box.width, box.height) * scale)) / unit
    (x, y), frame = box.relative_to(landmarks.frame).centre, landmarks.frame
    back, up = float(-away @ outwards), float(away @ upwards)
    return Offset(back, up, size, unit if pixel_mm else None, (x / frame.width, y / frame.height))


def depth_of(offsets: list[Offset]) -> str:
    return DEPTHS[int(np.clip(3 * np.mean([each.back for each in offsets]), 0, 2))]


def distance_mm(offsets: list[Offset]) -> float | None:
    """A projection can only shorten it, so the longest holds."""
    return max((each.distance * each.unit_mm for each in offsets if each.unit_mm), default=None)


def position_of(cc: Offset, mlo: Offset, side: str) -> str:
    """One of POSITIONS. An MLO view is oblique, so an outer lesion lies lower than it shows."""
    outer = cc.up
    upper = (mlo.up - outer * math.sin(_OBLIQUITY)) / math.cos(_OBLIQUITY)
    if max(abs(cc.up), abs(mlo.up)) < _ON_THE_AXIS:
        return "retroareolar" if depth_of([cc, mlo]) == DEPTHS[0] else "central"
    # The clock is read facing her, so the outer side of her left breast is at three.
    hours = math.atan2(outer if side == "L" else -outer, upper) * 6 / math.pi
    return HOURS[(round(hours) - 1) % 12]


def quadrant_of(position: str, side: str | None) -> str | None:
    """None on the border of two."""
    if position not in HOURS:
        return position if position in QUADRANTS else None
    hour = HOURS.index(position) + 1
    if hour % 3 == 0 or side is None:
        return None
    outer = (hour < 6) == (side == "L")
    return f"{'lower' if 3 < hour < 9 else 'upper'} {'outer' if outer else 'inner'}"


def mismatch(one: Offset, other: Offset, *, same_view: bool) -> float:
    """Under 1 where the two may be one lesion. In two projections, only its size and its distance
    from the nipple stay the same. In one, on two dates, only its place does."""
    if same_view:
        return math.dist(one.place, other.place) / _SAME_PLACE
    apart = min(abs(one.distance - other.distance), abs(one.back - other.back)) / _SAME_DISTANCE
    return max(apart, abs(math.log(one.size / other.size)) / math.log(_SAME_SIZE))
