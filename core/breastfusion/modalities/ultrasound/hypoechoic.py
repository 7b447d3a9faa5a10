"""The classical outline of a dark lesion in an ultrasound picture."""

from dataclasses import replace

import cv2
import numpy as np
from numpy.typing import NDArray

from breastfusion.imaging.region import Box, Region
from breastfusion.modalities.blobs import best_boxes, box_on_image, find_blobs, trace_blob
from breastfusion.preprocessing.morphology import largest_piece, reduced

_WORKING_SIDE = 160
_LEAST_SCORE = 0.12


def outline_hypoechoic(grey: NDArray[np.float32], box: Box | None = None) -> Region | None:
    """The lesion in `box`; with no box, the most lesion-like dark patch, or None."""
    if box is not None:
        return _within(grey, box)

    small = reduced(grey, _WORKING_SIDE)
    # The root gives a step between two dark greys the weight that the eye gives it.
    darkness = -np.sqrt(cv2.GaussianBlur(small, (0, 0), 1.5).clip(0))
    if darkness.std() < 0.01:
        return None
    levels = np.percentile(darkness, [35, 45, 55, 62, 69, 76, 82, 87, 91, 95, 98])
    # Shadows and the black margins of a fan reach the border, and lose by an unseen rim.
    field = np.pad(np.ones(small.shape, bool), 8)
    darkness = np.pad(darkness, 8, constant_values=darkness.min())
    blobs = find_blobs(
        darkness / darkness[field].std(),
        (darkness > level for level in levels),
        field,
        areas=(small.size / 400, small.size / 2),
        usual_area=small.size / 14,
    )
    placed = []
    for (x0, y0, x1, y1), score in blobs:
        # Lesions lie between the skin and the chest wall.
        depth = ((y0 + y1) / 2 - 8) / len(small)
        weight = float(np.exp(-(((depth - 0.33) / 0.35) ** 2)))
        placed.append((Box(x0 - 8, y0 - 8, x1 - 8, y1 - 8), score * weight))
    for found, score in best_boxes(placed, small.shape, grey.shape, 1):
        if score >= _LEAST_SCORE:
            region = trace_blob(grey, found, dark=True, usual_radius=0.8)
            return replace(region, confidence=score / (score + 0.5))
    return None


def _within(grey: NDArray[np.float32], box: Box) -> Region:
    """Readers' boxes are tight, so the edge is sought a little beyond, then cut back."""
    box = box_on_image(box, grey.shape)
    wider = box.grown(0.1 * box.width, 0.1 * box.height).clipped(grey.shape)
    mask = np.zeros(grey.shape, bool)
    mask[wider.slices] = trace_blob(grey, wider, dark=True, usual_radius=0.85).within(wider)
    allowed = np.zeros(grey.shape, bool)
    allowed[box.slices] = True
    return Region.from_mask(largest_piece(mask & allowed))
