"""A finding's size: in millimetres where there is a scale, and in pixels otherwise."""

from dataclasses import dataclass

import cv2
import numpy as np
from scipy.spatial.distance import pdist, squareform

from breastfusion.imaging.region import Region
from breastfusion.imaging.scan import Spacing


@dataclass(frozen=True)
class Size:
    longest: float
    # At right angles to the longest diameter.
    across: float
    area: float
    unit: str

    def shown(self, value: float) -> str:
        """With the decimals that are worth showing."""
        return f"{value:,.1f}" if self.unit == "mm" else f"{value:,.0f}"

    @property
    def extent(self) -> str:
        return f"{self.shown(self.longest)} × {self.shown(self.across)} {self.unit}"

    @property
    def surface(self) -> str:
        return f"{self.shown(self.area)} {self.unit}²"


def size_of(region: Region, spacing: Spacing | None) -> Size:
    scale = np.array([spacing.column_mm, spacing.row_mm] if spacing else [1.0, 1.0])
    # Pixels' corners, so that a region of n pixels in a row is n long.
    corners = cv2.dilate(np.pad(region.inside, (0, 1)).astype(np.uint8), np.ones((2, 2)))
    hull = cv2.convexHull(cv2.findNonZero(corners)).reshape(-1, 2) * scale
    distances = squareform(pdist(hull))
    one, other = np.unravel_index(distances.argmax(), distances.shape)
    along = (hull[one] - hull[other]) / distances.max()
    return Size(
        float(distances.max()),
        float(np.ptp(hull @ [-along[1], along[0]])),
        float(region.inside.sum() * scale.prod()),
        "mm" if spacing else "px",
    )
