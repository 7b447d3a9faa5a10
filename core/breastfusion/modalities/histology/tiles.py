"""Dividing tissue into fields of about the size that the histology model learned from."""

from itertools import pairwise, product

import numpy as np
from numpy.typing import NDArray

from breastfusion.imaging.region import Box, Origin, Region

TILE_SIDE = 560
_LEAST_TISSUE = 0.1
_SPECK = 0.005


def tile(tissue: NDArray[np.bool_], area: Box, origin: Origin) -> list[Region]:
    """The tiles of `area` that hold tissue. `tissue` covers just `area`."""
    rows, columns = (
        pairwise(np.linspace(0, length, max(1, round(length / TILE_SIDE)) + 1).astype(int).tolist())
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
