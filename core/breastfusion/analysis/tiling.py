"""Where on a slide the tiles lie, and reading one."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage

from breastfusion.errors import InputError, RegionTooSmallError
from breastfusion.features.model_input import SIDE
from breastfusion.imaging.region import Box, Mask
from breastfusion.imaging.scan import Modality, Scan
from breastfusion.imaging.slides.reading import with_picture
from breastfusion.modalities.locating import checked
from breastfusion.modalities.profile import InspectedTile, profile_of
from breastfusion.preprocessing.geometry import resized
from breastfusion.preprocessing.transform import Scaling

MODALITY, RULES = next((m, rules) for m in Modality if (rules := profile_of(m).slides))

# In microns a pixel. Tiles are read at about twice the detail that a network is given, which the
# second level of most pyramids has.
_READ_AT, _COARSEST = 1.05, 2.6
# In microns across: the least that can be marked, and a speck that is no fragment.
_SMALLEST_MARK, _DEBRIS = 100, 50
# Shares of a tile that are stained at low power.
_LEAST_STAINED, _WELL_FILLED = 0.02, 0.3


class Tile(NamedTuple):
    box: Box
    inspected: InspectedTile


class Tiling:
    """A slide at one scale. All outside the `outline`, over its low-power view, counts as glass."""

    def __init__(
        self, scan: Scan, *, microns: float | None = None, outline: NDArray[np.bool_] | None = None
    ) -> None:
        assert scan.slide is not None
        self.scan, self.slide, self.outline = scan, scan.slide, outline
        self.to_overview, spacing = Scaling.to_overview(scan), scan.spacing_at()
        self.microns = microns or (round(1000 * spacing.column_mm, 6) if spacing else RULES.microns)
        self._marked: list[Box] = []

    def keep_to(self, boxes: Sequence[Box], mask: Mask | None) -> None:
        """What the reader has marked. The mask covers the low-power view."""
        self._marked = [checked(box, self.slide.shape) for box in boxes]
        if mask is not None:
            self.outline = mask.pixels.copy()
            for box in self._marked:
                self.outline[self.to_overview.box(box).slices] = True
            if self.outline.any():
                self._marked = [self.to_overview.inverse.box(Box.around(self.outline))]
        for box in self._marked:
            if (across := min(box.width, box.height) * self.microns) < _SMALLEST_MARK:
                raise RegionTooSmallError(
                    f"The marked area is {across:.0f} µm across, too small to assess. Mark at "
                    f"least {_SMALLEST_MARK} µm, or {_SMALLEST_MARK / self.microns:.0f} pixels, "
                    "each way."
                )

    def boxes(self, tile: tuple[int, int]) -> list[Box]:
        """Those that may hold tissue. `tile` is in the pixels that the model learned from."""
        if self.microns > _COARSEST:
            raise InputError(
                f"A pixel of this slide measures {self.microns:.3g} µm, which is too coarse to "
                "show nuclei. Use a scan at 5× or more, or correct the pixel size: 0.25 µm is "
                "0.00025 mm."
            )
        width, height = (side * RULES.microns / self.microns for side in tile)
        grid = [box for area in self._marked or self._fields for box in area.divided(width, height)]
        stained = self.slide.memo.get("stained", lambda: RULES.stained(self.slide.overview))
        stained = stained & (True if self.outline is None else self.outline)
        fragments = self._take_fragments(stained, grid, width, height)
        kept = (box for box in grid if self._share(stained, box) >= _LEAST_STAINED)
        return list(dict.fromkeys((*kept, *fragments)))

    def read(self, box: Box) -> Tile:
        scale = min(max(self.microns / _READ_AT, SIDE / min(box.width, box.height)), 1)
        picture = self.slide.read(box, scale)
        if self.outline is not None:
            inside = resized(self.outline[self.to_overview.box(box).slices], picture.shape) > 0.5
            picture = np.where(inside[..., None], picture, np.rint(255 * self._glass).astype("u1"))
        return Tile(box, RULES.inspect(picture, self._glass, self.microns / scale))

    def scan_of(self, tile: Tile) -> Scan:
        return replace(with_picture(self.scan, tile.inspected.picture), spacings=())

    @cached_property
    def _glass(self) -> NDArray[np.float32]:
        return self.slide.memo.get("glass", lambda: RULES.glass(self.slide.overview))

    @property
    def _fields(self) -> list[Box]:
        """A picture may be a montage, whose tiles should not straddle its seams."""
        slide = self.slide
        if slide.path:
            return [slide.whole]
        return slide.memo.get("fields", lambda: RULES.fields(slide.read(slide.whole)))

    def _take_fragments(
        self, stained: NDArray[np.bool_], grid: Sequence[Box], width: float, height: float
    ) -> list[Box]:
        """A box of its own for each loose piece that the grid would cut into slivers, which is
        then taken out of `stained`."""
        gridded, covered = np.zeros_like(stained), np.zeros_like(stained)
        for box in grid:
            gridded[self.to_overview.box(box).slices] = True
            if self._share(stained, box) >= _WELL_FILLED:
                covered[self.to_overview.box(box).slices] = True
        pieces = ndimage.label(ndimage.binary_dilation(stained & gridded), np.ones((3, 3)))[0]
        speck = (_DEBRIS / self.microns * self.to_overview.factors[0]) ** 2
        boxes = []
        for number, (rows, columns) in enumerate(ndimage.find_objects(pieces), start=1):
            own = (pieces[rows, columns] == number) & stained[rows, columns]
            if own.sum() < speck or covered[rows, columns][own].any():
                continue
            box = self.to_overview.inverse.box(Box.around(own).moved(columns.start, rows.start))
            if box.width <= 1.4 * width and box.height <= 1.4 * height:
                stained[rows, columns] &= ~own
                missing = (
                    max(_SMALLEST_MARK / self.microns - s, 0) for s in (box.width, box.height)
                )
                boxes.append(box.grown(*(each / 2 for each in missing)).clipped(self.slide.shape))
        return boxes

    def _share(self, marked: NDArray[np.bool_], box: Box) -> float:
        return float(marked[self.to_overview.box(box).slices].mean())
