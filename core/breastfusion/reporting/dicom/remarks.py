"""What a Structured Report says as text."""

from collections.abc import Iterator, Sequence

from breastfusion.records.calls import ReaderCall
from breastfusion.records.descriptors import Descriptor
from breastfusion.records.pathology import RULE
from breastfusion.reporting import patient as words
from breastfusion.reporting.patient import PatientSummary
from breastfusion.reporting.summary import FORCED, Summary, with_shares
from breastfusion.reporting.versions import Version
from breastfusion.reporting.wording import NOTICE

# A concept's code and meaning in the private scheme, and its text.
Remark = tuple[str, str, str]


def image_remarks(summary: Summary, calls: Sequence[ReaderCall]) -> list[Remark]:
    result, thresholds, digits = summary.result, summary.thresholds, max(summary.decimals, 1)
    bounds = (
        f"Lower under {thresholds.lower:.{digits}%}, higher from {thresholds.higher:.{digits}%}"
    )
    remarks = [
        ("NOTICE", "Notice", f"{NOTICE} Not for diagnosis."),
        ("VALIDITY", "Validity", FORCED if result.forced else ""),
        (
            "SUMMARY",
            "Summary",
            f"{summary.headline}: {with_shares(summary.classes) or summary.reason}",
        ),
        ("THRESHOLDS", "Thresholds", bounds if summary.suspicion else ""),
        *(("WARNING", "Warning", each) for each in summary.cautions),
        ("PREVALENCE", "Case mix", " ".join(summary.case_mix)),
        ("MEANING", "Meaning of the answer", " ".join(summary.track_record)),
        *(("LIMIT", "Limit of the model", each) for each in summary.limits),
    ]
    remarks += _descriptor_remarks("Breast", summary.image_descriptors)
    for each in summary.findings:
        remarks += _descriptor_remarks(each.name, each.descriptors)
    return remarks + [remark for call in calls for remark in _call_remarks(call)]


def patient_remarks(summary: PatientSummary) -> Iterator[Remark]:
    patient = summary.patient
    yield "NOTICE", "Notice", f"{NOTICE} Not for diagnosis."
    yield from (("FLAG", "Needs attention", flag) for flag in summary.flags)
    yield "FINDINGS", "Findings", summary.text
    yield "AUTHOR", "Author of the findings", summary.authorship
    yield from _descriptor_remarks("Breasts", summary.hanging.descriptors)
    for lesion in summary.reported:
        yield "LESION", "Lesion", f"{words.title(lesion)}: {words.description(lesion)}"
        for modality, own in lesion.descriptors.items():
            yield from _descriptor_remarks(f"{lesion.name}, {modality}", own)
        if assessment := lesion.notes.assessment:
            yield (
                "READER_CALL",
                "Reader's assessment",
                f"{lesion.name}: {words.assessed(assessment)}",
            )
    for side, category in summary.breasts.items():
        yield "READER_CALL", "Reader's assessment", f"{side}: {category}"
    for each in patient.specimens:
        name = f"{each.name}{f', from {each.lesion.name}' if each.lesion else ''}"
        yield "SPECIMEN_SCORE", "Model's answer", f"{name}: {words.specimen_answer(each)}"
        if each.notes.pathology:
            yield "PATHOLOGY", "Pathology", f"{name}: {words.pathology(each)}"
        if each.concordance:
            yield "CONCORDANCE", "Concordance", f"{name}. {words.agreement(each)} {RULE}"
    for images, call in summary.all_calls:
        yield "READER_IMAGES", "Images of the reader's call", images
        yield from _call_remarks(call)
    for view in summary.hanging.views:
        yield "IMAGE", "Image", f"{summary.hanging.title(view)}: {summary.answer(view)}"
    unread = (f"A file was not read. {reason}" for _, reason in summary.left_out)
    for warning in (words.FOOTNOTE, summary.scope, *summary.cautions, *unread, *summary.warnings):
        yield "WARNING", "Warning", warning


def version_remarks(version: Version) -> list[Remark]:
    return [
        ("VERSION", "Version", f"{version.number} (ID {version.id[:8]})"),
        ("REVISION", "Revised report", version.revision or ""),
    ]


def _descriptor_remarks(subject: str, descriptors: Sequence[Descriptor]) -> Iterator[Remark]:
    for each in descriptors:
        if each.confirmed:
            yield "CONFIRMED", "Confirmed by a reader", f"{subject}: {each.name} {each.confirmed}"
        if each.proposed:
            yield "PROPOSED", "Proposed by the model", f"{subject}: {each.name} {each.proposed}"


def _call_remarks(call: ReaderCall) -> list[Remark]:
    return [
        ("READER", "Reader", call.reader),
        ("READER_CALL", "Reader's assessment", call.assessment),
        ("READER_NOTE", "Reader's note", call.note),
        ("READER_TIME", "Time of the reader's call", call.made_at.isoformat(" ", "minutes")),
    ]
