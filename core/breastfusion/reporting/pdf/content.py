"""What the report says, as plain values for the template."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from pydicom import Dataset

from breastfusion.features.radiomics.glossary import describe
from breastfusion.imaging.scan import Scan
from breastfusion.records.calls import ReaderCall
from breastfusion.records.result import CROP_PREFIX, Finding, Result
from breastfusion.records.size import size_of
from breastfusion.reporting import evidence, wording
from breastfusion.reporting.header import day, person, stated
from breastfusion.reporting.pdf.fonts import paragraphs
from breastfusion.reporting.wording import percent

MOST_FINDINGS = 6
_MOST_FEATURES = 5
_SIDES = {"L": "left", "R": "right", "B": "both sides"}


def content_of(result: Result, calls: Sequence[ReaderCall]) -> dict[str, Any]:
    return {
        "notice": wording.NOTICE,
        "forced": wording.FORCED if result.forced else None,
        "reference": wording.reference(result),
        "about": _about(result),
        "verdict": _verdict(result),
        "meaning": [*evidence.case_mix(result), *evidence.meaning(result)],
        "warnings": list(result.warnings),
        "measurements": _measurements(result) if result.findings else None,
        "calls": [_call(call) for call in calls],
        "features": _features(result),
        "limits": evidence.limits(result.model) if result.model else [],
        "model": result.model and {"name": result.model.name, "digest": result.model.digest},
    }


def identity_of(result: Result, header: Dataset | None) -> list[Any]:
    """The rows that name the patient."""
    header = Dataset() if header is None else header
    rows = {
        "Patient": person(stated(header, "PatientName")),
        "Patient ID": stated(header, "PatientID"),
        "Born": day(stated(header, "PatientBirthDate")),
        "Study date": day(stated(header, "StudyDate")),
        "Accession": stated(header, "AccessionNumber"),
        "File": Path(result.image).name,
    }
    return [(name, paragraphs(value)) for name, value in rows.items() if value]


def _about(result: Result) -> str:
    scan = result.scan
    assert scan is not None
    parts = [
        str(result.modality or "unknown kind of image").capitalize(),
        _SIDES.get(scan.tags.laterality),
        scan.tags.view,
        f"{scan.shape[1]} × {scan.shape[0]} pixels",
        f"frame {scan.frame + 1} of {scan.frame_count}" if scan.frame_count > 1 else None,
    ]
    return ", ".join(filter(None, parts))


def _verdict(result: Result) -> dict[str, Any]:
    verdict = {"kind": result.suspicion, "headline": wording.headline(result), "scale": None}
    members = ", ".join(f"{name} {percent(each)}" for name, each in result.members.items())
    probability = result.probability_malignant
    if probability is None:
        classes = result.class_probabilities.items()
        text = ", ".join(f"{name} {percent(each)}" for name, each in classes) or result.reason
        return verdict | {"text": text or "", "members": ""}
    assert result.model is not None
    thresholds = result.model.thresholds
    subject = f"this {wording.subject(result)}"
    if len(result.findings) > 1:
        subject = f"{wording.noun(result).lower()} 1, the most suspicious,"
    claim = wording.claim(result)
    return verdict | {
        "text": f"{percent(probability)} estimated probability that {subject} {claim}.",
        "members": members,
        "scale": {
            "at": probability,
            "lower": thresholds.lower,
            "higher": thresholds.higher,
            "legend": wording.legend(thresholds),
        },
    }


def _measurements(result: Result) -> dict[str, Any]:
    scan, spacing = result.scan, result.spacing
    assert scan is not None
    notes = [f"Outline: {result.segmentation}.", "No scale is known, so sizes are in pixels."]
    if spacing:
        notes[1] = f"Scale: {wording.scale(spacing)}."
    if (more := len(result.findings) - MOST_FINDINGS) > 0:
        notes.append(f"{more} more, with lower scores, are not listed.")
    tiles = not wording.outlines_lesions(result)
    return {
        "head": [
            wording.noun(result),
            "Size" if tiles else "Longest × across",
            "Tissue" if tiles else "Area",
            "Box (x0, y0, x1, y1)",
            "Malignant",
            "Answer",
        ],
        "rows": [
            [str(number), *_measured(finding, scan, tile=tiles)]
            for number, finding in enumerate(result.findings[:MOST_FINDINGS], start=1)
        ],
        "note": " ".join(notes),
    }


def _measured(finding: Finding, scan: Scan, *, tile: bool) -> list[str]:
    box, probability = finding.region.box, finding.probability_malignant
    size = size_of(finding.region, scan.spacing_at(box))
    sizes = [size.extent, f"{size.area:,.{size.digits}f} {size.unit}²"]
    if tile:
        sizes = [f"{box.width} × {box.height} px", f"{finding.region.inside.mean():.0%}"]
    return [
        *sizes,
        ", ".join(map(str, box)),
        "–" if probability is None else percent(probability),
        wording.HEADLINES[finding.suspicion] if finding.suspicion else "–",
    ]


def _call(call: ReaderCall) -> list[Any]:
    rows = {
        "Assessment": call.assessment,
        "Reader": call.reader,
        "Recorded": f"{call.made_at:%Y-%m-%d %H:%M %Z}",
        "Note": call.note.strip(),
    }
    return [(name, paragraphs(value)) for name, value in rows.items() if value]


def _features(result: Result) -> list[list[str]]:
    if not result.findings or result.model is None:
        return []
    return [
        [
            describe(each.name, unit="px"),
            CROP_PREFIX + each.name,
            f"{each.value:.4g}",
            f"{each.log_odds:+.2f} towards {'malignant' if each.log_odds > 0 else 'benign'}",
        ]
        for each in evidence.main_features(result.model, result.findings[0])[:_MOST_FEATURES]
    ]
