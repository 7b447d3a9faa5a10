"""Measurements, scores and the reader's call as a TID 1500 Structured Report."""

import unicodedata
from collections.abc import Sequence
from typing import Any

import highdicom as hd
import numpy as np
from highdicom import sr
from pydicom.sr.codedict import codes
from pydicom.sr.coding import Code

from breastfusion.modalities.profile import profile_of
from breastfusion.records.calls import ReaderCall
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


def structured_report(
    subject: Subject, segmentation: hd.seg.Segmentation | None, calls: Sequence[ReaderCall]
) -> sr.ComprehensiveSR:
    summary = Summary(subject.result)
    groups: list[Any] = [_group(subject, segmentation, each) for each in summary.findings]
    device = sr.DeviceObserverIdentifyingAttributes(derived_uid("device"), name=MAKER)
    content = sr.MeasurementReport(
        sr.ObservationContext(observer_device_context=sr.ObserverContext(codes.DCM.Device, device)),
        getattr(codes.SCT, profile_of(str(subject.result.modality)).procedure),
        groups or [_whole_image(subject, summary)],
    )
    remarks = _remarks(summary, calls)
    evaluations = sr.ContainerContentItem(
        _EVALUATIONS, is_content_continuous=False, relationship_type="CONTAINS"
    )
    evaluations.ContentSequence = sr.ContentSequence(
        [sr.TextContentItem(name, _plain(text), "CONTAINS") for name, text in remarks]
    )
    content[0].ContentSequence.append(evaluations)
    return sr.ComprehensiveSR(
        [subject.stand_in(), *([] if segmentation is None else [segmentation])],
        content[0],
        is_complete=True,
        coding_schemes=[hd.coding_schemes.CodingSchemeIdentificationItem(_SCHEME, name=MAKER)],
        **subject.series("measurements", 9002, remarks),
    )


def _group(
    subject: Subject, segmentation: hd.seg.Segmentation | None, summary: Summary
) -> sr.ContentSequence:
    finding, source = summary.finding, _source(subject)
    assert segmentation is not None and finding is not None
    place: dict[str, Any]
    if size := summary.size:
        # The planar template names both a frame and a segment, which dciodvfy calls an error.
        template: Any = sr.VolumetricROIMeasurementsAndQualitativeEvaluations
        segment = sr.ReferencedSegment(
            segmentation.SOPClassUID,
            segmentation.SOPInstanceUID,
            summary.selected + 1,
            source_images=[sr.SourceImageForSegmentation(*source)],
        )
        place, (length, area) = {"referenced_segment": segment}, _UNITS[size.unit]
        values = [
            (codes.SCT.LongAxis, size.longest, length),
            (codes.SCT.PerpendicularAxis, size.across, length),
            (codes.SCT.Area, size.area, area),
        ]
    else:
        template = sr.PlanarROIMeasurementsAndQualitativeEvaluations
        x0, y0, x1, y1 = finding.region.box
        corners = np.array([(x0, y0), (x1, y0), (x1, y1), (x0, y1), (x0, y0)], float)
        region = sr.ImageRegion("POLYLINE", corners, sr.SourceImageForRegion(*source))
        place, values = {"referenced_region": region}, []
    answers = []
    if summary.suspicion:
        values.append((codes.DCM.ProbabilityOfCancer, 100 * finding.score, codes.UCUM.Percent))
        answers.append((_ANSWER, _own(summary.suspicion.upper(), summary.headline)))
    if subject.result.forced:
        answers.append((_VALIDITY, _own("FORCED", "Forced: the image would have been refused")))
    return template(
        sr.TrackingIdentifier(*subject.tracking(summary)),
        finding_type=getattr(codes.SCT, finding.kind.snomed),
        measurements=[sr.Measurement(name, round(value, 2), unit) for name, value, unit in values],
        qualitative_evaluations=[sr.QualitativeEvaluation(*answer) for answer in answers],
        **place,
        **_context(subject),
    )


def _whole_image(subject: Subject, summary: Summary) -> sr.MeasurementsAndQualitativeEvaluations:
    answer = sr.QualitativeEvaluation(_ANSWER, _own("NO_FINDING", summary.headline))
    return sr.MeasurementsAndQualitativeEvaluations(
        sr.TrackingIdentifier(subject.new_uid("image"), "Whole image"),
        qualitative_evaluations=[answer],
        source_images=[sr.SourceImageForMeasurementGroup(*_source(subject))],
        **_context(subject),
    )


def _source(subject: Subject) -> tuple[str, str, list[int] | None]:
    image = subject.stand_in()
    return image.SOPClassUID, image.SOPInstanceUID, subject.frames


def _context(subject: Subject) -> dict[str, Any]:
    model, side = subject.result.model, _SIDES.get(subject.scan.tags.laterality)
    assert model is not None
    return {
        "algorithm_id": sr.AlgorithmIdentification(_plain(f"{MAKER} {model.name}"), model.digest),
        "finding_sites": [sr.FindingSite(codes.SCT.Breast, laterality=side)],
    }


def _remarks(summary: Summary, calls: Sequence[ReaderCall]) -> list[tuple[Code, str]]:
    result, thresholds, digits = summary.result, summary.thresholds, max(summary.decimals, 1)
    bounds = (
        f"Lower under {thresholds.lower:.{digits}%}, higher from {thresholds.higher:.{digits}%}"
    )
    remarks = [
        ("NOTICE", "Notice", f"{NOTICE} Not for diagnosis."),
        ("VALIDITY", "Validity", FORCED if result.forced else ""),
        ("SUMMARY", "Summary", f"{summary.headline}: {listed(summary.classes) or result.reason}"),
        ("THRESHOLDS", "Thresholds", bounds if summary.suspicion else ""),
        *(("WARNING", "Warning", each) for each in summary.cautions),
        ("PREVALENCE", "Case mix", " ".join(summary.case_mix)),
        ("MEANING", "Meaning of the answer", " ".join(summary.track_record)),
        *(("LIMIT", "Limit of the model", each) for each in summary.limits),
    ]
    for call in calls:
        remarks += [
            ("READER", "Reader", call.reader),
            ("READER_CALL", "Reader's assessment", call.assessment),
            ("READER_NOTE", "Reader's note", call.note),
            ("READER_TIME", "Time of the reader's call", call.made_at.isoformat(" ", "minutes")),
        ]
    return [(_own(value, meaning), text) for value, meaning, text in remarks if _plain(text)]


def _own(value: str, meaning: str) -> Code:
    return Code(value, _SCHEME, meaning)


def _plain(text: str) -> str:
    """DICOM text has no control characters but its own line ending."""
    return "\r\n".join(
        "".join(" " if unicodedata.category(each) in ("Cc", "Cs") else each for each in line)
        for line in text.splitlines()
    ).strip()
