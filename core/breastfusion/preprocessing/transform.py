"""The way between two frames of one image's pixels."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from breastfusion.imaging.region import Box, Region
from breastfusion.imaging.scan import Scan, Spacing
from breastfusion.preprocessing.geometry import cut, resized


@dataclass(frozen=True)
class Transform:
    """Lays `source` on `target`: transposed first, and then flipped across and down. It loses
    nothing."""

    source: Box
    target: Box
    transposed: bool = False
    across: bool = False
    down: bool = False

    @classmethod
    def of(
        cls, area: Box, transposed: bool = False, across: bool = False, down: bool = False
    ) -> Self:
        """From that part of an image to an image of its own."""
        sides = (area.height, area.width) if transposed else (area.width, area.height)
        return cls(area, Box(0, 0, *sides), transposed, across, down)

    @property
    def inverse(self) -> "Transform":
        across, down = (self.down, self.across) if self.transposed else (self.across, self.down)
        return Transform(self.target, self.source, self.transposed, across, down)

    @property
    def turns(self) -> bool:
        return self.transposed or self.across or self.down

    def point(self, point: tuple[float, float]) -> tuple[float, float]:
        """(x, y), with 0 at the image's edge."""
        x, y, to = point[0] - self.source.x0, point[1] - self.source.y0, self.target
        x, y = (y, x) if self.transposed else (x, y)
        return to.x1 - x if self.across else to.x0 + x, to.y1 - y if self.down else to.y0 + y

    def box(self, box: Box) -> Box:
        (x0, y0), (x1, y1) = self.point(box[:2]), self.point(box[2:])
        return Box(*map(int, (min(x0, x1), min(y0, y1), max(x0, x1), max(y0, y1))))

    def turned(self, patch: NDArray[Any]) -> NDArray[Any]:
        """What covers any box. It shares the patch's memory."""
        patch = patch.swapaxes(0, 1) if self.transposed else patch
        return patch[:: -1 if self.down else 1, :: -1 if self.across else 1]

    def pixels(self, picture: NDArray[Any]) -> NDArray[Any]:
        """The target's, from a whole image."""
        return self.turned(picture[self.source.slices])

    def region(self, region: Region) -> Region:
        """Its part within the source. Of one that lies outside, an empty pixel is left."""
        own, source = region.box, self.source
        x0, y0 = np.clip(own[:2], source[:2], np.subtract(source[2:], 1)).tolist()
        box = Box(x0, y0, *np.clip(own[2:], (x0 + 1, y0 + 1), source[2:]).tolist())
        inside = (
            cut(region.inside, box.relative_to(own)) if own.overlap(box) else np.zeros((1, 1), bool)
        )
        return replace(region, box=self.box(box), inside=self.turned(inside).copy())

    def spacings(self, spacings: Iterable[Spacing]) -> tuple[Spacing, ...]:
        moved = (replace(each, area=each.area and self.box(each.area)) for each in spacings)
        if self.transposed:
            return tuple(replace(s, row_mm=s.column_mm, column_mm=s.row_mm) for s in moved)
        return tuple(moved)

    def scan(self, scan: Scan) -> Scan:
        """It shares the pixels' memory."""
        return replace(
            scan,
            pixels=self.pixels(scan.pixels),
            values=self.pixels(scan.values),
            valid=None if scan.valid is None else self.pixels(scan.valid),
            spacings=self.spacings(scan.spacings),
        )


@dataclass(frozen=True)
class Scaling(Transform):
    """Stretches `source` over `target`, as from a slide's pixels to its low-power view."""

    @classmethod
    def to_overview(cls, scan: Scan) -> Self:
        return cls(Box.whole(scan.full_shape), Box.whole(scan.shape))

    @property
    def inverse(self) -> "Scaling":
        return Scaling(self.target, self.source)

    @property
    def factors(self) -> tuple[float, float]:
        """Across and down."""
        return self.target.width / self.source.width, self.target.height / self.source.height

    def point(self, point: tuple[float, float]) -> tuple[float, float]:
        (across, down), source, target = self.factors, self.source, self.target
        return target.x0 + across * (point[0] - source.x0), target.y0 + down * (
            point[1] - source.y0
        )

    def box(self, box: Box) -> Box:
        """It keeps at least a pixel each way."""
        x0, y0, x1, y1 = map(round, (*self.point(box[:2]), *self.point(box[2:])))
        x0, y0 = min(x0, self.target.x1 - 1), min(y0, self.target.y1 - 1)
        return Box(x0, y0, max(x1, x0 + 1), max(y1, y0 + 1))

    def region(self, region: Region) -> Region:
        box = self.box(region.box)
        cover = resized(region.inside, (box.height, box.width))
        return replace(region, box=box, inside=cover >= cover.max() / 2)

    def spacings(self, spacings: Iterable[Spacing]) -> tuple[Spacing, ...]:
        across, down = self.factors
        return tuple(
            replace(each, row_mm=each.row_mm / down, column_mm=each.column_mm / across)
            for each in spacings
        )

    def scan(self, scan: Scan) -> Scan:
        """Of a slide's: its low-power view, as an image of its own."""
        return replace(scan, slide=None, spacings=self.spacings(scan.spacings))
