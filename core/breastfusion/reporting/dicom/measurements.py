"""Measurements, scores and the reader's call as a TID 1500 Structured Report."""

import unicodedata
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import highdicom as hd
import numpy as np
from highdicom import sr
from numpy.typing import NDArray
from pydicom import Dataset
from pydicom.sr.codedict import codes
from pydicom.sr.coding import Code

from breastfusion.modalities.profile import profile_of
from breastfusion.records.calls import ReaderCall
from breastfusion.records.descriptors import Descriptor
from breastfusion.reporting.dicom.subject import MAKER, Subject, derived_uid
from breastfusion.reporting.summary import FORCED, Summary, listed
from breastfusion.reporting.wording import NOTICE

# For what the standard has no code for. A private scheme's name starts with 99.
_SCHEME = "99BREASTFUSION"
_ANSWER, _VALIDITY = (
    Code("ANSWER", _SCHEME, "Model's answer"),
    Code("VALIDITY", _SCHEME, "Validity"),
)
_EVALUATIONS = Code("C0034375", "UMLS", "Qualitative Evaluations")
_SIDES = {"L": codes.SCT.Left, "R": codes.SCT.Right}
# The units of length and of area, by `Size.unit`.
_UNITS = {
    "mm": (codes.UCUM.Millimeter, codes.UCUM.SquareMillimeter),
    "px": (Code("{pixels}", "UCUM", "pixels"),) * 2,
}


# A concept's code and meaning in the private scheme, and its text.
Remark = tuple[str, str, str]


def structured_report(
    subject: Subject, segmentation: hd.seg.Segmentation | None, calls: Sequence[ReaderCall]
) -> sr.ComprehensiveSR:
    summary = Summary(subject.result)
    groups = [_group(subject, segmentation, each) for each in summary.findings]
    remarks = _remarks(summary, calls)
    return report(
        groups or [whole_image(subject, summary.headline)],
        [getattr(codes.SCT, profile_of(str(subject.result.modality)).procedure)],
        remarks,
        [subject.stand_in(), *([] if segmentation is None else [segmentation])],
        subject.series("measurements", 9002, remarks),
    )


def report(
    groups: Sequence[Any],
    procedures: Sequence[Code],
    remarks: Sequence[Remark],
    evidence: Sequence[Dataset],
    series: Mapping[str, Any],
) -> sr.ComprehensiveSR:
    """It goes in the study of its first `evidence`."""
    device = sr.DeviceObserverIdentifyingAttributes(derived_uid("device"), name=MAKER)
    content = sr.MeasurementReport(
        sr.ObservationContext(observer_device_context=sr.ObserverContext(codes.DCM.Device, device)),
        procedures,
        groups,
    )
    evaluations = sr.ContainerContentItem(
        _EVALUATIONS, is_content_continuous=False, relationship_type="CONTAINS"
    )
    evaluations.ContentSequence = sr.ContentSequence(
        [
            sr.TextContentItem(_own(value, meaning), _plain(text), "CONTAINS")
            for value, meaning, text in remarks
            if _plain(text)
        ]
    )
    content[0].ContentSequence.append(evaluations)
    return sr.ComprehensiveSR(
        evidence,
        content[0],
        is_complete=True,
        coding_schemes=[hd.coding_schemes.CodingSchemeIdentificationItem(_SCHEME, name=MAKER)],
        **series,
    )


def _group(
    subject: Subject, segmentation: hd.seg.Segmentation | None, summary: Summary
) -> sr.ContentSequence:
    assert segmentation is not None and summary.mark is not None
    tracking = subject.tracking(summary)
    if summary.size is None:
        x0, y0, x1, y1 = summary.mark.region.box
        corners = np.array([(x0, y0), (x1, y0), (x1, y1), (x0, y1)], float)
        return planar_group(subject, summary, tracking, corners)
    # The planar template names both a frame and a segment, which dciodvfy calls an error.
    return sr.VolumetricROIMeasurementsAndQualitativeEvaluations(
        sr.TrackingIdentifier(*tracking),
        referenced_segment=sr.ReferencedSegment(
            segmentation.SOPClassUID,
            segmentation.SOPInstanceUID,
            summary.selected + 1,
            source_images=[sr.SourceImageForSegmentation(*_source(subject))],
        ),
        **_measured(summary),
        **_context(subject),
    )


def planar_group(
    subject: Subject,
    summary: Summary,
    tracking: tuple[str, str],
    outline: NDArray[np.float64],
    side: str | None = None,
    link: str | None = None,
) -> sr.ContentSequence:
    """`link` says how the finding came to share its `tracking` with others."""
    closed = np.vstack([outline, outline[:1]])
    return sr.PlanarROIMeasurementsAndQualitativeEvaluations(
        sr.TrackingIdentifier(*tracking),
        sr.ImageRegion("POLYLINE", closed, sr.SourceImageForRegion(*_source(subject))),
        **_measured(summary, link),
        **_context(subject, side),
    )


def _measured(summary: Summary, link: str | None = None) -> dict[str, Any]:
    values, answers = [], []
    if size := summary.size:
        length, area = _UNITS[size.unit]
        values += [
            (codes.SCT.LongAxis, size.longest, length),
            (codes.SCT.PerpendicularAxis, size.across, length),
            (codes.SCT.Area, size.area, area),
        ]
    if summary.suspicion:
        values.append(
            (codes.DCM.ProbabilityOfCancer, 100 * summary.answer.score, codes.UCUM.Percent)
        )
        answers.append((_ANSWER, _own(summary.suspicion.upper(), summary.headline)))
    if summary.result.forced:
        answers.append((_VALIDITY, _own("FORCED", "Forced: the image would have been refused")))
    if link:
        answers.append((_own("LINK", "Link to the lesion"), _own("LINK_PROPOSED", link)))
    return {
        "finding_type": getattr(codes.SCT, summary.result.marked[summary.selected].kind.snomed),
        "measurements": [sr.Measurement(name, round(v, 2), unit) for name, v, unit in values],
        "qualitative_evaluations": [sr.QualitativeEvaluation(*answer) for answer in answers],
    }


def whole_image(subject: Subject, headline: str) -> sr.ContentSequence:
    answer = sr.QualitativeEvaluation(_ANSWER, _own("NO_FINDING", headline))
    return sr.MeasurementsAndQualitativeEvaluations(
        sr.TrackingIdentifier(subject.new_uid("image"), "Whole image"),
        qualitative_evaluations=[answer],
        source_images=[sr.SourceImageForMeasurementGroup(*_source(subject))],
        **_context(subject),
    )


def _source(subject: Subject) -> tuple[str, str, list[int] | None]:
    image = subject.stand_in()
    return image.SOPClassUID, image.SOPInstanceUID, subject.frames


def _context(subject: Subject, side: str | None = None) -> dict[str, Any]:
    model, laterality = subject.result.model, _SIDES.get(side or subject.scan.tags.laterality)
    assert model is not None
    return {
        "algorithm_id": sr.AlgorithmIdentification(_plain(f"{MAKER} {model.name}"), model.digest),
        "finding_sites": [sr.FindingSite(codes.SCT.Breast, laterality=laterality)],
    }


def _remarks(summary: Summary, calls: Sequence[ReaderCall]) -> list[Remark]:
    result, thresholds, digits = summary.result, summary.thresholds, max(summary.decimals, 1)
    bounds = (
        f"Lower under {thresholds.lower:.{digits}%}, higher from {thresholds.higher:.{digits}%}"
    )
    remarks = [
        ("NOTICE", "Notice", f"{NOTICE} Not for diagnosis."),
        ("VALIDITY", "Validity", FORCED if result.forced else ""),
        ("SUMMARY", "Summary", f"{summary.headline}: {listed(summary.classes) or summary.reason}"),
        ("THRESHOLDS", "Thresholds", bounds if summary.suspicion else ""),
        *(("WARNING", "Warning", each) for each in summary.cautions),
        ("PREVALENCE", "Case mix", " ".join(summary.case_mix)),
        ("MEANING", "Meaning of the answer", " ".join(summary.track_record)),
        *(("LIMIT", "Limit of the model", each) for each in summary.limits),
    ]
    remarks += descriptor_remarks("Breast", summary.image_descriptors)
    for each in summary.findings:
        remarks += descriptor_remarks(each.name, each.descriptors)
    return remarks + [remark for call in calls for remark in call_remarks(call)]


def descriptor_remarks(subject: str, descriptors: Sequence[Descriptor]) -> Iterator[Remark]:
    for each in descriptors:
        if each.confirmed:
            yield "CONFIRMED", "Confirmed by a reader", f"{subject}: {each.name} {each.confirmed}"
        if each.proposed:
            yield "PROPOSED", "Proposed by the model", f"{subject}: {each.name} {each.proposed}"


def call_remarks(call: ReaderCall) -> list[Remark]:
    return [
        ("READER", "Reader", call.reader),
        ("READER_CALL", "Reader's assessment", call.assessment),
        ("READER_NOTE", "Reader's note", call.note),
        ("READER_TIME", "Time of the reader's call", call.made_at.isoformat(" ", "minutes")),
    ]


def _own(value: str, meaning: str) -> Code:
    return Code(value, _SCHEME, meaning)


def _plain(text: str) -> str:
    """DICOM text has no control characters but its own line ending."""
    return "\r\n".join(
        "".join(" " if unicodedata.category(each) in ("Cc", "Cs") else each for each in line)
        for line in text.splitlines()
    ).strip()
