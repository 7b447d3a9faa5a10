"""Text in the pixels, which may name the patient: finding it, and keeping it out of a report."""

import cv2
import numpy as np
from numpy.typing import NDArray

from breastfusion.imaging.dicom.header import text
from breastfusion.imaging.source import Source
from breastfusion.modalities.profile import profile_of
from breastfusion.modalities.ultrasound.annotations import remove_annotations
from breastfusion.preprocessing.morphology import disc, reduced
from breastfusion.records.result import Result
from breastfusion.reporting.header import header_of
from breastfusion.reporting.strokes import without_strokes

_WORKING_SIDE = 1024
# How far a stroke stands above what is around it, of the range from 0 to 1.
_INK = 0.3
_FEWEST_INKED = 20


def has_burned_in_text(result: Result, source: Source | None) -> bool:
    """From the header's own flag, and from thin strokes in the margins or among the marks."""
    if result.scan is None:
        return False
    header = header_of(source)
    if header is not None and text(header, "BurnedInAnnotation") == "YES":
        return True
    if (body := _body(result)) is None:
        return False
    assert result.modality is not None
    unmarked = result.scan.grey
    if annotations := profile_of(result.modality).annotations:
        marked = cv2.dilate(annotations(result.scan.pixels).astype(np.uint8), disc(2)) > 0
        unmarked = remove_annotations(unmarked, marked).picture
    grey, shown = (reduced(each, _WORKING_SIDE) for each in (result.scan.grey, unmarked * body))
    strokes = cv2.morphologyEx(grey, cv2.MORPH_TOPHAT, disc(5))
    return bool((np.minimum(strokes, grey - shown) > _INK).sum() >= _FEWEST_INKED)


def without_text(result: Result) -> NDArray[np.float32]:
    """The image with no thin stroke left, and black outside the echoes or the breast."""
    scan = result.scan
    assert scan is not None
    body = _body(result)
    return without_strokes(scan.pixels) if body is None else without_strokes(scan.grey) * body


def _body(result: Result) -> NDArray[np.bool_] | None:
    """None where the image has no margin."""
    assert result.scan is not None
    imaged_area = profile_of(result.modality).imaged_area if result.modality else None
    if imaged_area is None:
        return None
    kept = imaged_area(result.scan)
    for finding in result.findings:
        kept[finding.region.box.slices] = True
    return kept
