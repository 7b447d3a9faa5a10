"""Ranking the pieces of thresholded pictures by how much they look like a lesion."""

from collections.abc import Iterable

import cv2
import numpy as np
from numpy.typing import NDArray
from scipy import ndimage

from breastfusion.imaging.region import Box
from breastfusion.preprocessing.morphology import disc

Blob = tuple[Box, float]


def find_blobs(
    picture: NDArray,
    masks: Iterable[NDArray[np.bool_]],
    field: NDArray[np.bool_],
    *,
    areas: tuple[float, float],
    usual_area: float,
) -> list[Blob]:
    """Pieces that are compact and brighter than their rim on every side, each with its score."""
    blobs = []
    for mask in masks:
        parted = cv2.morphologyEx(mask.astype(np.uint8), cv2.MORPH_OPEN, disc(2))
        _, labels, stats, _ = cv2.connectedComponentsWithStats(parted)
        for label, (x, y, width, height, area) in enumerate(stats.tolist()):
            if label == 0 or not areas[0] <= area <= areas[1]:
                continue
            box = Box(x, y, x + width, y + height)
            reach = max(round(np.sqrt(area) / 5), 2)
            frame = box.grown(reach, reach).clipped(mask.shape).slices
            piece = labels[frame] == label
            rim = (ndimage.distance_transform_edt(~piece) <= reach) & ~piece
            known = rim & field[frame]
            if not known.any():
                continue
            contrast = picture[frame][piece].mean() - np.percentile(picture[frame][known], 70)
            enclosed = known.sum() / rim.sum()
            plausible = np.exp(-(np.log(area / usual_area) ** 2) / 12)
            score = float(contrast * _roundness(piece) * enclosed**3 * plausible)
            if score > 0:
                blobs.append((box, score))
    return blobs


def best_boxes(
    blobs: list[Blob], working: tuple[int, ...], source: tuple[int, ...], count: int
) -> list[Blob]:
    """The best blobs at different places, as loose boxes in source pixels."""
    kept: list[Blob] = []
    for box, score in sorted(blobs, key=lambda blob: -blob[1]):
        box = box.grown(0.15 * box.width, 0.15 * box.height)
        if not any(box.contains(*other.centre) or other.contains(*box.centre) for other, _ in kept):
            kept.append((box, score))
        if len(kept) == count:
            break
    scale = np.tile([source[1] / working[1], source[0] / working[0]], 2)
    return [
        (Box(*np.rint(np.array(box) * scale).astype(int).tolist()).clipped(source), score)
        for box, score in kept
    ]


def _roundness(piece: NDArray[np.bool_]) -> float:
    """1 for a disc, less for a long or ragged piece."""
    moments = cv2.moments(piece.astype(np.uint8))
    return min(moments["m00"] ** 2 / (2 * np.pi * (moments["mu20"] + moments["mu02"])), 1) ** 2
