"""The pectoral muscle of an oblique view: a bright wedge in the upper corner at the chest wall."""

import cv2
import numpy as np
from numpy.typing import NDArray

from breastfusion.imaging.region import Box

_SAMPLES = 40
# The mean agreement of the grey gradient with the edge's normal, from -1 to 1.
_LEAST_SUPPORT = 0.46


def find_pectoral(small: NDArray[np.float32], body: NDArray[np.bool_]) -> NDArray[np.bool_]:
    """Everything behind the muscle's edge, in a small picture with the chest wall on the left.

    All False where no edge is convincing, as on a craniocaudal view.
    """
    muscle = np.zeros(body.shape, bool)
    frame = Box.around(body)
    picture, inside = np.ascontiguousarray(small[frame.slices]), body[frame.slices]
    # On an oblique view the armpit runs off the top of the picture; a craniocaudal one tapers.
    top_width = inside[: max(frame.height // 25, 1)].sum(axis=1).max()
    if frame.y0 > 0.08 * len(body) or top_width < 0.24 * frame.width or min(inside.shape) < 24:
        return muscle

    smooth = cv2.GaussianBlur(picture, (0, 0), 2)
    fall_x, fall_y = -cv2.Scharr(smooth, -1, 1, 0), -cv2.Scharr(smooth, -1, 0, 1)
    steepness = np.hypot(fall_x, fall_y)
    # The skin line is a stronger edge than the muscle's, and runs the same way.
    air = cv2.distanceTransform(inside.astype(np.uint8), cv2.DIST_L2, 3)
    weight = (air > 0.025 * frame.height) / (steepness + np.median(steepness[inside]) + 1e-6)
    fall_x, fall_y = fall_x * weight, fall_y * weight

    # Edges run from (top, 0) to (0, foot), bowed by `bow`.
    top, foot, bow = (
        grid.reshape(-1, 1).astype(np.float32)
        for grid in np.meshgrid(
            np.arange(0.12 * frame.width, min(top_width, 0.85 * frame.width), 2),
            np.arange(0.15, 0.85, 0.02) * frame.height,
            [-0.3, 0, 0.3, 0.6, 1, 1.5],
        )
    )
    down = np.linspace(0.03, 0.92, _SAMPLES, dtype=np.float32)
    x, y = top * (1 - down) * (1 + bow * down), foot * down
    slope = top * (1 - bow + 2 * bow * down) / foot
    at = y.astype(int), np.minimum(x.astype(int), frame.width - 1)
    support = ((fall_x[at] + slope * fall_y[at]) / np.hypot(1, slope)).mean(axis=1)
    steep = (foot / top)[:, 0]
    support[(steep < 1) | (steep > 9)] = -1
    # Of two good edges the outer is the muscle's; the inner is a fold of skin.
    best = int(np.argmax(support * (foot[:, 0] * top[:, 0]) ** 0.12))
    if support[best] < _LEAST_SUPPORT:
        return muscle

    rows, columns = np.ogrid[: body.shape[0], : body.shape[1]]
    share = np.clip((rows - frame.y0) / foot[best], 0, None)
    edge = frame.x0 + top[best] * (1 - share) * (1 + bow[best] * share)
    return (columns < edge) & (share < 1)
