"""Flipping an image for display. The analysis keeps to the pixels as stored, so that a view gets
the same score and the same mask however it is hung."""

from dataclasses import dataclass, replace

from breastfusion.analysis.editing import Edit
from breastfusion.imaging.region import Box
from breastfusion.imaging.scan import Scan
from breastfusion.modalities.mammography.breast import find_breast
from breastfusion.preprocessing.morphology import reduced
from breastfusion.records.result import Finding


@dataclass(frozen=True)
class Flip:
    """Its own inverse: it takes stored pixels to shown ones, and back."""

    shape: tuple[int, int]
    across: bool = False
    down: bool = False

    @property
    def _slices(self) -> tuple[slice, slice]:
        rows, columns = (slice(None, None, -1 if on else 1) for on in (self.down, self.across))
        return rows, columns

    def box(self, box: Box) -> Box:
        (height, width), (x0, y0, x1, y1) = self.shape, box
        if self.across:
            x0, x1 = width - x1, width - x0
        if self.down:
            y0, y1 = height - y1, height - y0
        return Box(x0, y0, x1, y1)

    def scan(self, scan: Scan) -> Scan:
        """It shares the pixels' memory."""
        return replace(
            scan,
            pixels=scan.pixels[self._slices],
            values=scan.values[self._slices],
            valid=None if scan.valid is None else scan.valid[self._slices],
            spacings=tuple(replace(s, area=s.area and self.box(s.area)) for s in scan.spacings),
        )

    def finding(self, finding: Finding) -> Finding:
        region, heat = finding.region, finding.heat_map
        return replace(
            finding,
            region=replace(region, box=self.box(region.box), inside=region.inside[self._slices]),
            heat_map=replace(heat, frame=self.box(heat.frame), values=heat.values[self._slices]),
        )

    def edit(self, edit: Edit) -> Edit:
        height, width = self.shape
        points = tuple(
            (width - x if self.across else x, height - y if self.down else y)
            for x, y in edit.points
        )
        return replace(edit, points=points)


def chest_on_left(scan: Scan) -> bool | None:
    """None where no skin line shows, as in a crop."""
    breast = find_breast(reduced(scan.grey, 384))
    body = breast.mask | breast.pectoral
    return breast.chest_on_left if body.any() and not body.all() else None
