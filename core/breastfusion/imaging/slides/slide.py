"""A pyramid of pictures, any part of which can be read at any size in bounded memory."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray

from breastfusion.imaging.region import Box
from breastfusion.once import Memo

Rgb = NDArray[np.uint8]

OVERVIEW_SIDE = 2048
_PIXELS_AT_ONCE = 4_000_000


class Level(NamedTuple):
    width: int
    height: int
    # Gives a box of the level's own pixels. What was not scanned is white.
    read: Callable[[Box], Rgb]

    @classmethod
    def of(cls, picture: Rgb) -> "Level":
        return cls(picture.shape[1], picture.shape[0], lambda box: picture[box.slices])


class Slide:
    """Boxes are in the pixels of its first level, which is the finest."""

    def __init__(self, levels: Sequence[Level], path: Path | None = None) -> None:
        # Where it is read from. None for a large picture, which is held in memory.
        self.path, self._levels = path, list(levels)
        self.shape = levels[0].height, levels[0].width
        self.whole = Box.whole(self.shape)
        self.overview = self.read(self.whole, min(OVERVIEW_SIDE / max(self.shape), 1))
        self._levels.append(Level.of(self.overview))
        # What has been worked out from it.
        self.memo = Memo(size=8)

    def read(self, box: Box, scale: float = 1) -> Rgb:
        """With `scale` pixels for each of its own, from the coarsest level that has as many."""
        fine_enough = (each for each in self._levels if each.width + 2 >= scale * self.shape[1])
        level = min(fine_enough, key=lambda each: each.width, default=self._levels[0])
        size = max(round(scale * box.width), 1), max(round(scale * box.height), 1)
        shares = np.divide(box, (*self.shape[::-1], *self.shape[::-1]))
        return _resampled(level, shares * (level.width, level.height, *level[:2]), size)


def _resampled(level: Level, edges: NDArray[np.float64], size: tuple[int, int]) -> Rgb:
    if np.prod(edges[2:] - edges[:2]) > _PIXELS_AT_ONCE and max(size) > 1:
        axis = int(size[1] > size[0])
        half, first, second = size[axis] // 2, edges.copy(), edges.copy()
        middle = edges[axis] + (edges[axis + 2] - edges[axis]) * half / size[axis]
        first[axis + 2] = second[axis] = middle
        sizes = [(size[0], n) if axis else (n, size[1]) for n in (half, size[axis] - half)]
        halves = _resampled(level, first, sizes[0]), _resampled(level, second, sizes[1])
        return np.concatenate(halves, axis=1 - axis)
    x0, y0, x1, y1 = map(round, edges.tolist())
    x0, y0 = min(x0, level.width - 1), min(y0, level.height - 1)
    picture = level.read(Box(x0, y0, max(x1, x0 + 1), max(y1, y0 + 1)))
    return np.asarray(cv2.resize(picture, size, interpolation=cv2.INTER_AREA), np.uint8)
