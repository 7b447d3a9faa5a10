"""All the DICOM objects of one result. Outlines are a Segmentation, and pictures are captures."""

import io
import logging
import math
from collections.abc import Sequence
from importlib import metadata
from typing import Any

import highdicom as hd
import numpy as np
from PIL import Image, ImageDraw, ImageFont
from pydicom import Dataset, uid
from pydicom.sr.codedict import codes
from pydicom.valuerep import DS

from breastfusion.analysis.illustrations import CYAN, Picture, slide_map, with_heat
from breastfusion.errors import InputError
from breastfusion.imaging.dicom.header import for_frame, numbers
from breastfusion.imaging.region import Box, Origin, painted
from breastfusion.imaging.source import Source
from breastfusion.records.calls import ReaderCall
from breastfusion.records.result import Result
from breastfusion.reporting.dicom.measurements import OUTLINE, structured_report, tracking_name
from breastfusion.reporting.dicom.revisions import image_version, issue_as, numbered
from breastfusion.reporting.dicom.subject import MAKER, UTF_8, Subject, subject_of
from breastfusion.reporting.header import header_of, stated
from breastfusion.reporting.summary import Summary
from breastfusion.reporting.versions import Version

# Below this level it logs the source's UID.
logging.getLogger("highdicom").setLevel(logging.WARNING)
_DRAWN = {Origin.AUTOMATIC: "AUTOMATIC", Origin.BOX: "SEMIAUTOMATIC", Origin.MASK: "MANUAL"}
# Wide enough for the caption, and no larger than a coarse map deserves.
_SMALLEST_SIDE, _LARGEST_SIDE = 512, 2048
# What OHIF takes an image to have that states none, as mammograms and ultrasound images do not.
_ASSUMED_COSINES = [1.0, 0.0, 0.0, 0.0, 1.0, 0.0]
# The page's cyan first. The rest tell overlapping segments apart.
_COLOURS = CYAN, (255, 176, 0), (220, 120, 255), (120, 220, 90), (255, 110, 130), (110, 150, 255)


def dicom_objects(
    result: Result,
    *,
    source: Source | None,
    calls: Sequence[ReaderCall] = (),
    version: Version | None = None,
) -> dict[str, Dataset]:
    """`sr`; with findings, `seg` and `sc`; for a picture file or a slide, `source`. Each comes
    after those that it refers to. With no `version` they are a first."""
    version = version or image_version(result, source=source, calls=calls)
    if version is None:
        raise InputError("The image was not analysed, so there is no result to save as DICOM.")
    subject = subject_of(result, header_of(source))
    made: dict[str, Dataset] = {"source": source_copy(subject)} if subject.is_copy else {}
    segmentation = _segmentation(subject, version) if result.marked else None
    if segmentation is not None:
        made["seg"] = segmentation
    if not all(finding.heat_map.empty for finding in result.findings):
        made["sc"] = _heat_map(subject)
    made["sr"] = structured_report(subject, segmentation, calls, version)
    issue_as(version, *(made[kind] for kind in ("sr", "seg") if kind in made))
    for each in made.values():
        subject.file_under_patient(each)
    return made


def encoded(dataset: Dataset) -> bytes:
    buffer = io.BytesIO()
    dataset.save_as(buffer, enforce_file_format=True)
    return buffer.getvalue()


def _segmentation(subject: Subject, version: Version) -> hd.seg.Segmentation:
    """A segment and a frame for each lesion, in the result's order; one for all of the tissue."""
    result, findings = subject.result, Summary(subject.result).findings
    if result.marked[0].kind.is_lesion:
        planes = [painted([each.region], subject.scan.shape) for each in result.marked]
    else:
        planes, findings = [result.mask], findings[:1]
    binary = _packs_evenly(planes[0].size, len(planes))
    made = hd.seg.Segmentation(
        [subject.stand_in()],
        np.stack(planes, axis=-1)[np.newaxis],
        "BINARY" if binary else "FRACTIONAL",
        [_segment(subject, each) for each in findings],
        fractional_type="OCCUPANCY",
        max_fractional_value=1,
        content_label="RESEARCH_FORCED" if result.forced else "RESEARCH",
        content_description="Research output, not for diagnosis",
        **numbered(subject.series("outlines", 9001, version.id), subject.study, version),
    )
    made.PatientOrientation = subject.orientation
    if not binary:
        # Cornerstone 4 reads it only if it is compressed. GDCM's encoder can end the process.
        made.compress(uid.RLELossless, encoding_plugin="pydicom", generate_instance_uid=False)
    shared = made.SharedFunctionalGroupsSequence[0]
    shared.PlaneOrientationSequence = [_plane(subject)]
    shared.PixelMeasuresSequence = _pixel_measures(subject)
    if subject.frames:
        # highdicom takes no cine loop as a source, so it was shown one frame.
        for group in made.PerFrameFunctionalGroupsSequence:
            source = group.DerivationImageSequence[0].SourceImageSequence[0]
            source.ReferencedFrameNumber = subject.frames
    return made


def _packs_evenly(pixels: int, frames: int) -> bool:
    """Cornerstone 5 shifts one-bit frames that start in mid-byte, and refuses an odd number of
    bytes. Such segments take a byte a pixel instead, which is still 0 or 1."""
    return (frames == 1 or pixels % 8 == 0) and math.ceil(frames * pixels / 8) % 2 == 0


def _plane(subject: Subject) -> Dataset:
    """OHIF turns each frame from this orientation to the source's, so the two have to agree."""
    source, plane = (
        for_frame(subject.header, "PlaneOrientationSequence", subject.scan.frame),
        Dataset(),
    )
    cosines = numbers(source, "ImageOrientationPatient")
    cosines = cosines if len(cosines) == len(_ASSUMED_COSINES) else _ASSUMED_COSINES
    plane.ImageOrientationPatient = [DS(each, auto_format=True) for each in cosines]
    return plane


def _pixel_measures(subject: Subject) -> hd.PixelMeasuresSequence:
    """OHIF's whole page goes blank without them, and highdicom reads none that lack a value. So
    what is not known is 1, as both would assume."""
    spacing = subject.scan.spacing_at(subject.result.marked[0].region.box)
    sides = (spacing.row_mm, spacing.column_mm) if spacing else (1.0, 1.0)
    return hd.PixelMeasuresSequence(sides, slice_thickness=1.0)


def _segment(subject: Subject, summary: Summary) -> hd.seg.SegmentDescription:
    finding = subject.result.marked[summary.selected]
    tracking_uid, name = subject.tracking(summary)
    category = codes.SCT.MorphologicallyAbnormalStructure
    if not finding.kind.is_lesion:
        name, tracking_uid, category = "Tissue", subject.new_uid("tissue"), codes.SCT.Tissue
    algorithm = hd.AlgorithmIdentificationSequence(
        MAKER, codes.DCM.ArtificialIntelligence, metadata.version("breastfusion")
    )
    # The software had no part in a box that is not scored.
    drawn = Origin.MASK if finding.region.origin is Origin.BOX and not summary.finding else None
    origin = drawn or finding.region.origin
    return hd.seg.SegmentDescription(
        summary.selected + 1,
        f"{name} (research{', forced' if subject.result.forced else ''})",
        category,
        getattr(codes.SCT, finding.kind.snomed),
        _DRAWN[origin],
        None if origin is Origin.MASK else algorithm,
        tracking_uid=tracking_uid,
        tracking_id=tracking_name(OUTLINE, name) if finding.kind.is_lesion else name,
        anatomic_regions=[codes.SCT.Breast],
        display_color=hd.color.CIELabColor.from_rgb(*_COLOURS[summary.selected % len(_COLOURS)]),
    )


def _heat_map(subject: Subject) -> Dataset:
    """The map over the whole image, above a caption that no viewer can leave out."""
    result, scan, image = subject.result, subject.scan, subject.stand_in()
    side = min(max(*scan.shape, _SMALLEST_SIDE), _LARGEST_SIDE)
    caption = ["RESEARCH ONLY, NOT FOR DIAGNOSIS", f"{MAKER} heat map, scaled to its own peak"]
    if result.forced:
        caption.append("FORCED RESULT: it may mean nothing")
    if result.slide:
        picture, how = slide_map(result.slide, scan.grey, side), "Each tile's probability"
        caption[1] = f"{MAKER} probability map: blue is low, orange high"
    else:
        picture, how = with_heat(result, scan.pixels, Box.whole(scan.shape), side), "Grad-CAM"
    made = _capture(subject, _captioned(picture, caption), **subject.series("heat map", 9003))
    made.ImageComments = ". ".join(caption)
    made.DerivationDescription = f"{how} over the dimmed source image"
    source = Dataset()
    source.ReferencedSOPClassUID = image.SOPClassUID
    source.ReferencedSOPInstanceUID = image.SOPInstanceUID
    if subject.frames:
        source.ReferencedFrameNumber = subject.frames
    purpose = codes.DCM.SourceImageForImageProcessingOperation
    source.PurposeOfReferenceCodeSequence = [hd.sr.CodedConcept.from_code(purpose)]
    made.SourceImageSequence = [source]
    for keyword in ("BurnedInAnnotation", "LossyImageCompression"):
        if (value := stated(subject.header, keyword)) in ("YES", "01"):
            setattr(made, keyword, value)
    return made


def source_copy(subject: Subject) -> Dataset:
    """A picture file as displayed, or a slide at low power, for its results to refer to."""
    what = "low-power view of a slide" if subject.result.slide else "copy of a picture file"
    # Nothing of the result goes in, since every result of this image shares the copy.
    return _capture(
        subject,
        subject.scan.display,
        series_instance_uid=subject.header.SeriesInstanceUID,
        sop_instance_uid=subject.header.SOPInstanceUID,
        series_number=1,
        instance_number=1,
        series_description=f"RESEARCH ONLY: {MAKER} {what}",
        content_qualification="RESEARCH",
        manufacturer=MAKER,
        specific_character_set=UTF_8,
    )


def _capture(subject: Subject, picture: Picture, **series: Any) -> Dataset:
    made: Dataset = hd.sc.SCImage(
        picture,
        "RGB" if picture.ndim == 3 else "MONOCHROME2",
        8,
        "PATIENT",
        subject.study,
        patient_orientation=("L", "F"),
        **series,
    )
    # highdicom insists on an orientation. The standard lets an unknown one stay empty.
    made.PatientOrientation = subject.orientation
    side = subject.scan.tags.laterality
    made.Laterality = side if side in ("L", "R") else None
    made.ConversionType = "WSD"
    return made


def _captioned(picture: Picture, lines: list[str]) -> Picture:
    rows, columns = picture.shape[0], max(picture.shape[1], _SMALLEST_SIDE)
    size = columns // 36
    image = Image.new("RGB", (columns, rows + round(size * (1.3 * len(lines) + 0.7))))
    image.paste(Image.fromarray(picture))
    for number, line in enumerate(lines):
        corner = size / 2, rows + size * (0.4 + 1.3 * number)
        ImageDraw.Draw(image).text(corner, line, "white", ImageFont.load_default(size))
    return np.asarray(image)
