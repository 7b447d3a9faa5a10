"""A patient's report in DICOM: her lesions as a TID 1500 Structured Report, and the PDF."""

from datetime import datetime
from typing import Any

import highdicom as hd
from highdicom import sr
from pydicom import Dataset, uid
from pydicom.sr.codedict import codes
from pydicom.valuerep import DA, TM

from breastfusion.analysis.lesions import Lesion, ViewFinding
from breastfusion.errors import InputError
from breastfusion.modalities.profile import profile_of
from breastfusion.reporting.dicom import measurements
from breastfusion.reporting.dicom.objects import source_copy
from breastfusion.reporting.dicom.remarks import patient_remarks, version_remarks
from breastfusion.reporting.dicom.revisions import issue_as, numbered, patient_version
from breastfusion.reporting.dicom.subject import MAKER, Subject, subjects_of
from breastfusion.reporting.patient import PatientSummary
from breastfusion.reporting.pdf.patient import patient_pdf
from breastfusion.reporting.summary import Summary
from breastfusion.reporting.versions import Version


def patient_objects(
    summary: PatientSummary, *, identify: bool = False, version: Version | None = None
) -> dict[str, Dataset]:
    """`sr` and `pdf`, in her latest study, after a `source` for each picture file in them.
    With no `version` they are a first, and the PDF does not say so."""
    subjects, issued = subjects_of(summary), version or patient_version(summary)
    if issued is None:
        raise InputError("No image was analysed, so there is no result to save as DICOM.")
    lead = next(iter(subjects.values()))
    findings = [(lesion, each) for lesion in summary.reported for each in lesion.findings]
    # A viewer opens at the first, and may have loaded only the report's own study.
    findings.sort(key=lambda each: subjects[each[1].view].study != lead.study)
    used = list(dict.fromkeys([subjects[each.in_frame] for _, each in findings] or [lead]))
    groups = [
        group
        for lesion, each in findings
        for group in _groups(summary, subjects[each.in_frame], lesion, each)
    ]
    procedures = dict.fromkeys(profile_of(str(view.modality)).procedure for view in subjects)
    report = measurements.report(
        groups or [measurements.whole_image(lead, "No lesion marked")],
        [getattr(codes.SCT, each) for each in procedures],
        [*version_remarks(issued), *patient_remarks(summary)],
        list({s.header.SOPInstanceUID: s.stand_in() for s in (lead, *used)}.values()),
        _series(summary, lead, "patient report", 9004, issued),
    )
    pictures = [subject for subject in dict.fromkeys((lead, *used)) if subject.is_copy]
    made = {f"source-{number}": source_copy(each) for number, each in enumerate(pictures, start=1)}
    # In a series of its own, since viewers list each PDF under its series' description.
    name = "patient report as PDF" + f" v{issued.number}" * bool(issued.replaces)
    series = _series(summary, lead, name, 9005, issued, identify)
    pdf = patient_pdf(summary, identify=identify, version=version)
    made |= {"sr": report, "pdf": _encapsulated(pdf, lead, series, identify=identify)}
    issue_as(issued, report, made["pdf"])
    for each in made.values():
        lead.file_under_patient(each)
    for subject in used:
        subject.name_true_class(report)
    return made


def _series(
    summary: PatientSummary, lead: Subject, name: str, number: int, version: Version, *extra: object
) -> dict[str, Any]:
    series = lead.series(name, number, version.id, *extra)
    series["series_description"] = f"RESEARCH ONLY: {'FORCED ' * summary.forced}{MAKER} {name}"
    return numbered(series, lead.study, version)


def _groups(
    summary: PatientSummary, subject: Subject, lesion: Lesion, finding: ViewFinding
) -> list[sr.ContentSequence]:
    """The findings of one lesion share a name. OHIF would draw those of one UID on one image."""
    tracking = subject.new_uid(summary.reference, lesion.name, finding.index), lesion.name
    own = Summary(finding.result, finding.index, alone=True)
    link = "Proposed by the software" if finding in lesion.proposed else None
    return measurements.finding_groups(subject, own, tracking, side=lesion.side, link=link)


def _encapsulated(pdf: bytes, lead: Subject, series: dict[str, Any], *, identify: bool) -> Dataset:
    made = hd.SOPClass(
        lead.study,
        sop_class_uid=uid.EncapsulatedPDFStorage,
        modality="DOC",
        transfer_syntax_uid=uid.ExplicitVRLittleEndian,
        **series,
    )
    now = datetime.now()
    made.ContentDate, made.ContentTime = DA(now.date()), TM(now.time())
    made.AcquisitionDateTime, made.ConversionType = None, "WSD"
    made.BurnedInAnnotation = "YES" if identify else "NO"
    made.DocumentTitle = series["series_description"]
    made.ConceptNameCodeSequence = [sr.CodedConcept.from_code(codes.LN.DiagnosticImagingReport)]
    made.MIMETypeOfEncapsulatedDocument = "application/pdf"
    made.EncapsulatedDocument, made.EncapsulatedDocumentLength = pdf, len(pdf)
    return made
