"""From plain values to a PDF/A file, set by Typst."""

import io
import json
import logging
from collections.abc import Mapping
from datetime import date
from importlib import metadata
from pathlib import Path
from typing import Any, cast

import typst
from PIL import Image
from pydicom import Dataset

from breastfusion.analysis.illustrations import Picture
from breastfusion.imaging.dicom.header import shown_date
from breastfusion.records.calls import ReaderCall
from breastfusion.reporting.header import person, stated
from breastfusion.reporting.pdf.fonts import families, fonts, paragraphs, printable, unprinted_note
from breastfusion.reporting.versions import Version
from breastfusion.reporting.wording import NOTICE

_log = logging.getLogger(__name__)


def typeset(
    template: str,
    content: Mapping[str, Any],
    pictures: object,
    version: Version | None = None,
    *,
    png: bool = False,
) -> bytes:
    """`png` is for a template of one page."""
    usual = {
        "notice": NOTICE,
        "version": metadata.version("breastfusion"),
        "issued": version and {"name": version.name, "revision": version.revision},
    }
    usual_and_own = {"date": date.today().timetuple()[:3], **usual, **content}
    # Text reaches Typst as data, so none of it is ever read as markup.
    text = json.dumps(_printable(usual_and_own), ensure_ascii=False)
    if note := unprinted_note(text):
        _log.warning(note)
    inputs = {
        "content": text,
        "pictures": json.dumps(pictures),
        "families": json.dumps(families()),
        "spelled": json.dumps(note),
    }
    path = Path(__file__).with_name(template)
    compiler = typst.Compiler(path, font_paths=fonts(), sys_inputs=inputs)
    if png:
        return cast(bytes, compiler.compile(format="png", ppi=220))
    # Under PDF/A, an empty box would be an error and not pass unseen.
    return cast(bytes, compiler.compile(format="pdf", pdf_standards="a-2b"))


def fact_rows(facts: Mapping[str, str | None]) -> list[Any]:
    """Those with a value, which may be a user's text."""
    return [(name, paragraphs(value)) for name, value in facts.items() if value]


def who(header: Dataset) -> dict[str, str]:
    return {
        "Patient": person(stated(header, "PatientName")),
        "Patient ID": stated(header, "PatientID"),
        "Born": shown_date(stated(header, "PatientBirthDate")),
    }


def call_rows(call: ReaderCall) -> list[Any]:
    return fact_rows(
        {
            "Assessment": call.assessment,
            "Reader": call.reader,
            "Recorded": f"{call.made_at:%Y-%m-%d %H:%M %Z}",
            "Note": call.note.strip(),
        }
    )


def figure(caption: str, picture: Picture) -> dict[str, Any]:
    """As numbers, since Typst's inputs are text and a temporary file could be left behind."""
    buffer = io.BytesIO()
    Image.fromarray(picture).save(buffer, "JPEG", quality=90)
    return {"caption": caption, "jpeg": list(buffer.getvalue())}


def _printable(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _printable(each) for key, each in value.items()}
    if isinstance(value, list | tuple):
        return [_printable(each) for each in value]
    return printable(value) if isinstance(value, str) else value
