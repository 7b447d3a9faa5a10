"""A result as a PDF/A file, set by Typst."""

import io
import json
from collections.abc import Sequence
from datetime import date
from importlib.metadata import version
from pathlib import Path
from typing import Any, cast

import typst
from PIL import Image

from breastfusion.analysis.illustrations import HEAT_RAMP, Picture
from breastfusion.errors import InputError
from breastfusion.imaging.region import Box
from breastfusion.imaging.source import Source
from breastfusion.records.calls import ReaderCall
from breastfusion.records.result import Result, Status
from breastfusion.reporting.burned_in import without_text
from breastfusion.reporting.header import header_of
from breastfusion.reporting.pdf.content import MOST_FINDINGS, content_of, identity_of
from breastfusion.reporting.pdf.fonts import fonts, printable
from breastfusion.reporting.pictures import numbered, with_heat, with_outlines
from breastfusion.reporting.wording import noun

_TEMPLATE = Path(__file__).with_name("report.typ")
_OVERVIEW_SIDE, _CLOSE_UP_SIDE = 1000, 560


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
    content = content_of(result, calls) | {
        "identity": identity_of(result, header_of(source)) if identify else [],
        "version": version("breastfusion"),
        "date": date.today().timetuple()[:3],
    }
    # Text reaches Typst as data, so none of it is ever read as markup.
    text = json.dumps(_printable(content), ensure_ascii=False)
    inputs = {
        "content": text,
        "pictures": json.dumps(_pictures(result, as_it_is=identify)),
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


def _pictures(result: Result, *, as_it_is: bool) -> dict[str, Any] | None:
    scan = result.scan
    assert scan is not None
    # A refused image may be anything, such as a scanned referral letter.
    if result.status is Status.REFUSED and not as_it_is:
        return None
    pixels = scan.pixels if as_it_is else without_text(result)
    overview = with_outlines(result, pixels, Box.whole(scan.shape), _OVERVIEW_SIDE)
    if len(result.findings) > 1:
        overview = numbered(overview, result, MOST_FINDINGS)
    hidden = "" if as_it_is else ", smoothed to hide any text. Fine detail is lost"
    shown = {f"The image{hidden}": overview}
    if result.findings:
        first, name = result.findings[0], f"{noun(result)} 1"
        area = first.heat_map.frame.clipped(scan.shape)
        shown[name] = with_outlines(result, pixels, area, _CLOSE_UP_SIDE)
        if not first.heat_map.empty:
            shown["Heat map"] = with_heat(result, pixels, area, _CLOSE_UP_SIDE)
    return {
        "figures": [{"caption": title, "jpeg": _jpeg(each)} for title, each in shown.items()],
        "ramp": HEAT_RAMP[::51].tolist(),
    }


def _jpeg(picture: Picture) -> list[int]:
    """As numbers, since Typst's inputs are text and a temporary file could be left behind."""
    buffer = io.BytesIO()
    Image.fromarray(picture).save(buffer, "JPEG", quality=90)
    return list(buffer.getvalue())
