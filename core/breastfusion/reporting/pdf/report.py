"""A result as a PDF/A file, set by Typst from plain values."""

import io
import json
from collections.abc import Sequence
from dataclasses import asdict
from datetime import date
from importlib.metadata import version
from pathlib import Path
from typing import Any, cast

import numpy as np
import typst
from numpy.typing import NDArray
from PIL import Image, ImageDraw, ImageFont
from pydicom import Dataset

from breastfusion.analysis import illustrations as draw
from breastfusion.errors import InputError, ModelError
from breastfusion.features.radiomics.glossary import describe
from breastfusion.imaging.region import Box, Origin
from breastfusion.imaging.source import Source
from breastfusion.modalities.profile import profile_of
from breastfusion.records.calls import ReaderCall
from breastfusion.records.result import CROP_PREFIX, Finding, Result, Status
from breastfusion.reporting.burned_in import without_text
from breastfusion.reporting.header import day, header_of, person, stated
from breastfusion.reporting.pdf.fonts import fonts, paragraphs, printable
from breastfusion.reporting.summary import FORCED, MOST_FINDINGS, Summary, listed, push
from breastfusion.reporting.wording import NOTICE

_TEMPLATE = Path(__file__).with_name("report.typ")
_OVERVIEW_SIDE, _CLOSE_UP_SIDE = 1000, 560
_MOST_FEATURES = 5
_SIDES = {"L": "left", "R": "right", "B": "both sides"}


def report_pdf(
    result: Result,
    *,
    calls: Sequence[ReaderCall] = (),
    source: Source | None = None,
    identify: bool = False,
) -> bytes:
    """Only with `identify` does it name the patient, from the header of `source`, and the file."""
    if result.scan is None:
        raise InputError("The image could not be read, so there is nothing to report.")
    summary = Summary(result)
    content = {
        "notice": NOTICE,
        "forced": FORCED if result.forced else None,
        "reference": result.reference,
        "about": _about(summary),
        "identity": _identity(result, header_of(source) or Dataset()) if identify else [],
        "verdict": _verdict(summary),
        "meaning": [*summary.case_mix, *summary.track_record],
        "warnings": summary.cautions,
        "measurements": _measurements(summary) if result.findings else None,
        "calls": [_call(call) for call in calls],
        "features": _features(summary),
        "limits": summary.limits,
        "heat": summary.heat_map_note,
        "model": result.model and {"name": result.model.name, "digest": result.model.digest},
        "version": version("breastfusion"),
        "date": date.today().timetuple()[:3],
    }
    # Text reaches Typst as data, so none of it is ever read as markup.
    text = json.dumps(_printable(content), ensure_ascii=False)
    inputs = {
        "content": text,
        "pictures": json.dumps(_pictures(summary, as_it_is=identify)),
        "families": json.dumps(sorted(fonts().families())),
        "spelled": json.dumps("[U+" in text),
    }
    compiler = typst.Compiler(_TEMPLATE, font_paths=fonts(), sys_inputs=inputs)
    # Under PDF/A, an empty box would be an error and not pass unseen.
    return cast(bytes, compiler.compile(format="pdf", pdf_standards="a-2b"))


def _printable(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _printable(each) for key, each in value.items()}
    if isinstance(value, list | tuple):
        return [_printable(each) for each in value]
    return printable(value) if isinstance(value, str) else value


def _about(summary: Summary) -> str:
    scan = summary.scan
    parts = [
        str(summary.result.modality or "unknown kind of image").capitalize(),
        _SIDES.get(scan.tags.laterality),
        scan.tags.view,
        f"{scan.shape[1]} × {scan.shape[0]} pixels",
        f"frame {scan.frame + 1} of {scan.frame_count}" if scan.frame_count > 1 else None,
    ]
    return ", ".join(filter(None, parts))


def _identity(result: Result, header: Dataset) -> list[Any]:
    rows = {
        "Patient": person(stated(header, "PatientName")),
        "Patient ID": stated(header, "PatientID"),
        "Born": day(stated(header, "PatientBirthDate")),
        "Study date": day(stated(header, "StudyDate")),
        "Accession": stated(header, "AccessionNumber"),
        "File": Path(result.image).name,
    }
    return [(name, paragraphs(value)) for name, value in rows.items() if value]


def _call(call: ReaderCall) -> list[Any]:
    rows = {
        "Assessment": call.assessment,
        "Reader": call.reader,
        "Recorded": f"{call.made_at:%Y-%m-%d %H:%M %Z}",
        "Note": call.note.strip(),
    }
    return [(name, paragraphs(value)) for name, value in rows.items() if value]


def _verdict(summary: Summary) -> dict[str, Any]:
    result, finding = summary.result, summary.finding
    verdict = {"kind": summary.suspicion, "headline": summary.headline}
    if finding is None or summary.suspicion is None:
        text = listed(summary.classes) or result.reason or ""
        return verdict | {"text": text, "members": "", "scale": None}
    subject = summary.subject
    if len(result.findings) > 1 and not summary.is_pooled:
        subject = f"{summary.name.lower()}, the most suspicious,"
    return verdict | {
        "text": f"{summary.probability} estimated probability that {subject} {summary.claim}.",
        "members": listed(summary.members),
        "scale": {"at": summary.answer.score, "legend": summary.legend}
        | asdict(summary.thresholds),
    }


def _measurements(summary: Summary) -> dict[str, Any]:
    result, kind = summary.result, summary.result.findings[0].kind
    notes = [
        f"Outline: {result.segmentation}.",
        f"Scale: {summary.scale}."
        if summary.scale
        else "No scale is known, so sizes are in pixels.",
    ]
    if (more := len(result.findings) - MOST_FINDINGS) > 0:
        notes.append(f"{more} more, with lower scores, are not listed.")
    sizes = ["Longest × across", "Area"] if kind.is_lesion else ["Size", "Tissue"]
    rows = zip(summary.findings[:MOST_FINDINGS], result.findings, strict=False)
    return {
        "head": [kind.capitalize(), *sizes, "Box (x0, y0, x1, y1)", "Malignant", "Answer"],
        "rows": [_row(*row) for row in rows],
        "note": " ".join(notes),
    }


def _row(summary: Summary, finding: Finding) -> list[str]:
    box, size = finding.region.box, summary.size
    tile = [f"{box.width} × {box.height} px", f"{finding.region.inside.mean():.0%}"]
    return [
        str(summary.selected + 1),
        *([size.extent, size.surface] if size else tile),
        ", ".join(map(str, box)),
        *([summary.probability, summary.headline] if summary.suspicion else ["–", "–"]),
    ]


def _features(summary: Summary) -> list[list[str]]:
    try:
        features, muted = summary.main_features()
    except ModelError:
        return []
    return [
        [describe(each.name, unit="px"), CROP_PREFIX + each.name, f"{each.value:.4g}", push(each)]
        for each in ([] if muted else features[:_MOST_FEATURES])
    ]


def _pictures(summary: Summary, *, as_it_is: bool) -> dict[str, Any] | None:
    result, scan = summary.result, summary.scan
    # A refused image may be anything, such as a scanned referral letter.
    if result.status is Status.REFUSED and not as_it_is:
        return None
    pixels = scan.pixels if as_it_is else without_text(result)
    overview = _outlined(result, pixels, Box.whole(scan.shape), _OVERVIEW_SIDE)
    if len(result.findings) > 1:
        overview = _numbered(overview, result.findings[:MOST_FINDINGS], scan.shape)
    hidden = "" if as_it_is else ", smoothed to hide any text. Fine detail is lost"
    shown = {f"The image{hidden}": overview}
    if first := summary.finding:
        area = first.heat_map.frame.clipped(scan.shape)
        shown[summary.name] = _outlined(result, pixels, area, _CLOSE_UP_SIDE)
        if not first.heat_map.empty:
            shown["Heat map"] = draw.with_heat(result, pixels, area, _CLOSE_UP_SIDE)
    return {
        "figures": [{"caption": title, "jpeg": _jpeg(each)} for title, each in shown.items()],
        "ramp": draw.HEAT_RAMP[::51].tolist(),
    }


def _outlined(result: Result, pixels: NDArray[np.float32], area: Box, side: int) -> draw.Picture:
    inside = result.mask
    for finding in result.findings:
        if profile_of(str(result.modality)).tiled and finding.region.origin is not Origin.MASK:
            # The whole tile: ink on glass passes for tissue, whose outline would spell it out.
            inside[finding.region.box.slices] = True
    return draw.outlined(draw.in_colour(pixels[area.slices], side), inside[area.slices], draw.CYAN)


def _numbered(
    picture: draw.Picture, findings: Sequence[Finding], shape: tuple[int, int]
) -> draw.Picture:
    image, font = Image.fromarray(picture), ImageFont.load_default(max(picture.shape) // 24)
    pen, scale = ImageDraw.Draw(image), max(picture.shape) / max(shape)
    for number, finding in enumerate(findings, start=1):
        corner = scale * finding.region.box.x0 + 4, scale * finding.region.box.y0
        pen.text(corner, str(number), draw.CYAN, font, stroke_width=3, stroke_fill="black")
    return np.asarray(image)


def _jpeg(picture: draw.Picture) -> list[int]:
    """As numbers, since Typst's inputs are text and a temporary file could be left behind."""
    buffer = io.BytesIO()
    Image.fromarray(picture).save(buffer, "JPEG", quality=90)
    return list(buffer.getvalue())
