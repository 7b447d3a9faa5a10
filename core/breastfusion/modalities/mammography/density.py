"""Fibroglandular tissue in a mammogram, and its share of the breast's area."""

from dataclasses import dataclass

import cv2
import numpy as np
from numpy.typing import NDArray

from breastfusion.modalities.mammography.breast import Breast
from breastfusion.preprocessing.morphology import enlarged, reduced

_WORKING_SIDE = 512
# Shares of the breast's depth.
_SKIN, _RIM = 0.05, 0.15
# A fixed step, since a level fitted to each histogram would halve fatty and dense breasts alike.
_ABOVE_FAT = 0.15


@dataclass(frozen=True, eq=False)
class Density:
    dense: NDArray[np.bool_]
    # Of the breast's projected area, 0 to 100. Not a volume, and not a BI-RADS category.
    percent: float


def find_dense_tissue(grey: NDArray[np.float32], breast: Breast) -> Density:
    """Tissue that is clearly brighter than this breast's own fat."""
    small = cv2.GaussianBlur(reduced(grey, _WORKING_SIDE), (0, 0), 1)
    inside = reduced(breast.mask, _WORKING_SIDE) > 0.5
    if not inside.any():
        return Density(np.zeros(grey.shape, bool), 0.0)
    body = reduced(breast.mask | breast.pectoral, _WORKING_SIDE) > 0.5
    depth = _depth_under_skin(body, breast.chest_on_left)
    # Near the skin the breast is thin, and darker than its fat is elsewhere.
    core = inside & (depth >= _RIM * depth[inside].max())
    darkest, brightest = np.percentile(small[core], [10, 99])
    fat = np.maximum(_fat_by_depth(small, inside, depth / depth[inside].max()), darkest)
    # Digital processing brightens the skin itself.
    glandular = (small > fat + _ABOVE_FAT * brightest) & (depth > _SKIN * depth[inside].max())
    dense = enlarged(glandular, grey.shape) & breast.mask
    return Density(dense, float(100 * np.count_nonzero(dense) / np.count_nonzero(breast.mask)))


def _fat_by_depth(small: NDArray, inside: NDArray[np.bool_], depth: NDArray) -> NDArray:
    """The grey of fat, which rises with depth as the breast thickens."""
    bands, values = np.minimum(depth[inside] * 10, 9).astype(int), small[inside]
    present = np.unique(bands)
    levels = [np.percentile(values[bands == band], 5) for band in present]
    return np.interp(depth, (present + 0.5) / 10, np.maximum.accumulate(levels))


def _depth_under_skin(body: NDArray[np.bool_], chest_on_left: bool) -> NDArray[np.float32]:
    """Padding behind the chest wall is filled first, or its edge would pass for skin."""
    inwards = np.s_[:, :: -1 if chest_on_left else 1]
    filled = np.maximum.accumulate(body[inwards], axis=1)[inwards]
    if filled.all():
        return np.ones(body.shape, np.float32)
    return np.asarray(cv2.distanceTransform(filled.astype(np.uint8), cv2.DIST_L2, 5), np.float32)
