"""The store as one reader may see it. Every list, export and summary reads through `_SEEN`."""

import json
import sqlite3
from collections import defaultdict
from dataclasses import dataclass
from datetime import datetime
from enum import StrEnum
from pathlib import Path

from breastfusion.records.calls import ReaderCall, reader_key
from breastfusion.worklist.rows import deleted
from breastfusion.worklist.store import Store

# Until her first call.
_ANSWERS = (
    *("modality", "model_name", "model_digest", "first_answer", "first_probability"),
    *("answer", "probability", "disagreement", "held_out_answer", "held_out_probability"),
)
# Until her call is final. The names of files and patients often give the diagnosis away.
_TRUTHS = {
    "patient": "patient",
    "patient_key": "patient_key",
    "image": "folder || '/image'",
    "truth": "iif(other_truth IS NULL, truth, NULL)",
    "conflict": "min(truth, other_truth) || ' and ' || max(truth, other_truth)",
}

_SEEN = f"""
WITH marked AS (
    SELECT *, blind AND number NOT IN (SELECT number FROM calls WHERE reader_key = :me) AS hidden,
        number IN (SELECT number FROM final_calls WHERE reader_key = :me) AS final
    FROM cases
), seen AS (
    SELECT number, revision, added_at, blind, hidden, final, caution, outline_key,
        modality IS 'histology' AS slide,
        iif(hidden, NULL, image_key) AS image_key,
        iif(hidden AND status NOT IN ('waiting', 'error'), 'hidden', status) AS status,
        iif(blind AND NOT final AND status != 'error', NULL, name) AS name,
        iif(hidden AND status != 'error', NULL, reason) AS reason,
        NOT hidden AND latest_file IS NOT first_file AS edited,
        NOT hidden AND forced AS forced,
        NOT hidden AND trained_on AS trained_on,
        NOT hidden AND status != 'waiting' AND latest_file IS NOT NULL AS has_result,
        {", ".join(f"iif(hidden, NULL, {column}) AS {column}" for column in _ANSWERS)},
        {", ".join(f"iif(blind AND NOT final, NULL, {sql}) AS {c}" for c, sql in _TRUTHS.items())}
    FROM marked
)
"""
_FLAGS = ("blind", "hidden", "final", "slide", "edited", "forced", "trained_on", "has_result")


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
class View:
    """Which cases, in what order. An empty filter lets all through."""

    order: Order = Order.SUSPICION
    # Of "lower", "uncertain", "higher" and "no_finding".
    answers: tuple[str, ...] = ()
    # Of a result's statuses, "waiting" and "hidden".
    statuses: tuple[str, ...] = ()
    # The least gap between the highest and the lowest member's probability.
    disagreement: float = 0.0
    read_by: str | None = None
    # Without a call by the reader who looks.
    unread: bool = False


@dataclass(frozen=True)
class RecordedCall(ReaderCall):
    # Made before the reader could see the model's answer.
    blind: bool


@dataclass(frozen=True)
class Entry:
    """One case. While it is `hidden`, all that could sway the reader is None or empty. While it
    is `concealed`, so are its truth, its names and other readers' calls."""

    number: int
    revision: int
    added_at: datetime
    blind: bool
    hidden: bool
    # Her call can no longer be revised.
    final: bool
    caution: str | None
    # Takes a diagnosis, and not a BI-RADS category.
    slide: bool
    status: str
    name: str | None
    reason: str | None
    edited: bool
    forced: bool
    # The model learned from this image or its patient.
    trained_on: bool
    has_result: bool
    image: Path | None
    # As in `copies`.
    image_key: str | None
    outline_key: str | None
    patient: str | None
    patient_key: str | None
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
    def concealed(self) -> bool:
        return self.blind and not self.final

    @property
    def last_calls(self) -> list[RecordedCall]:
        """Each reader's."""
        return list({reader_key(call.reader): call for call in self.calls}.values())

    def calls_by(self, reader: str | None) -> list[RecordedCall]:
        return [call for call in self.calls if reader_key(call.reader) == reader_key(reader)]


class Listing:
    def __init__(self, store: Store, reader: str | None) -> None:
        self.store = store
        self._me = {"me": reader_key(reader)}

    def numbers(self, view: View) -> list[int]:
        rows = self._select("number", view, f"ORDER BY {_ORDERS[view.order]}")
        return [number for [number] in rows]

    def count(self, view: View) -> int:
        return int(self._select("count(*)", view)[0][0])

    def entries(self, view: View, *, start: int = 0, limit: int = -1) -> list[Entry]:
        paging = f"ORDER BY {_ORDERS[view.order]} LIMIT {limit:d} OFFSET {start:d}"
        return self._entries([number for [number] in self._select("number", view, paging)])

    def entry(self, number: int) -> Entry:
        for entry in self._entries([number]):
            return entry
        raise deleted(number)

    def waiting(self) -> int:
        with self.store.database.reading() as connection:
            query = "SELECT count(*) FROM cases WHERE status = 'waiting'"
            return int(connection.execute(query).fetchone()[0])

    def concealed_images(self) -> frozenset[str]:
        """The digests of the files and pixels of the cases whose truth she may not yet see."""
        with self.store.database.reading() as connection:
            rows = connection.execute(
                f"{_SEEN} SELECT image_key, pixel_digest FROM marked WHERE blind AND NOT final",
                self._me,
            )
            return frozenset(each for key, pixels in rows for each in (key[:64], pixels) if each)

    def conflicts(self) -> list[int]:
        """The cases that came with two labels."""
        with self.store.database.reading() as connection:
            query = "SELECT number FROM cases WHERE other_truth IS NOT NULL ORDER BY number"
            return [number for [number] in connection.execute(query)]

    def readers(self) -> list[str]:
        with self.store.database.reading() as connection:
            query = "SELECT reader FROM calls GROUP BY reader_key ORDER BY reader_key"
            return [reader for [reader] in connection.execute(query)]

    def _select(self, columns: str, view: View, ending: str = "") -> list[sqlite3.Row]:
        called = "number IN (SELECT number FROM calls WHERE reader_key = {})"
        conditions = {
            "answer IN (SELECT value FROM json_each(:answers))": view.answers,
            "status IN (SELECT value FROM json_each(:statuses))": view.statuses,
            "disagreement >= :disagreement": view.disagreement,
            called.format(":read_by"): view.read_by,
            "NOT " + called.format(":me"): view.unread,
        }
        where = " AND ".join(sql for sql, wanted in conditions.items() if wanted) or "TRUE"
        values = self._me | {
            "answers": json.dumps(view.answers),
            "statuses": json.dumps(view.statuses),
            "disagreement": view.disagreement,
            "read_by": reader_key(view.read_by),
        }
        with self.store.database.reading() as connection:
            query = f"{_SEEN} SELECT {columns} FROM seen WHERE {where} {ending}"
            return connection.execute(query, values).fetchall()

    def _entries(self, numbers: list[int]) -> list[Entry]:
        among = "number IN (SELECT value FROM json_each(:numbers))"
        values = self._me | {"numbers": json.dumps(numbers)}
        calls = defaultdict(list)
        with self.store.database.reading() as connection:
            rows = connection.execute(f"{_SEEN} SELECT * FROM seen WHERE {among}", values)
            found = {row["number"]: row for row in rows}
            for call in connection.execute(
                f"SELECT * FROM calls WHERE {among} ORDER BY id", values
            ):
                calls[call["number"]].append(call)
        return [self._entry(found[number], calls[number]) for number in numbers if number in found]

    def _entry(self, row: sqlite3.Row, calls: list[sqlite3.Row]) -> Entry:
        fields = dict(row)
        fields |= {flag: bool(row[flag]) for flag in _FLAGS}
        fields["added_at"] = datetime.fromisoformat(row["added_at"])
        fields["image"] = row["image"] and self.store.files.folder / row["image"]
        concealed = row["blind"] and not row["final"]
        shown = (call for call in calls if not concealed or call["reader_key"] == self._me["me"])
        return Entry(
            **fields,
            readers=tuple({call["reader_key"]: call["reader"] for call in calls}.values()),
            calls=tuple(map(_call, shown)),
        )


def _call(row: sqlite3.Row) -> RecordedCall:
    made_at = datetime.fromisoformat(row["made_at"])
    return RecordedCall(row["reader"], row["assessment"], row["note"], made_at, bool(row["blind"]))
