"""Places in an image, in source pixels."""

from collections.abc import Iterable
from dataclasses import dataclass
from enum import StrEnum
from itertools import pairwise, product
from typing import NamedTuple, Self

import cv2
import numpy as np
from numpy.typing import NDArray


class Box(NamedTuple):
    """Columns `x0` up to, but without, `x1`; rows likewise."""

    x0: int
    y0: int
    x1: int
    y1: int

    @classmethod
    def whole(cls, shape: tuple[int, ...]) -> Self:
        return cls(0, 0, shape[1], shape[0])

    @classmethod
    def around(cls, mask: NDArray[np.bool_]) -> Self:
        """The tightest box around a mask that is not empty."""
        rows, columns = np.flatnonzero(mask.any(axis=1)), np.flatnonzero(mask.any(axis=0))
        return cls(int(columns[0]), int(rows[0]), int(columns[-1]) + 1, int(rows[-1]) + 1)

    @property
    def width(self) -> int:
        return self.x1 - self.x0

    @property
    def height(self) -> int:
        return self.y1 - self.y0

    @property
    def centre(self) -> tuple[float, float]:
        """(x, y)"""
        return (self.x0 + self.x1) / 2, (self.y0 + self.y1) / 2

    @property
    def slices(self) -> tuple[slice, slice]:
        return slice(self.y0, self.y1), slice(self.x0, self.x1)

    def contains(self, x: float, y: float) -> bool:
        return self.x0 <= x < self.x1 and self.y0 <= y < self.y1

    def holds(self, other: "Box") -> bool:
        across = self.x0 <= other.x0 and other.x1 <= self.x1
        return across and self.y0 <= other.y0 and other.y1 <= self.y1

    def same_place(self, other: "Box") -> bool:
        return self.contains(*other.centre) or other.contains(*self.centre)

    def overlap(self, other: "Box") -> float:
        """Intersection over union."""
        across = max(min(self.x1, other.x1) - max(self.x0, other.x0), 0)
        shared = across * max(min(self.y1, other.y1) - max(self.y0, other.y0), 0)
        return shared / max(self.width * self.height + other.width * other.height - shared, 1)

    def grown(self, x: float, y: float) -> "Box":
        """With `x` more columns and `y` more rows on each side."""
        return Box(self.x0 - round(x), self.y0 - round(y), self.x1 + round(x), self.y1 + round(y))

    def divided(self, width: float, height: float) -> list["Box"]:
        """Evenly, into parts of about that size, row by row."""

        def cuts(start: int, end: int, side: float) -> Iterable[tuple[int, int]]:
            count = max(1, round((end - start) / side))
            return pairwise(np.linspace(start, end, count + 1).astype(int).tolist())

        rows, columns = cuts(self.y0, self.y1, height), cuts(self.x0, self.x1, width)
        return [Box(x0, y0, x1, y1) for (y0, y1), (x0, x1) in product(rows, columns)]

    def moved(self, x: int, y: int) -> "Box":
        return Box(self.x0 + x, self.y0 + y, self.x1 + x, self.y1 + y)

    def mirrored(self, width: int) -> "Box":
        """In the mirror image of a picture of that width."""
        return Box(width - self.x1, self.y0, width - self.x0, self.y1)

    def relative_to(self, frame: "Box") -> "Box":
        return self.moved(-frame.x0, -frame.y0)

    def clipped(self, shape: tuple[int, ...]) -> "Box":
        return Box(max(self.x0, 0), max(self.y0, 0), min(self.x1, shape[1]), min(self.y1, shape[0]))


class Origin(StrEnum):
    """Who placed a region."""

    MASK = "mask"
    BOX = "box"
    AUTOMATIC = "automatic"


@dataclass(frozen=True, eq=False)
class Region:
    """One outlined finding. `inside` covers only `box`, so a region on a mammogram stays small."""

    box: Box
    inside: NDArray[np.bool_]
    origin: Origin = Origin.AUTOMATIC
    # How sure a segmenter is that there is a lesion here, 0 to 1. Not a malignancy score.
    confidence: float | None = None
    # The segmenter saw no clear lesion, and this is only its best candidate.
    tentative: bool = False

    @classmethod
    def from_mask(cls, mask: NDArray[np.bool_], origin: Origin = Origin.AUTOMATIC) -> Self:
        box = Box.around(mask)
        return cls(box, mask[box.slices].copy(), origin)

    @classmethod
    def filling(cls, box: Box) -> Self:
        """The ellipse in a box."""
        inside = cv2.getStructuringElement(cv2.MORPH_ELLIPSE, (box.width, box.height)) > 0
        return cls(box, inside, Origin.BOX)

    def within(self, frame: Box) -> NDArray[np.bool_]:
        """The region as a mask that covers `frame`, which has to hold all of it."""
        mask = np.zeros((frame.height, frame.width), bool)
        mask[self.box.relative_to(frame).slices] = self.inside
        return mask


@dataclass(frozen=True, eq=False)
class Mask:
    """A user's outlines for one image, at that image's size."""

    pixels: NDArray[np.bool_]
    # One for each lesion, largest first. Empty when nothing is marked.
    regions: tuple[Region, ...]
    warnings: tuple[str, ...] = ()


def painted(regions: Iterable[Region], shape: tuple[int, ...]) -> NDArray[np.bool_]:
    """All the regions in one mask of an image's size."""
    mask = np.zeros(shape[:2], bool)
    for region in regions:
        mask[region.box.slices] |= region.inside
    return mask


def dice(found: NDArray[np.bool_], truth: NDArray[np.bool_]) -> float:
    """Undefined, and so NaN, where there is nothing to find."""
    if not truth.any():
        return float("nan")
    return float(2 * (found & truth).sum() / (found.sum() + truth.sum()))
