"""The worklist as a table, with a row for each case and reader, or as an object for each case."""

import csv
import io
import math
import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cache
from typing import Any

import openpyxl
from openpyxl.cell import WriteOnlyCell
from openpyxl.cell.cell import ILLEGAL_CHARACTERS_RE

from breastfusion.errors import BreastFusionError, InputError
from breastfusion.learning.calibration import at_prevalence
from breastfusion.records.descriptors import Confirmed
from breastfusion.records.result import Result, Status
from breastfusion.reporting.header import header_of, person, stated
from breastfusion.worklist.listing import Entry, Filters, Listing, Order
from breastfusion.worklist.store import Store

Value = str | float | None
Table = Iterator[Sequence[Value]]

_IDENTIFYING = ("file", "patient", "first_note", "last_note")
_UNANSWERED = {"waiting": "Not yet analysed.", "hidden": "Read blind, and not yet called."}
_FORMULA_START = re.compile(r"""((?:^|[;\t\r\n])\s*+"*+)(?=[=+@-])""")


def export_table(
    listing: Listing,
    filters: Filters,
    *,
    identified: bool = False,
    prevalences: Mapping[str, float] | None = None,
) -> Table:
    """`identified` adds what may name a patient: file names, patient ids and notes.
    `prevalences` are the reader's own, by modality."""
    store, entries = listing.store, listing.entries(filters)
    if not entries:
        return
    # Read twice, since 5,000 cases' values would take hundreds of MB to hold.
    features = list({name: None for entry in entries for name in _radiomics(store, entry)[0]})
    calibrated = cache(store.calibrated_prevalence)
    for entry in entries:
        values, reason = _radiomics(store, entry)
        own = (prevalences or {}).get(entry.modality or "")
        case = _case(entry) | {"reason": reason}
        if own and entry.probability and (mix := calibrated(entry.model_digest)):
            adjusted = at_prevalence(entry.probability, calibrated=mix, own=own)
            case |= {"your_prevalence": own, "probability_at_your_prevalence": adjusted}
        if identified:
            case["patient"] = _patient(store, entry)
        rows = [case | _calls(entry, call.reader) for call in entry.last_calls]
        rows = rows or [case | _calls(entry, None)]
        columns = [name for name in rows[0] if identified or name not in _IDENTIFYING]
        if entry is entries[0]:
            yield [*columns, *features]
        measured = [values.get(name) for name in features]
        yield from ([*(row[name] for name in columns), *measured] for row in rows)


def export_objects(listing: Listing, *, identified: bool = False) -> Iterator[dict[str, Any]]:
    """Each case's result after any edit, as `analyze` prints it, with its calls and truth."""
    for entry in listing.entries(Filters(order=Order.ADDED)):
        fields = Result("", Status.ERROR).to_dict() | {"status": entry.status}
        fields["reason"] = entry.reason or _UNANSWERED.get(entry.status)
        if entry.has_result:
            try:
                record = listing.store.record(entry.number)
                record = replace(record, confirmed=Confirmed()) if entry.concealed else record
                fields = listing.store.results(record, record.scan())[-1].to_dict()
            except BreastFusionError as error:
                fields |= {"status": Status.ERROR, "reason": str(error)}
        fields["warnings"] = [*filter(None, [entry.caution]), *fields["warnings"]]
        calls = [
            {"reader": call.reader, "assessment": call.assessment, "blind": call.blind}
            | {"made_at": call.made_at.isoformat(), "note": call.note if identified else None}
            for call in entry.calls
        ]
        yield fields | {
            "case": entry.number,
            "image": (identified and entry.name) or f"Case {entry.number}",
            "patient": _patient(listing.store, entry) if identified else None,
            "edited": entry.edited,
            "calls": calls,
            "truth": entry.truth,
        }


def to_csv(table: Table) -> bytes:
    text = io.StringIO()
    csv.writer(text).writerows(map(_inert, row) for row in table)
    # Without the mark, Excel takes UTF-8 for the local code page.
    return text.getvalue().encode("utf-8-sig")


def to_excel(table: Table) -> bytes:
    book = openpyxl.Workbook(write_only=True)
    sheet = book.create_sheet("Worklist")
    sheet.freeze_panes = "B2"

    def cell(value: Value) -> object:
        if not isinstance(value, str):
            return value
        text = WriteOnlyCell(sheet, ILLEGAL_CHARACTERS_RE.sub(" ", value))
        # Or "=1+1" would be a formula.
        text.data_type = "s"
        return text

    for row in table:
        sheet.append([cell(value) for value in row])
    book.save(file := io.BytesIO())
    return file.getvalue()


def _inert(value: Value) -> Value:
    """A spreadsheet would run such a cell. Some split a line at semicolons and tabs as well."""
    if not isinstance(value, str):
        return value
    return _FORMULA_START.sub(r"\1'", value)


def _radiomics(store: Store, entry: Entry) -> tuple[dict[str, float], str | None]:
    """The values, and what is to be said about the case. A damaged one stops no other."""
    try:
        values = store.radiomics(entry.number) if entry.status in ("ok", "uncertain") else {}
    except BreastFusionError as error:
        return {}, str(error)
    return {name: value for name, value in values.items() if math.isfinite(value)}, entry.reason


def _patient(store: Store, entry: Entry) -> str | None:
    """As she came, or else by the file's header."""
    if entry.patient or not entry.image:
        return entry.patient
    with suppress(InputError):
        if (header := header_of(store.cases / entry.image)) is not None:
            return stated(header, "PatientID") or person(stated(header, "PatientName")) or None
    return None


def _case(entry: Entry) -> dict[str, Value]:
    def flag(holds: bool) -> int | None:
        return int(holds) if entry.has_result else None

    return {
        "case": entry.number,
        "file": entry.name,
        "patient": entry.patient,
        "added": entry.added_at.isoformat(),
        "modality": entry.modality,
        "status": entry.status,
        "reason": entry.reason,
        "answer": entry.answer,
        "probability_malignant": entry.probability,
        "your_prevalence": None,
        "probability_at_your_prevalence": None,
        "forced": flag(entry.forced),
        "trained_on": flag(entry.trained_on),
        "held_out_answer": entry.held_out_answer,
        "held_out_probability": entry.held_out_probability,
        "caution": entry.caution,
        "disagreement": entry.disagreement,
        "edited": flag(entry.edited),
        "unedited_answer": entry.first_answer,
        "unedited_probability": entry.first_probability,
        "model": entry.model_name,
        "model_digest": entry.model_digest,
        "truth": entry.truth,
        "conflicting_labels": entry.conflict,
    }


def _calls(entry: Entry, reader: str | None) -> dict[str, Value]:
    calls = entry.calls_by(reader)
    row: dict[str, Value] = {
        "reader": reader,
        "first_call_blind": int(calls[0].blind) if calls else None,
    }
    for which, place in (("first", 0), ("last", -1)):
        row[f"{which}_call"] = calls[place].assessment if calls else None
        row[f"{which}_note"] = calls[place].note if calls else None
        row[f"{which}_call_at"] = calls[place].made_at.isoformat() if calls else None
    return row
