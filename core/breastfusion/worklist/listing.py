"""The store as one reader may see it. Every list, export and summary reads through `_SEEN`."""

import json
import re
import sqlite3
import unicodedata
from collections import defaultdict
from dataclasses import dataclass
from datetime import date, datetime
from enum import StrEnum
from functools import partial
from typing import Any

import msgspec

from breastfusion.errors import StoreError
from breastfusion.modalities.profile import profile_of
from breastfusion.records.calls import ReaderCall, reader_key
from breastfusion.words import first_few
from breastfusion.worklist.database import read_case
from breastfusion.worklist.store import Store

# Until her first call.
_ANSWERS = (
    *("image_key", "modality", "model_name", "model_digest", "first_answer", "first_probability"),
    *("answer", "probability", "disagreement", "held_out_answer", "held_out_probability"),
)
# Until her call is final. The names of files and patients often give the diagnosis away.
_TRUTHS = {
    "name": "name",
    "patient": "patient",
    "patient_key": "patient_key",
    "person": "person",
    "image": "folder || '/image'",
    "truth": "iif(other_truth IS NULL, truth, NULL)",
    "conflict": "min(truth, other_truth) || ' and ' || max(truth, other_truth)",
}

_CALLED = "number IN (SELECT number FROM calls WHERE reader_key = {})"
_FINAL = "number IN (SELECT number FROM final_calls WHERE reader_key = :me)"
_SEEN = f"""
WITH marked AS (
    SELECT *, blind AND NOT {_CALLED.format(":me")} AS hidden,
        {_FINAL} AS final, blind AND NOT {_FINAL} AS concealed
    FROM cases
), seen AS (
    SELECT number, added_at, blind, hidden, concealed, final, caution, outline_key,
        modality AS assessed_as, folder, patient_record, study_date, side, view,
        iif(hidden AND status NOT IN ('waiting', 'error'), 'hidden', status) AS status,
        iif(hidden AND status != 'error', NULL, reason) AS reason,
        NOT hidden AND latest_file IS NOT first_file AS edited,
        NOT hidden AND forced AS forced,
        NOT hidden AND trained_on AS trained_on,
        NOT hidden AND status != 'waiting' AND latest_file IS NOT NULL AS has_result,
        {", ".join(f"iif(hidden, NULL, {column}) AS {column}" for column in _ANSWERS)},
        {", ".join(f"iif(concealed, NULL, {sql}) AS {column}" for column, sql in _TRUTHS.items())}
    FROM marked
)
"""
# A search must not tell whose a blind case is.
_SEARCHED = """has_words(
    person, patient, name, (SELECT name FROM patients WHERE record = patient_record)
) AND patient_record NOT IN (SELECT patient_record FROM marked WHERE concealed)"""


class Order(StrEnum):
    SUSPICION = "Suspicion"
    DISAGREEMENT = "Disagreement"
    STATUS = "Status"
    READER = "Reader"
    ADDED = "Number"


_FIRST_READER = "(SELECT min(reader_key) FROM calls WHERE number = seen.number)"
_ORDERS = {
    Order.SUSPICION: "probability DESC NULLS LAST, number",
    Order.DISAGREEMENT: "disagreement DESC NULLS LAST, number",
    Order.STATUS: "status, probability DESC NULLS LAST, number",
    Order.READER: f"{_FIRST_READER} NULLS LAST, number",
    Order.ADDED: "number",
}


@dataclass(frozen=True, kw_only=True)
class Filters:
    """Which cases, in what order. An empty filter lets all through."""

    order: Order = Order.SUSPICION
    # Of "lower", "uncertain", "higher", "no_finding" and "unscored".
    answers: tuple[str, ...] = ()
    # Of a result's statuses, "waiting" and "hidden".
    statuses: tuple[str, ...] = ()
    # The least gap between the highest and the lowest member's probability.
    disagreement: float = 0.0
    read_by: str | None = None
    # Without a call by the reader who looks.
    unread: bool = False
    # Words that all occur in the name, the id or the file's name.
    search: str = ""
    since: date | None = None
    until: date | None = None
    modalities: tuple[str, ...] = ()


@dataclass(frozen=True)
class RecordedCall(ReaderCall):
    # Made before the reader could see the model's answer.
    blind: bool


@dataclass(frozen=True)
class Entry:
    """One case. While it is `hidden`, all that could sway the reader is None or empty. While it
    is `concealed`, so are its truth, its names and other readers' calls."""

    number: int
    added_at: datetime
    blind: bool
    hidden: bool
    concealed: bool
    # Her call can no longer be revised.
    final: bool
    caution: str | None
    # Which of ASSESSMENTS a call on it takes. None while it waits or has failed.
    assessment_kind: str | None
    # What the image shows tells these, so they are never hidden.
    assessed_as: str | None
    study_date: str | None
    side: str | None
    view: str | None
    # Its id among its patient's images, and hers.
    folder: str
    patient_record: str
    status: str
    name: str | None
    reason: str | None
    edited: bool
    forced: bool
    # The model learned from this image or its patient.
    trained_on: bool
    has_result: bool
    # Below the store's folder of cases.
    image: str | None
    # As in `copies`.
    image_key: str | None
    outline_key: str | None
    patient: str | None
    patient_key: str | None
    # The name and id in its header.
    person: str | None
    truth: str | None
    # The labels that came with it, if they differ. It then has no truth.
    conflict: str | None
    modality: str | None
    model_name: str | None
    model_digest: str | None
    first_answer: str | None
    first_probability: float | None
    answer: str | None
    probability: float | None
    disagreement: float | None
    held_out_answer: str | None
    held_out_probability: float | None
    # Who has read it is no secret, but what they said is.
    readers: tuple[str, ...]
    # Oldest first.
    calls: tuple[RecordedCall, ...]

    @property
    def can_be_made_final(self) -> bool:
        """She has called it, and may still revise."""
        return self.concealed and not self.hidden

    @property
    def last_calls(self) -> list[RecordedCall]:
        """Each reader's."""
        return list({reader_key(call.reader): call for call in self.calls}.values())

    def calls_by(self, reader: str | None) -> list[RecordedCall]:
        return [call for call in self.calls if reader_key(call.reader) == reader_key(reader)]


@dataclass(frozen=True)
class PatientEntry:
    """Nothing of one of her cases may give away another that is being read blind."""

    record: str
    # What a reader calls her.
    own_name: str | None
    # By number.
    cases: tuple[Entry, ...]

    @property
    def hidden(self) -> bool:
        return any(case.hidden and case.status != "error" for case in self.cases)

    @property
    def concealed(self) -> bool:
        return any(case.concealed and case.status != "error" for case in self.cases)

    @property
    def name(self) -> str:
        cases = self.cases
        names = [self.own_name, *(c.person for c in cases), *(c.patient for c in cases)]
        names = [] if self.concealed else [*names, cases[0].name]
        return next(filter(None, names), f"Patient of case {cases[0].number}")

    @property
    def most_suspicious(self) -> Entry | None:
        scored = [case for case in self.cases if case.answer and not self.hidden]
        ranks = {"higher": 3, "uncertain": 2, "unscored": 2, "lower": 1}
        return max(
            scored, key=lambda c: (ranks.get(c.answer or "", 0), c.probability or 0), default=None
        )


class Listing:
    def __init__(self, store: Store, reader: str | None) -> None:
        self.store = store
        self._me = {"me": reader_key(reader)}

    def numbers(self, filters: Filters, *, start: int = 0, limit: int = -1) -> list[int]:
        paging = f"ORDER BY {_ORDERS[filters.order]} LIMIT {limit:d} OFFSET {start:d}"
        return self._select("number", filters, paging)

    def count(self, filters: Filters) -> int:
        return self._select("count(*)", filters)[0]

    def entries(self, filters: Filters, *, start: int = 0, limit: int = -1) -> list[Entry]:
        return self.entries_of(self.numbers(filters, start=start, limit=limit))

    def entries_of(self, numbers: list[int]) -> list[Entry]:
        with self.store.database.reading() as connection:
            return self._entries(connection, numbers)

    def entry(self, number: int) -> Entry:
        with self.store.database.reading() as connection:
            return self._entries(connection, [read_case(connection, number)["number"]])[0]

    def patients(self, filters: Filters, *, start: int = 0, limit: int = -1) -> list[PatientEntry]:
        """Those with a case that fits the filters, the latest added first."""
        paging = f"GROUP BY 1 ORDER BY max(number) DESC LIMIT {limit:d} OFFSET {start:d}"
        return self._patients(self._select("patient_record", filters, paging))

    def count_patients(self, filters: Filters) -> int:
        return self._select("count(DISTINCT patient_record)", filters)[0]

    def patient(self, record: str) -> PatientEntry:
        for found in self._patients([record]):
            return found
        raise StoreError("This patient is not in the worklist. She may have been deleted.")

    def _patients(self, records: list[str]) -> list[PatientEntry]:
        among, values = "IN (SELECT value FROM json_each(?))", (json.dumps(records),)
        with self.store.database.reading() as connection:
            query = f"SELECT number FROM cases WHERE patient_record {among} ORDER BY 1"
            numbers = [number for [number] in connection.execute(query, values)]
            cases = defaultdict(list)
            for entry in self._entries(connection, numbers):
                cases[entry.patient_record].append(entry)
            query = f"SELECT record, name FROM patients WHERE record {among}"
            names = dict(connection.execute(query, values).fetchall())
        return [PatientEntry(r, names.get(r), tuple(cases[r])) for r in records if r in cases]

    def concealed_images(self) -> frozenset[str]:
        """The digests of the files and pixels of the cases whose truth she may not yet see."""
        query = f"{_SEEN} SELECT image_key, pixel_digest FROM marked WHERE concealed"
        rows = self.store.database.rows(query, self._me)
        return frozenset(each for key, pixels in rows for each in (key[:64], pixels) if each)

    def waiting(self) -> list[int]:
        return self._numbers_where("status = 'waiting'")

    def blind(self) -> list[int]:
        return self._numbers_where("blind")

    def conflicts(self) -> list[int]:
        """The cases that came with two labels."""
        return self._numbers_where("other_truth IS NOT NULL")

    def readers(self) -> list[str]:
        query = "SELECT reader FROM calls GROUP BY reader_key ORDER BY reader_key"
        return self.store.database.column(query)

    def _numbers_where(self, condition: str) -> list[int]:
        return self.store.database.column(f"SELECT number FROM cases WHERE {condition} ORDER BY 1")

    def _select(self, column: str, filters: Filters, ending: str = "") -> list[Any]:
        conditions = {
            "answer IN (SELECT value FROM json_each(:answers))": filters.answers,
            "status IN (SELECT value FROM json_each(:statuses))": filters.statuses,
            "disagreement >= :disagreement": filters.disagreement,
            _CALLED.format(":read_by"): filters.read_by,
            "NOT " + _CALLED.format(":me"): filters.unread,
            _SEARCHED: filters.search.strip(),
            "study_date >= :since": filters.since,
            "study_date <= :until": filters.until,
            "assessed_as IN (SELECT value FROM json_each(:modalities))": filters.modalities,
        }
        where = " AND ".join(sql for sql, wanted in conditions.items() if wanted) or "TRUE"
        values = self._me | {
            "answers": json.dumps(filters.answers),
            "statuses": json.dumps(filters.statuses),
            "disagreement": filters.disagreement,
            "read_by": reader_key(filters.read_by),
            "since": filters.since and f"{filters.since:%Y%m%d}",
            "until": filters.until and f"{filters.until:%Y%m%d}",
            "modalities": json.dumps(filters.modalities),
        }
        query = f"{_SEEN} SELECT {column} FROM seen WHERE {where} {ending}"
        with self.store.database.reading() as connection:
            connection.create_function("has_words", -1, partial(_has, _folded(filters.search)))
            return [value for [value] in connection.execute(query, values)]

    def _entries(self, connection: sqlite3.Connection, numbers: list[int]) -> list[Entry]:
        among = "WHERE number IN (SELECT value FROM json_each(:numbers))"
        values = self._me | {"numbers": json.dumps(numbers)}
        calls = defaultdict(list)
        for call in connection.execute(f"SELECT * FROM calls {among} ORDER BY id", values):
            calls[call["number"]].append(dict(call))
        rows = connection.execute(f"{_SEEN} SELECT * FROM seen {among}", values)
        found = {row["number"]: self._entry(dict(row), calls[row["number"]]) for row in rows}
        return [found[number] for number in numbers if number in found]

    def _entry(self, row: dict[str, Any], calls: list[dict[str, Any]]) -> Entry:
        tiled = row["assessed_as"] and profile_of(row["assessed_as"]).tiled
        analysed = row["status"] not in ("waiting", "error")
        row["assessment_kind"] = ("Diagnosis" if tiled else "BI-RADS") if analysed else None
        row["readers"] = list({call["reader_key"]: call["reader"] for call in calls}.values())
        hers = [call for call in calls if call["reader_key"] == self._me["me"]]
        row["calls"] = hers if row["concealed"] else calls
        return msgspec.convert(row, Entry, strict=False)


def _folded(text: str) -> str:
    """So that "muller" finds Müller."""
    letters = unicodedata.normalize("NFKD", text.casefold())
    return "".join(each for each in letters if not unicodedata.combining(each))


def _has(words: str, *texts: str | None) -> bool:
    text = _folded(" ".join(filter(None, texts)))
    return all(word in text for word in re.findall(r"[^\s,^]+", words))


def numbered(numbers: list[int]) -> str:
    """The first few, for a sentence."""
    return f"case{'s' * (len(numbers) > 1)} {first_few([*map(str, numbers)], 20)}"
