"""Stained tissue, apart from glass, in fields of about the size that the model learned from."""

from itertools import pairwise, product

import cv2
import numpy as np
from numpy.typing import NDArray
from skimage.morphology import remove_small_holes, remove_small_objects

from breastfusion.imaging.region import Box, Origin, Region
from breastfusion.modalities.histology.stains import glass_colour, optical_density
from breastfusion.preprocessing.morphology import disc, enlarged, reduced

_WORKING_SIDE = 1024
_LEAST_DENSITY = 0.08
_LEAST_GRAIN = 0.008

_LEAST_TISSUE = 0.1
_SPECK = 0.005


def find_tissue(rgb: NDArray[np.float32]) -> NDArray[np.bool_]:
    """Darker than this image's own glass, and with structure, which a tint or vignette lacks."""
    small = reduced(rgb, _WORKING_SIDE)
    # Both stains absorb green.
    density = np.ascontiguousarray(optical_density(small, glass_colour(small))[..., 1])
    fine, coarse = (cv2.GaussianBlur(density, (0, 0), sigma) for sigma in (1.5, 6))
    grain = cv2.blur(np.abs(fine - coarse), (25, 25))
    stained = (fine > _LEAST_DENSITY) & (grain > _LEAST_GRAIN)
    closed = cv2.morphologyEx(stained.astype(np.uint8), cv2.MORPH_CLOSE, disc(2)) > 0
    speck = min(150, closed.size // 50)
    tissue = remove_small_holes(remove_small_objects(closed, max_size=speck), max_size=speck)
    return enlarged(tissue, rgb.shape)


def tile(tissue: NDArray[np.bool_], area: Box, origin: Origin, side: int) -> list[Region]:
    """The tiles of `area` that hold tissue. `tissue` covers just `area`."""
    rows, columns = (
        pairwise(np.linspace(0, length, max(1, round(length / side)) + 1).astype(int).tolist())
        for length in tissue.shape
    )
    boxes = [Box(x0, y0, x1, y1) for (y0, y1), (x0, x1) in product(rows, columns)]
    shares = [tissue[box.slices].mean() for box in boxes]
    # Sparse tissue, such as fat, still gets its fullest tile.
    least = max(min(_LEAST_TISSUE, max(shares)), _SPECK)
    return [
        Region(box.moved(area.x0, area.y0), tissue[box.slices], origin)
        for box, share in zip(boxes, shares, strict=True)
        if share >= least
    ]
