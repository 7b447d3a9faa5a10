"""One image's result as a PDF/A file."""

from collections.abc import Sequence
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageDraw, ImageFont
from pydicom import Dataset

from breastfusion.analysis import illustrations as draw
from breastfusion.errors import InputError, ModelError
from breastfusion.features.radiomics.glossary import describe
from breastfusion.imaging.dicom.header import shown_date
from breastfusion.imaging.region import Box, Origin, painted
from breastfusion.imaging.slides.reading import part_of
from breastfusion.imaging.source import Source
from breastfusion.modalities.presentation import presented
from breastfusion.modalities.profile import profile_of
from breastfusion.records.calls import ReaderCall
from breastfusion.records.located import UnscoredFinding
from breastfusion.records.result import CROP_PREFIX, Finding, Result, Status
from breastfusion.reporting.burned_in import without_text
from breastfusion.reporting.header import header_of, stated
from breastfusion.reporting.pdf.typesetting import call_rows, fact_rows, figure, typeset, who
from breastfusion.reporting.summary import (
    FORCED,
    MOST_FINDINGS,
    Summary,
    descriptor_rows,
    push,
    with_shares,
)
from breastfusion.reporting.versions import Version
from breastfusion.words import listed

_OVERVIEW_SIDE, _CLOSE_UP_SIDE = 1000, 560
_MOST_FEATURES = 5
_SIDES = {"L": "left", "R": "right", "B": "both sides"}


def report_pdf(
    result: Result,
    *,
    calls: Sequence[ReaderCall] = (),
    source: Source | None = None,
    identify: bool = False,
    version: Version | None = None,
) -> bytes:
    """Only with `identify` does it name the patient, from the header of `source`, and the file."""
    if result.scan is None:
        raise InputError("The image could not be read, so there is nothing to report.")
    summary = Summary(result)
    content = {
        "forced": FORCED if result.forced else None,
        "reference": result.reference,
        "about": _about(summary),
        "identity": _identity(result, header_of(source) or Dataset()) if identify else [],
        "verdict": _verdict(summary),
        "meaning": [*summary.case_mix, *summary.track_record],
        "warnings": summary.cautions,
        "measurements": _measurements(summary) if result.marked else None,
        "loop": summary.loop_rows,
        "descriptors": _descriptors(summary),
        "calls": list(map(call_rows, calls)),
        "features": _features(summary),
        "limits": summary.limits,
        "heat": None if result.slide else summary.heat_map_note,
        "model": result.model and {"name": result.model.name, "digest": result.model.digest},
    }
    return typeset("report.typ", content, _pictures(summary, as_it_is=identify), version)


def _about(summary: Summary) -> str:
    scan = summary.scan
    parts = [
        str(summary.result.modality or "unknown kind of image").capitalize(),
        _SIDES.get(scan.tags.laterality),
        scan.tags.view,
        *scan.tags.modifiers,
        "whole slide" if scan.slide else None,
        f"{scan.full_shape[1]} × {scan.full_shape[0]} pixels",
        f"frame {scan.frame + 1} of {scan.frame_count}" if scan.frame_count > 1 else None,
    ]
    return ", ".join(filter(None, parts))


def _identity(result: Result, header: Dataset) -> list[Any]:
    study = {
        "Study date": shown_date(stated(header, "StudyDate")),
        "Accession": stated(header, "AccessionNumber"),
    }
    return fact_rows(who(header) | study | {"File": Path(result.image).name})


def _descriptors(summary: Summary) -> list[list[str]]:
    """Of the first finding, and of any other that a reader has described."""
    rows = descriptor_rows(summary.image_descriptors)
    for each in summary.findings:
        if not each.selected or any(own.confirmed for own in each.descriptors):
            rows += descriptor_rows(each.descriptors, f"{each.name}: ")
    return rows


def _verdict(summary: Summary) -> dict[str, Any]:
    result, finding = summary.result, summary.finding
    verdict = {"kind": summary.suspicion, "headline": summary.headline}
    if finding is None or summary.suspicion is None:
        text = with_shares(summary.classes) or summary.reason
        return verdict | {"text": text, "members": "", "scale": None}
    subject = summary.subject
    if len(result.findings) > 1 and not summary.is_pooled:
        subject = f"{summary.name.lower()}, the most suspicious,"
    return verdict | {
        "text": f"{summary.probability} estimated probability that {subject} {summary.claim}.",
        "members": with_shares(summary.members),
        "scale": {"at": summary.answer.score, "legend": summary.legend} | asdict(summary.bands),
    }


def _measurements(summary: Summary) -> dict[str, Any]:
    result, kind = summary.result, summary.result.marked[0].kind
    notes = [
        f"Outline: {result.segmentation}.",
        *_marked_by(summary),
        f"Scale: {summary.scale}."
        if summary.scale
        else "No scale is known, so sizes are in pixels.",
    ]
    notes += [f"{name}: {value}." for name, value in summary.slide_facts.items()]
    if (more := len(result.findings) - MOST_FINDINGS) > 0:
        notes.append(f"{more} more, with lower scores, are not listed.")
    sizes = ["Length × width", "Area"] if kind.is_lesion else ["Size", "Tissue"]
    rows = [each for each in summary.findings if each.selected < MOST_FINDINGS or not each.finding]
    return {
        "head": ["Finding", *sizes, "Box (x0, y0, x1, y1)", "Malignant", "Answer"],
        "rows": list(map(_row, rows)),
        "note": " ".join(notes),
    }


def _marked_by(summary: Summary) -> list[str]:
    """Only where the findings are partly a reader's, and partly the model's."""
    marked = summary.result.marked
    hers = [
        each.name
        for each in summary.findings
        if marked[each.selected].region.origin is not Origin.AUTOMATIC
    ]
    return [f"Marked by the reader: {listed(hers)}."] * (0 < len(hers) < len(marked))


def _row(summary: Summary) -> list[str]:
    finding = summary.result.marked[summary.selected]
    box, size = finding.region.box, summary.size
    found = summary.result.slide
    each, unit = (found.microns, "µm") if found and found.scale_known else (1, "px")
    tile = [
        f"{each * box.width:.0f} × {each * box.height:.0f} {unit}",
        f"{finding.region.inside.mean():.0%}",
    ]
    unscored = "–" if summary.finding else summary.headline
    return [
        summary.name,
        *([size.extent, size.surface] if size else tile),
        ", ".join(map(str, box)),
        *([summary.probability, summary.headline] if summary.suspicion else ["–", unscored]),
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
    presentation = presented(summary.scan)
    result, scan = presentation.result(summary.result), presentation.scan
    # A refused image may be anything, such as a scanned referral letter.
    if result.status is Status.REFUSED and not as_it_is:
        return None
    pixels = scan.pixels if as_it_is else without_text(result)
    overview = outlined_area(result, pixels, Box.whole(scan.shape), _OVERVIEW_SIDE)
    if len(result.marked) > 1:
        overview = _numbered(overview, result.marked[:MOST_FINDINGS], scan.shape)
    hidden = "" if as_it_is else ", smoothed to hide any text. Fine detail is lost"
    shown = {f"The {'slide' if result.slide else 'image'}{hidden}": overview}
    if result.slide and (first := summary.finding):
        region = replace(result, scan=part_of(summary.scan, first.region.box), findings=())
        assert region.scan is not None
        close = region.scan.pixels if as_it_is else without_text(region)
        shown[summary.name] = draw.in_colour(close, _CLOSE_UP_SIDE)
        grey = pixels.mean(axis=-1)
        shown["Map: blue low, orange high"] = draw.slide_map(result.slide, grey, _CLOSE_UP_SIDE)
    elif first := Summary(result).finding:
        area = first.heat_map.frame.clipped(scan.shape)
        shown[summary.name] = outlined_area(result, pixels, area, _CLOSE_UP_SIDE)
        if not first.heat_map.empty:
            shown["Heat map"] = draw.with_heat(result, pixels, area, _CLOSE_UP_SIDE)
    return {
        "figures": [figure(title, each) for title, each in shown.items()],
        "ramp": draw.HEAT_RAMP[::51].tolist(),
    }


def outlined_area(
    result: Result, pixels: NDArray[np.float32], area: Box, side: int
) -> draw.Picture:
    inside = painted((each.region for each in result.marked), pixels.shape)
    for finding in result.findings:
        if profile_of(str(result.modality)).tiled and finding.region.origin is not Origin.MASK:
            # The whole tile: ink on glass passes for tissue, whose outline would spell it out.
            inside[finding.region.box.slices] = True
    return draw.outlined(draw.in_colour(pixels[area.slices], side), inside[area.slices], draw.CYAN)


def _numbered(
    picture: draw.Picture, findings: Sequence[Finding | UnscoredFinding], shape: tuple[int, int]
) -> draw.Picture:
    image, font = Image.fromarray(picture), ImageFont.load_default(max(picture.shape) // 24)
    pen, scale = ImageDraw.Draw(image), max(picture.shape) / max(shape)
    for number, finding in enumerate(findings, start=1):
        corner = scale * finding.region.box.x0 + 4, scale * finding.region.box.y0
        pen.text(corner, str(number), draw.CYAN, font, stroke_width=3, stroke_fill="black")
    return np.asarray(image)
