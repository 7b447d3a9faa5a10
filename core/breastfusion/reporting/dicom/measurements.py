"""Measurements, scores and the reader's call as a TID 1500 Structured Report."""

import unicodedata
from collections.abc import Sequence
from typing import Any

import highdicom as hd
import numpy as np
from highdicom import sr
from pydicom.sr.codedict import codes
from pydicom.sr.coding import Code

from breastfusion.records.calls import ReaderCall
from breastfusion.records.result import Finding
from breastfusion.records.size import size_of
from breastfusion.reporting import evidence, wording
from breastfusion.reporting.dicom import concepts
from breastfusion.reporting.dicom.concepts import own
from breastfusion.reporting.dicom.segmentation import tracking
from breastfusion.reporting.dicom.subject import MAKER, Subject, derived_uid


def structured_report(
    subject: Subject, segmentation: hd.seg.Segmentation | None, calls: Sequence[ReaderCall]
) -> sr.ComprehensiveSR:
    result = subject.result
    assert result.modality is not None
    groups: list[Any] = [
        _group(subject, segmentation, number, finding)
        for number, finding in enumerate(result.findings, start=1)
    ]
    device = sr.DeviceObserverIdentifyingAttributes(derived_uid("device"), name=MAKER)
    content = sr.MeasurementReport(
        sr.ObservationContext(observer_device_context=sr.ObserverContext(codes.DCM.Device, device)),
        concepts.procedure(result),
        groups or [_whole_image(subject)],
    )
    remarks = _remarks(subject, calls)
    evaluations = sr.ContainerContentItem(
        concepts.QUALITATIVE_EVALUATIONS, is_content_continuous=False, relationship_type="CONTAINS"
    )
    evaluations.ContentSequence = sr.ContentSequence(
        [sr.TextContentItem(name, _plain(text), "CONTAINS") for name, text in remarks]
    )
    content[0].ContentSequence.append(evaluations)
    scheme = hd.coding_schemes.CodingSchemeIdentificationItem(concepts.SCHEME, name=MAKER)
    return sr.ComprehensiveSR(
        [subject.stand_in(), *([] if segmentation is None else [segmentation])],
        content[0],
        is_complete=True,
        coding_schemes=[scheme],
        **subject.series("measurements", 9002, remarks),
    )


def _group(
    subject: Subject, segmentation: hd.seg.Segmentation | None, number: int, finding: Finding
) -> sr.ContentSequence:
    result, source = subject.result, _source(subject)
    assert segmentation is not None
    place: dict[str, Any]
    if not wording.outlines_lesions(result):
        x0, y0, x1, y1 = finding.region.box
        corners = np.array([(x0, y0), (x1, y0), (x1, y1), (x0, y1), (x0, y0)], float)
        region = sr.ImageRegion("POLYLINE", corners, sr.SourceImageForRegion(*source))
        template: Any = sr.PlanarROIMeasurementsAndQualitativeEvaluations
        place, sizes = {"referenced_region": region}, []
    else:
        # The planar template names both a frame and a segment, which dciodvfy calls an error.
        template = sr.VolumetricROIMeasurementsAndQualitativeEvaluations
        segment = sr.ReferencedSegment(
            segmentation.SOPClassUID,
            segmentation.SOPInstanceUID,
            number,
            source_images=[sr.SourceImageForSegmentation(*source)],
        )
        place, sizes = {"referenced_segment": segment}, _sizes(subject, finding)
    answers = []
    if finding.suspicion:
        answer = own(finding.suspicion.upper(), wording.HEADLINES[finding.suspicion])
        answers.append(sr.QualitativeEvaluation(own("ANSWER", "Model's answer"), answer))
    if result.forced:
        forced = own("FORCED", "Forced: the image would have been refused")
        answers.append(sr.QualitativeEvaluation(own("VALIDITY", "Validity"), forced))
    name, tracking_uid = tracking(subject, number)
    return template(
        sr.TrackingIdentifier(tracking_uid, name),
        finding_type=concepts.finding_type(result),
        measurements=[*sizes, *_scores(finding)],
        qualitative_evaluations=answers,
        **place,
        **_context(subject),
    )


def _whole_image(subject: Subject) -> sr.MeasurementsAndQualitativeEvaluations:
    answer = own("NO_FINDING", wording.headline(subject.result))
    return sr.MeasurementsAndQualitativeEvaluations(
        sr.TrackingIdentifier(subject.new_uid("image"), "Whole image"),
        qualitative_evaluations=[sr.QualitativeEvaluation(own("ANSWER", "Model's answer"), answer)],
        source_images=[sr.SourceImageForMeasurementGroup(*_source(subject))],
        **_context(subject),
    )


def _source(subject: Subject) -> tuple[str, str, list[int] | None]:
    image = subject.stand_in()
    return image.SOPClassUID, image.SOPInstanceUID, subject.frames


def _context(subject: Subject) -> dict[str, Any]:
    model, scan = subject.result.model, subject.result.scan
    assert model is not None and scan is not None
    side = concepts.SIDES.get(scan.tags.laterality)
    return {
        "algorithm_id": sr.AlgorithmIdentification(_plain(f"{MAKER} {model.name}"), model.digest),
        "finding_sites": [sr.FindingSite(codes.SCT.Breast, laterality=side)],
    }


def _sizes(subject: Subject, finding: Finding) -> list[sr.Measurement]:
    assert subject.result.scan is not None
    size = size_of(finding.region, subject.result.scan.spacing_at(finding.region.box))
    length, area = concepts.UNITS[size.unit]
    return [
        sr.Measurement(codes.SCT.LongAxis, round(size.longest, 2), length),
        sr.Measurement(codes.SCT.PerpendicularAxis, round(size.across, 2), length),
        sr.Measurement(codes.SCT.Area, round(size.area, 2), area),
    ]


def _scores(finding: Finding) -> list[sr.Measurement]:
    if finding.probability_malignant is None:
        return []
    score = round(100 * finding.probability_malignant, 2)
    return [sr.Measurement(codes.DCM.ProbabilityOfCancer, score, codes.UCUM.Percent)]


def _remarks(subject: Subject, calls: Sequence[ReaderCall]) -> list[tuple[Code, str]]:
    result = subject.result
    assert result.model is not None
    thresholds, classes = result.model.thresholds, result.class_probabilities.items()
    answer = ", ".join(f"{name} {wording.percent(each)}" for name, each in classes)
    remarks = [
        (own("NOTICE", "Notice"), f"{wording.NOTICE} Not for diagnosis."),
        (own("VALIDITY", "Validity"), wording.FORCED if result.forced else ""),
        (own("SUMMARY", "Summary"), f"{wording.headline(result)}: {answer or result.reason}"),
        *((own("WARNING", "Warning"), warning) for warning in result.warnings),
        (own("PREVALENCE", "Case mix"), " ".join(evidence.case_mix(result))),
        (own("MEANING", "Meaning of the answer"), " ".join(evidence.meaning(result))),
        *((own("LIMIT", "Limit of the model"), each) for each in evidence.limits(result.model)),
    ]
    if result.suspicion:
        words = f"Lower under {thresholds.lower:.1%}, higher from {thresholds.higher:.1%}"
        remarks.insert(3, (own("THRESHOLDS", "Thresholds"), words))
    for call in calls:
        remarks += [
            (own("READER", "Reader"), call.reader),
            (own("READER_CALL", "Reader's assessment"), call.assessment),
            (own("READER_NOTE", "Reader's note"), call.note),
            (
                own("READER_TIME", "Time of the reader's call"),
                call.made_at.isoformat(" ", "minutes"),
            ),
        ]
    return [(name, text) for name, text in remarks if _plain(text)]


def _plain(text: str) -> str:
    """DICOM text has no control characters but its own line ending."""
    return "\r\n".join(
        "".join(" " if unicodedata.category(each) in ("Cc", "Cs") else each for each in line)
        for line in text.splitlines()
    ).strip()
