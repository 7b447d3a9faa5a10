"""Made-up slides: pictures of tissue laid on glass, in a pyramid of any size."""

from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import cv2
import imagecodecs
import numpy as np
import tifffile

from breastfusion.imaging.region import Box
from breastfusion.imaging.slides.slide import Rgb

GLASS = 243
_TILE, _COARSEST_SIDE = 512, 2048

# By the (x, y) of their top left corners.
Pieces = Mapping[tuple[int, int], Rgb]


def write_slide(
    path: Path, size: tuple[int, int], pieces: Pieces, *, microns: float | None = 0.42
) -> Path:
    """A tiled TIFF of that width and height, each of whose levels has a quarter of the last's."""
    with tifffile.TiffWriter(path, bigtiff=True) as tiff:
        for factor in (
            4**n for n in range(10) if n < 2 or max(size) > _COARSEST_SIDE * 4 ** (n - 1)
        ):
            shape = size[1] // factor, size[0] // factor, 3
            scale: dict[str, Any] = {}
            if microns:
                scale = {
                    "resolution": (1e4 / microns / factor,) * 2,
                    "resolutionunit": "CENTIMETER",
                }
            tiff.write(
                _tiles(shape, pieces, factor),
                shape=shape,
                dtype=np.uint8,
                tile=(_TILE, _TILE),
                compression="jpeg",
                photometric="ycbcr",
                subsampling=(2, 2),
                subfiletype=int(factor > 1),
                metadata=None,
                **scale,
            )
    return path


def _tiles(shape: tuple[int, ...], pieces: Pieces, factor: int) -> Iterator[bytes]:
    def encoded(tile: Rgb) -> bytes:
        return bytes(imagecodecs.jpeg8_encode(tile, 90, subsampling="420"))

    placed = {}
    for (x, y), piece in pieces.items():
        box = Box(
            x // factor, y // factor, (x + piece.shape[1]) // factor, (y + len(piece)) // factor
        )
        placed[box] = piece
    boxes, glass = np.array([*placed]).reshape(-1, 4), np.full((_TILE, _TILE, 3), GLASS, np.uint8)
    small: dict[int, Any] = {
        id(piece): cv2.resize(piece, (box.width + 1, box.height + 1), interpolation=cv2.INTER_AREA)
        for box, piece in placed.items()
        if factor > 1
    }
    empty = encoded(glass)
    for y in range(0, shape[0], _TILE):
        for x in range(0, shape[1], _TILE):
            met = boxes[((boxes[:, :2] < (x + _TILE, y + _TILE)) & (boxes[:, 2:] > (x, y))).all(1)]
            tile = glass.copy() if len(met) else glass
            for box in (Box(*each) for each in met.tolist()):
                seen = box.moved(-x, -y).clipped(glass.shape)
                piece = small.get(id(placed[box]), placed[box])
                tile[seen.slices] = piece[seen.moved(x, y).relative_to(box).slices]
            yield encoded(tile) if len(met) else empty
