"""The whole breast as one finding, and its periphery, dense and non-dense regions."""

import cv2
import numpy as np
from numpy.typing import NDArray

from breastfusion.imaging.region import Region
from breastfusion.modalities.locating import is_measurable
from breastfusion.modalities.mammography.breast import find_breast
from breastfusion.preprocessing.cleaning import Cleaned
from breastfusion.records.located import Located

Mask = NDArray[np.bool_]
PERIPHERY_MM = 2.0


def whole_breast(image: Cleaned) -> Located:
    breast = find_breast(image.picture)
    body = breast.mask | breast.pectoral
    regions = [Region.from_mask(body)] if body.any() else []
    return Located([each for each in regions if is_measurable(each.box)], "The whole breast")


def dense_and_not(grey: NDArray[np.float32], breast: Mask, pixel_mm: float) -> tuple[Mask, Mask]:
    """The halves above and below the median, without the periphery. The chest wall is on the
    left, and is no periphery."""
    framed = np.pad(breast, ((1, 1), (0, 1))).astype(np.uint8)
    depth = cv2.distanceTransform(framed, cv2.DIST_L2, 5)[1:-1, :-1] * pixel_mm
    inner = depth > PERIPHERY_MM
    if inner.sum() < breast.sum() / 10:
        inner = breast
    dense = inner & (grey > np.median(grey[inner]))
    return dense, inner & ~dense
