"""Pictures as DICOM Secondary Captures."""

from typing import Any

import highdicom as hd
import numpy as np
from PIL import Image, ImageDraw, ImageFont
from pydicom import Dataset
from pydicom.sr.codedict import codes

from breastfusion.analysis.illustrations import Picture
from breastfusion.imaging.region import Box
from breastfusion.reporting.dicom.subject import MAKER, UTF_8, Subject
from breastfusion.reporting.header import stated
from breastfusion.reporting.pictures import with_heat

# Wide enough for the caption, and no larger than a coarse map deserves.
_SMALLEST_SIDE, _LARGEST_SIDE = 512, 2048


def heat_map_of(subject: Subject) -> Dataset:
    """The map over the whole image, above a caption that no viewer can leave out."""
    result, scan, image = subject.result, subject.result.scan, subject.stand_in()
    assert scan is not None
    side = min(max(*scan.shape, _SMALLEST_SIDE), _LARGEST_SIDE)
    caption = ["RESEARCH ONLY, NOT FOR DIAGNOSIS", f"{MAKER} heat map, scaled to its own peak"]
    if result.forced:
        caption.append("FORCED RESULT: it may mean nothing")
    picture = _captioned(with_heat(result, scan.pixels, Box.whole(scan.shape), side), caption)
    made = _capture(subject, picture, **subject.series("heat map", 9003))
    made.ImageComments = ". ".join(caption)
    made.DerivationDescription = "Grad-CAM over the dimmed source image"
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


def source_of(subject: Subject) -> Dataset:
    """A picture file as displayed, so that its results have an image to refer to."""
    assert subject.result.scan is not None
    # Nothing of the result goes in, since every result of this image shares the copy.
    return _capture(
        subject,
        subject.result.scan.display,
        series_instance_uid=subject.header.SeriesInstanceUID,
        sop_instance_uid=subject.header.SOPInstanceUID,
        series_number=1,
        instance_number=1,
        series_description=f"RESEARCH ONLY: {MAKER} copy of a picture file",
        content_qualification="RESEARCH",
        manufacturer=MAKER,
        specific_character_set=UTF_8,
    )


def _capture(subject: Subject, picture: Picture, **series: Any) -> Dataset:
    assert subject.result.scan is not None
    made: Dataset = hd.sc.SCImage(
        picture,
        "RGB" if picture.ndim == 3 else "MONOCHROME2",
        8,
        "PATIENT",
        stated(subject.header, "StudyInstanceUID"),
        patient_orientation=("L", "F"),
        **series,
    )
    # highdicom insists on an orientation. The standard lets an unknown one stay empty.
    made.PatientOrientation = subject.orientation
    side = subject.result.scan.tags.laterality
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
