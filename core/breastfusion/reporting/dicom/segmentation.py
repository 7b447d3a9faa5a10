"""The outlines as a DICOM Segmentation."""

from importlib.metadata import version

import highdicom as hd
import numpy as np
from pydicom.sr.codedict import codes

from breastfusion.imaging.region import Origin, Region, painted
from breastfusion.reporting.dicom.concepts import finding_type
from breastfusion.reporting.dicom.subject import MAKER, Subject
from breastfusion.reporting.wording import noun, outlines_lesions

_DRAWN = {Origin.AUTOMATIC: "AUTOMATIC", Origin.BOX: "SEMIAUTOMATIC", Origin.MASK: "MANUAL"}


def segmentation_of(subject: Subject) -> hd.seg.Segmentation:
    """A segment and a frame for each lesion, in the result's order; one for all of the tissue."""
    result, scan = subject.result, subject.result.scan
    assert scan is not None
    regions = [finding.region for finding in result.findings]
    segments = [[region] for region in regions] if outlines_lesions(result) else [regions]
    planes = np.stack([painted(segment, scan.shape) for segment in segments], axis=-1)
    made = hd.seg.Segmentation(
        [subject.stand_in()],
        planes[np.newaxis],
        "BINARY",
        [_described(subject, number, each[0]) for number, each in enumerate(segments, start=1)],
        content_label="RESEARCH_FORCED" if result.forced else "RESEARCH",
        content_description="Research output, not for diagnosis",
        **subject.series("outlines", 9001),
    )
    made.PatientOrientation = subject.orientation
    if subject.frames:
        # highdicom takes no cine loop as a source, so it was shown one frame.
        for group in made.PerFrameFunctionalGroupsSequence:
            source = group.DerivationImageSequence[0].SourceImageSequence[0]
            source.ReferencedFrameNumber = subject.frames
    return made


def tracking(subject: Subject, number: int) -> tuple[str, str]:
    """The name and UID that tie a segment to its measurements."""
    return f"{noun(subject.result)} {number}", subject.new_uid("finding", number)


def _described(subject: Subject, number: int, region: Region) -> hd.seg.SegmentDescription:
    result = subject.result
    name, tracking_uid = tracking(subject, number)
    category = codes.SCT.MorphologicallyAbnormalStructure
    if not outlines_lesions(result):
        name, tracking_uid, category = "Tissue", subject.new_uid("tissue"), codes.SCT.Tissue
    algorithm = hd.AlgorithmIdentificationSequence(
        MAKER, codes.DCM.ArtificialIntelligence, version("breastfusion")
    )
    return hd.seg.SegmentDescription(
        number,
        f"{name} (research{', forced' if result.forced else ''})",
        category,
        finding_type(result),
        _DRAWN[region.origin],
        None if region.origin is Origin.MASK else algorithm,
        tracking_uid=tracking_uid,
        tracking_id=name,
        anatomic_regions=[codes.SCT.Breast],
    )
