"""The worklist as a table, with a row for each case and reader, or as an object for each case."""

import tempfile
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cache
from typing import IO, Any

import numpy as np

from breastfusion.errors import BreastFusionError, InputError
from breastfusion.learning.calibration import at_prevalence
from breastfusion.records.descriptors import Confirmed
from breastfusion.records.result import Result, Status
from breastfusion.reporting.header import header_of, person, stated
from breastfusion.worklist.listing import Entry, Filters, Listing, Order
from breastfusion.worklist.sheets import Row, Value
from breastfusion.worklist.store import Store

_IDENTIFYING = ("file", "patient", "first_note", "last_note")
_UNANSWERED = {"waiting": "Not yet analysed.", "hidden": "Read blind, and not yet called."}
_SCORED = ("ok", "uncertain")
_CASES_AT_ONCE = 100


class _Radiomics:
    """The heading needs every case's names first, since a small lesion has fewer. Meanwhile the
    bare numbers wait in a file, as those of 5,000 cases would take hundreds of MB to hold."""

    def __init__(self, file: IO[bytes]) -> None:
        self.columns: dict[str, int] = {}
        # Why a case has none. A damaged one stops no other.
        self.problems: dict[int, str] = {}
        self._file = file
        self._places: dict[tuple[str, ...], Any] = {}
        self._kept: dict[int, tuple[int, Any]] = {}

    def gather(self, store: Store, numbers: Sequence[int]) -> None:
        measured = store.measured(numbers)
        for number in numbers:
            try:
                values = measured[number] if number in measured else store.radiomics(number)
            except BreastFusionError as error:
                self.problems[number] = str(error)
                continue
            if (places := self._places.get(names := tuple(values))) is None:
                found = [self.columns.setdefault(name, len(self.columns)) for name in names]
                places = self._places[names] = np.array(found, int)
            self._kept[number] = self._file.tell(), places
            self._file.write(np.fromiter(values.values(), float).data)

    def of(self, entry: Entry) -> list[float]:
        row = np.full(len(self.columns), np.nan)
        if entry.status in _SCORED and entry.number in self._kept:
            start, places = self._kept[entry.number]
            self._file.seek(start)
            row[places] = np.frombuffer(self._file.read(row.itemsize * len(places)))
        return row.tolist()


def export_table(
    listing: Listing,
    filters: Filters,
    *,
    identified: bool = False,
    prevalences: Mapping[str, float] | None = None,
) -> Iterator[Row]:
    """`identified` adds what may name a patient: file names, patient ids and notes.
    `prevalences` are the reader's own, by modality."""
    store, numbers = listing.store, listing.numbers(filters)
    batches = [numbers[at : at + _CASES_AT_ONCE] for at in range(0, len(numbers), _CASES_AT_ONCE)]
    calibrated, columns = cache(store.calibrated_prevalence), list[str]()
    with tempfile.TemporaryFile() as file:
        radiomics = _Radiomics(file)
        for entries in map(listing.entries_of, batches):
            radiomics.gather(store, [each.number for each in entries if each.status in _SCORED])
        for entry in (each for batch in batches for each in listing.entries_of(batch)):
            own = (prevalences or {}).get(entry.modality or "")
            case = _case(entry) | {"reason": radiomics.problems.get(entry.number, entry.reason)}
            if own and entry.probability and (mix := calibrated(entry.model_digest)):
                adjusted = at_prevalence(entry.probability, calibrated=mix, own=own)
                case |= {"your_prevalence": own, "probability_at_your_prevalence": adjusted}
            if identified:
                case["patient"] = _patient(store, entry)
            rows = [case | _calls(entry, call.reader) for call in entry.last_calls]
            rows = rows or [case | _calls(entry, None)]
            if not columns:
                columns = [name for name in rows[0] if identified or name not in _IDENTIFYING]
                yield [*columns, *radiomics.columns]
            measured = radiomics.of(entry)
            yield from ([*(row[name] for name in columns), measured] for row in rows)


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
