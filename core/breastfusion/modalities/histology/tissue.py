"""Stained tissue, apart from glass, in fields of about the size that the model learned from."""

from collections.abc import Sequence
from itertools import pairwise, product
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray
from scipy import ndimage
from skimage.morphology import remove_small_holes, remove_small_objects
from skimage.util import img_as_float32

from breastfusion.imaging.region import Box, Origin, Region
from breastfusion.modalities.histology.stains import glass_colour, optical_density
from breastfusion.preprocessing.morphology import disc, enlarged, reduced

_WORKING_SIDE = 1024
_LEAST_DENSITY = 0.08
_LEAST_GRAIN = 0.008

_LEAST_TISSUE = 0.1
_SPECK = 0.005

_SMALLEST_FIELD = 200
# JPEG's blocks end in a step too, so a seam has to beat the largest within two blocks.
_NEAR = 17
_SEAM = 1.6
# A seam's step, as a share of the difference between places that far to either side.
_UNRELATED = 0.45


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


def fields_of(rgb: NDArray[Any]) -> list[Box]:
    """The pictures of a montage, which meet in straight seams. Any other image is one field."""
    rows, columns = pairwise(_seams(rgb[..., 1].T)), pairwise(_seams(rgb[..., 1]))
    parts = [Box(x0, y0, x1, y1) for (y0, y1), (x0, x1) in product(rows, columns)]
    if len(parts) == 1:
        return parts
    return [own.moved(part.x0, part.y0) for part in parts for own in fields_of(rgb[part.slices])]


def _seams(grey: NDArray[Any]) -> list[int]:
    """The columns at which fields start and end. A gutter between two goes with the second."""
    if grey.shape[1] < 2 * _SMALLEST_FIELD:
        return [0, grey.shape[1]]
    rows = img_as_float32(grey[:: max(len(grey) // 512, 1)])
    steps = np.abs(np.diff(rows, axis=1)).mean(axis=0)
    # Resizing spreads a seam over its neighbours.
    offsets = np.arange(-_NEAR, _NEAR + 1)
    before, after = (ndimage.maximum_filter(steps, footprint=s * offsets > 2) for s in (-1, 1))
    # At a gutter, one side holds the gutter's other edge.
    seams = np.flatnonzero(steps > _SEAM * np.minimum(before, after) + 0.01) + 1
    edges = [0]
    for seam in seams.tolist():
        if min(seam - edges[-1], grey.shape[1] - seam) < _SMALLEST_FIELD:
            continue
        # A scanner's own stitches show too, but the tissue goes on across them.
        apart = np.abs(rows[:, seam - 1 - _NEAR] - rows[:, seam + _NEAR]).mean()
        if steps[seam - 1] > _UNRELATED * apart:
            edges.append(seam)
    return [*edges, grey.shape[1]]


def tile(
    tissue: NDArray[np.bool_], area: Box, origin: Origin, side: int, fields: Sequence[Box] = ()
) -> list[Region]:
    """The tiles of `area` that hold tissue, each within one of its `fields`. `tissue` covers just
    `area`, and the fields count from its corner."""
    fields = fields or [Box.whole(tissue.shape)]
    boxes = [box for field in fields for box in field.divided(side, side)]
    shares = [tissue[box.slices].mean() for box in boxes]
    # Sparse tissue, such as fat, still gets its fullest tile.
    least = max(min(_LEAST_TISSUE, max(shares)), _SPECK)
    return [
        Region(box.moved(area.x0, area.y0), tissue[box.slices], origin)
        for box, share in zip(boxes, shares, strict=True)
        if share >= least
    ]
