"""Palette and YBR pixels to RGB."""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from pydicom import Dataset
from pydicom.pixels import apply_color_lut, convert_color_space

from breastfusion.imaging.raster import Raster


def colour_raster(dataset: Dataset, stored: NDArray[Any], space: str) -> Raster:
    if stored.ndim == 2:
        return Raster(_through_palette(dataset, stored))
    if space.startswith("YBR_PARTIAL"):
        luma = (stored[..., :1] - 16.0) * 255 / 219
        chroma = (stored[..., 1:] - 128.0) * 255 / 224 + 128
        stored = np.rint(np.dstack([luma, chroma])).clip(0, 255).astype(np.uint8)
    if space.startswith("YBR"):
        stored = convert_color_space(stored, "YBR_FULL", "RGB")
    return Raster(stored, white=2**32 - 1 if stored.dtype == np.uint32 else None)


def _through_palette(dataset: Dataset, stored: NDArray[Any]) -> NDArray[Any]:
    # Wide, since pydicom subtracts the first mapped value in the array's own type.
    rgb = apply_color_lut(stored.astype(np.int32), dataset)[..., :3]
    # pydicom reads a plain table as little endian, whatever the file is.
    swapped = "RedPaletteColorLookupTableData" in dataset and not dataset.original_encoding[1]
    return rgb.byteswap() if swapped else rgb
