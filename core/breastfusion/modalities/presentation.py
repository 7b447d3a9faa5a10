"""From an image as it is stored to the image that is shown and analysed, and back.

The two differ for a mammogram that is stored turned or inverted, for a screenshot, for a
photograph down an eyepiece, and for a slide, which is drawn at low power. Every box, mask and heat
map outside the `Analyzer` is in the stored pixels.
Whatever analyses or draws one takes it through the image's `Presentation`.
"""

from dataclasses import dataclass, replace
from typing import TypeVar
from weakref import WeakKeyDictionary

import numpy as np
from numpy.typing import NDArray

from breastfusion.errors import InputError
from breastfusion.imaging.dicom.tags import MAMMOGRAM_MODALITIES
from breastfusion.imaging.raster import grey_if_colourless
from breastfusion.imaging.region import Box, Mask, Region
from breastfusion.imaging.scan import Correction, Scan
from breastfusion.learning.roi_source import RoiSource, roi_source_of
from breastfusion.modalities.histology.eyepiece import evenly_lit, find_field
from breastfusion.modalities.mammography.negative import negative_area, positive
from breastfusion.modalities.mammography.orientation import Turn, stands_upright, turn_of
from breastfusion.preprocessing.screenshot import find_screenshot
from breastfusion.preprocessing.transform import Scaling, Transform
from breastfusion.records.heat_map import HeatMap
from breastfusion.records.located import UnscoredFinding
from breastfusion.records.result import Finding, Result

Marked = TypeVar("Marked", bound=Finding | UnscoredFinding)

# An image that such a machine made, by DICOM's Modality, holds no viewer around it.
_SCANNERS = ("MG", "US", "SM", "CR", "DX", "RG")


@dataclass(frozen=True, eq=False)
class Presentation:
    # Its `corrections` say what was done. With none, it is the stored scan itself.
    scan: Scan
    # From the stored pixels to that scan's.
    transform: Transform

    def flipped(self, across: bool, down: bool) -> "Presentation":
        """For hanging it in another way."""
        if not (across or down):
            return self
        own, more = self.transform, Transform.of(self.transform.target, False, across, down)
        both = replace(own, across=own.across != across, down=own.down != down)
        return Presentation(more.scan(self.scan), both)

    def box(self, box: Box) -> Box:
        """Raises `InputError` for one that lies wholly in what was left out."""
        if self.scan.corrections and not box.overlap(area := self.transform.source):
            raise InputError(
                f"What is marked lies outside the image that was found in this file, at "
                f"{','.join(map(str, area))}. Mark a place within it, or crop the file."
            )
        return self.transform.box(box)

    def region(self, region: Region) -> Region:
        """As `box`."""
        self.box(region.box)
        return self.transform.region(region) if self.scan.corrections else region

    def mask(self, mask: Mask) -> Mask:
        regions = tuple(map(self.region, mask.regions))
        return replace(mask, pixels=self.transform.pixels(mask.pixels), regions=regions)

    def stored_region(self, region: Region) -> Region:
        return self.transform.inverse.region(region) if self.scan.corrections else region

    def stored_heat(self, heat_map: HeatMap) -> HeatMap:
        if self.transform.turns and heat_map.as_seen is None:
            heat_map = replace(heat_map, as_seen=heat_map.values)
        return heat_map.moved(self.transform.inverse)

    def roi_source(self, region: Region) -> RoiSource:
        return roi_source_of(self.transform.region(region), self.scan.shape)

    def finding(self, finding: Marked) -> Marked:
        """To draw it on `scan`."""
        if isinstance(finding, Finding):
            return finding.moved(self.transform)
        return replace(finding, region=self.transform.region(finding.region))

    def result(self, result: Result) -> Result:
        """To draw it. Its boxes and measurements are not for the reader."""
        findings = tuple(map(self.finding, result.findings))
        unscored = tuple(map(self.finding, result.unscored))
        return replace(result, scan=self.scan, findings=findings, unscored=unscored)


# None stands for the scan itself, which its own entry must not keep alive.
_known: WeakKeyDictionary[Scan, Presentation | None] = WeakKeyDictionary()


def presented(scan: Scan) -> Presentation:
    """It depends on the file alone, so a stored result and its edits always meet the same one."""
    if scan not in _known:
        _known[scan] = None if scan.corrections else _corrected(scan)
    return _known[scan] or Presentation(scan, Transform.of(Box.whole(scan.shape)))


def in_stored_frame(scan: Scan) -> NDArray[np.uint8]:
    """As displayed, to go with its masks: a negative is inverted, and no pixel moves."""
    presentation = presented(scan)
    if Correction.INVERTED not in presentation.scan.corrections:
        return scan.display
    display, area = scan.display.copy(), presentation.transform.source.slices
    display[area] = 255 - display[area]
    return display


def _corrected(stored: Scan) -> Presentation | None:
    if stored.slide:
        scaling = Scaling.to_overview(stored)
        return Presentation(scaling.scan(stored), scaling)
    tags, scan, area = stored.tags, stored, Box.whole(stored.shape)
    done: list[Correction] = []

    def cut_to(part: Box) -> None:
        nonlocal scan, area
        scan, area = Transform.of(part).scan(scan), part.moved(area.x0, area.y0)

    is_capture = tags.secondary_capture or tags.modality not in _SCANNERS
    if is_capture and (screenshot := find_screenshot(scan.pixels)):
        cut_to(screenshot.area)
        scan = replace(scan, pixels=grey_if_colourless(scan.pixels))
        done += [Correction.SCREENSHOT, *[Correction.SEVERAL] * screenshot.several]

    may_be_film = tags.modality in MAMMOGRAM_MODALITIES and not tags.for_processing
    if may_be_film and (film := negative_area(scan.pixels)):
        cut_to(film)
        scan = positive(scan)
        done.append(Correction.INVERTED)
    elif is_capture and (field := find_field(scan.pixels)):
        box = field.box(scan.shape)
        cut_to(box)
        pixels, inside = evenly_lit(scan.pixels, field.distances(box))
        scan = replace(scan, pixels=pixels, valid=inside)
        done.append(Correction.EYEPIECE)

    turn = turn_of(tags)
    # Converters write the axes of an axial slice for any picture.
    if turn.transposed and stands_upright(scan.grey):
        turn = Turn()
        done.append(Correction.NOT_TURNED)
    done += [Correction.TURNED] * any(turn)
    if not done:
        return None
    scan = Transform.of(Box.whole(scan.shape), *turn).scan(scan)
    scan = replace(scan, pixels=np.ascontiguousarray(scan.pixels), corrections=tuple(done))
    return Presentation(scan, Transform.of(area, *turn))
