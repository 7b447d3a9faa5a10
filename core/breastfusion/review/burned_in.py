"""Text in the pixels, which may name the patient: finding it, and keeping it out of a report."""

import cv2
import numpy as np
from numpy.typing import NDArray

from breastfusion.analysis.result import Result
from breastfusion.imaging.dicom.header import text
from breastfusion.imaging.region import Box
from breastfusion.imaging.scan import Modality, Scan
from breastfusion.imaging.source import Source
from breastfusion.preprocessing.annotations import find_annotations, remove_annotations
from breastfusion.preprocessing.scan_area import find_scan_area
from breastfusion.review.header import header_of
from breastfusion.review.strokes import without_strokes
from breastfusion.segmentation.breast import find_breast
from breastfusion.segmentation.masks import disc, enlarged, reduced

WARNING = (
    "This image seems to have text burned into it, which may name the patient. "
    "DICOM results, PNG files and a report that names the patient show it."
)

_WORKING_SIDE = 1024
# How far a stroke stands above what is around it, of the range from 0 to 1.
_INK = 0.3
_FEWEST_INKED = 20


def burned_in_warning(result: Result, source: Source | None) -> str | None:
    """From the header's own flag, and from thin strokes in the margins or among the marks."""
    if result.scan is None:
        return None
    header = header_of(source)
    if header is not None and text(header, "BurnedInAnnotation") == "YES":
        return WARNING
    if result.modality not in (Modality.ULTRASOUND, Modality.MAMMOGRAM):
        return None
    unmarked = result.scan.grey
    if result.modality is Modality.ULTRASOUND:
        marked = cv2.dilate(find_annotations(result.scan.pixels).astype(np.uint8), disc(2)) > 0
        unmarked = remove_annotations(unmarked, marked).picture
    grey, shown = (
        reduced(each, _WORKING_SIDE) for each in (result.scan.grey, unmarked * _body(result))
    )
    strokes = cv2.morphologyEx(grey, cv2.MORPH_TOPHAT, disc(5))
    return WARNING if (np.minimum(strokes, grey - shown) > _INK).sum() >= _FEWEST_INKED else None


def without_text(result: Result) -> NDArray[np.float32]:
    """The image with no thin stroke left, and black outside the echoes or the breast."""
    scan = result.scan
    assert scan is not None
    if result.modality in (Modality.ULTRASOUND, Modality.MAMMOGRAM):
        return without_strokes(scan.grey) * _body(result)
    return without_strokes(scan.pixels)


def _body(result: Result) -> NDArray[np.bool_]:
    assert result.scan is not None
    kept = (_echoes if result.modality is Modality.ULTRASOUND else _breast)(result.scan)
    for finding in result.findings:
        kept[finding.region.box.slices] = True
    return kept


def _echoes(scan: Scan) -> NDArray[np.bool_]:
    """Where both the pixels and the header put them."""
    seen, stated = np.zeros((2, *scan.shape), bool)
    seen[find_scan_area(scan.grey).slices] = True
    areas = [spacing.area for spacing in scan.spacings if spacing.area]
    for area in areas or [Box.whole(scan.shape)]:
        stated[area.slices] = True
    return seen & stated


def _breast(scan: Scan) -> NDArray[np.bool_]:
    breast = find_breast(reduced(scan.grey, _WORKING_SIDE))
    # Grown, so that the skin line stays.
    body = cv2.dilate((breast.mask | breast.pectoral).astype(np.uint8), disc(8))
    return enlarged(body > 0, scan.shape)
