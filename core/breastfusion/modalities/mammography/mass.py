"""Masses in a mammogram: the outline within a box, and candidates where there is no box."""

from dataclasses import replace

import cv2
import numpy as np
from numpy.typing import NDArray
from skimage.filters import threshold_multiotsu

from breastfusion.imaging.region import Box, Region
from breastfusion.modalities.blobs import best_boxes, find_blobs, trace_blob
from breastfusion.modalities.mammography.breast import Breast
from breastfusion.preprocessing.morphology import reduced

_WORKING_SIDE = 384
_CLASSES = 5
_MOST_CANDIDATES = 3


def outline_mass(grey: NDArray[np.float32], box: Box) -> Region:
    """One smooth piece within `box`, which may be tight or loose."""
    return trace_blob(grey, box, dark=False, usual_radius=0.7)


def mass_candidates(grey: NDArray[np.float32], breast: Breast) -> list[Region]:
    """Up to three round, bright patches, best first. Confidence is a rank, not a probability."""
    small = reduced(grey, _WORKING_SIDE)
    inside = reduced(breast.mask, _WORKING_SIDE) > 0.5
    if inside.sum() < 256:
        return []
    size = float(np.sqrt(inside.sum()))
    smooth = np.asarray(cv2.GaussianBlur(small, (0, 0), size / 130), np.float32)
    # The breast thickens towards the chest wall, so brightness counts against its surroundings.
    cover = inside.astype(np.float32)
    around = _blurred(smooth * cover, size / 4) / (_blurred(cover, size / 4) + 1e-6)
    excess = smooth - around

    masks = []
    for picture in (smooth, excess):
        values = picture[inside]
        values = values[values >= np.median(values)]
        counts, edges = np.histogram(values, 48)
        if np.ptp(values) < 0.01 or np.count_nonzero(counts) < _CLASSES:
            continue
        levels = threshold_multiotsu(classes=_CLASSES, hist=(counts, edges[1:]))
        masks += [inside & (picture > level) for level in levels]
    contrast = float(smooth[inside].std()) + 1e-6
    blobs = find_blobs(
        smooth / contrast,
        masks,
        inside,
        areas=(size**2 / 600, size**2 / 3),
        usual_area=size**2 / 30,
    )
    return [
        replace(outline_mass(grey, box), confidence=score / (score + 0.5))
        for box, score in best_boxes(blobs, small.shape, grey.shape, _MOST_CANDIDATES)
    ]


def _blurred(picture: NDArray, width: float) -> NDArray:
    side = int(width) | 1
    return cv2.blur(cv2.blur(picture, (side, side)), (side, side))
