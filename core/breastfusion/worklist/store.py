"""The case store: a database, a folder of files for each case, and a copy of each model used.

Files are written before the row that names them, and removed after it, so a process may be killed
at any moment. What a reader may see of the store is for `listing` to say.
"""

import hashlib
import random
import sqlite3
import zlib
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from uuid import uuid4

import msgspec
import numpy as np

from breastfusion.cards import read_card
from breastfusion.errors import InputError, ModelError
from breastfusion.imaging.scan import Scan, Spacing
from breastfusion.locations import data_root
from breastfusion.records.calls import POSITIVE, TRUTHS, reader_key
from breastfusion.records.result import Result
from breastfusion.worklist import rows
from breastfusion.worklist.case_files import CaseFiles
from breastfusion.worklist.copies import SAME_IMAGE, image_key
from breastfusion.worklist.database import Database
from breastfusion.worklist.errors import ConflictError, StoreError, WriteError
from breastfusion.worklist.model_copies import ModelCopies
from breastfusion.worklist.new_case import NewCase
from breastfusion.worklist.result_files import unpacked
from breastfusion.worklist.stored_case import StoredCase

MAX_ATTEMPTS = 3

_INTERRUPTED = (
    f"The analysis was cut off {MAX_ATTEMPTS} times, so this case was set aside. "
    "The image may need more memory than this computer has."
)


def store_folder() -> Path:
    return data_root() / "worklist"


class Store:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.files = CaseFiles(folder / "cases")
        self.database = Database(folder / "cases.sqlite", self.files.folder)
        self._models = ModelCopies(folder / "models")
        with self.database.reading() as connection:
            unfinished = connection.execute("SELECT 1 FROM unfinished").fetchone()
        if unfinished:
            with suppress(WriteError):
                self._remove_unfinished()

    def add(self, case: NewCase, *, blind: bool = False) -> int | None:
        """For analysis. None if it is here already; it then gains a truth or blinding it lacked."""
        return self._add(case, (), blind)

    def add_analysed(self, case: NewCase, first: Result, latest: Result) -> int:
        """A result that is here already is not stored again, and its case's number is given."""
        assert latest.scan is not None
        with self.database.reading() as connection:
            twins = connection.execute(
                "SELECT * FROM cases WHERE pixel_digest = ? OR image_key = ?",
                (latest.scan.digest, _image_key(case)),
            ).fetchall()
        for record in map(self.files.record, twins):
            if _holds(record, case, latest):
                return record.number
        if any(twin["blind"] for twin in twins):
            raise StoreError(
                "This image is in the worklist already, where it is being read blind. Another "
                "analysis of it can be added once its blinding has ended."
            )
        number = self._add(case, (first,) if latest is first else (first, latest), blind=False)
        assert number is not None
        return number

    def record(self, number: int) -> StoredCase:
        with self.database.reading() as connection:
            return self.files.record(rows.read(connection, number))

    def results(self, record: StoredCase, scan: Scan) -> list[Result]:
        """Each names the store's copy of its model."""
        results = []
        for result in map(unpacked, record.results):
            model = result.model and replace(
                result.model, folder=self._models.folder_of(result.model)
            )
            results.append(replace(result, scan=scan, model=model))
        return results

    def radiomics(self, number: int) -> dict[str, float]:
        """Of the first finding after any edit, at the reader's scale. Measured once a revision."""
        with self.database.reading() as connection:
            record = self.files.record(rows.read(connection, number))
            for [content] in connection.execute(
                "SELECT content FROM radiomics WHERE number = ? AND revision = ?",
                (number, record.revision),
            ):
                return msgspec.msgpack.decode(zlib.decompress(content), type=dict[str, float])
        if not record.results:
            return {}
        values = replace(unpacked(record.results[-1]), scan=record.scan()).radiomics
        with suppress(WriteError), self.database.writing() as connection:
            connection.execute(
                "REPLACE INTO radiomics SELECT number, ?, ? FROM cases WHERE number = ?",
                (record.revision, zlib.compress(msgspec.msgpack.encode(values), 1), number),
            )
        return values

    def calibrated_prevalence(self, model_digest: str | None) -> float | None:
        """None if the model's copy is lost."""
        with suppress(ModelError):
            return read_card(self.folder / "models" / str(model_digest)).prevalence
        return None

    def unmeasured(self) -> list[int]:
        with self.database.reading() as connection:
            found = connection.execute(
                "SELECT number FROM cases LEFT JOIN radiomics USING (number, revision)"
                " WHERE status IN ('ok', 'uncertain') AND radiomics.number IS NULL"
            )
            return [number for [number] in found]

    def start_next(self) -> StoredCase | None:
        """The case stays waiting, so one whose process is killed is simply taken again."""
        with self.database.reading() as connection:
            if not connection.execute("SELECT 1 FROM cases WHERE status = 'waiting'").fetchone():
                return None
        with self.database.writing() as connection:
            connection.execute(
                "UPDATE cases SET status = 'error', reason = ?"
                " WHERE status = 'waiting' AND attempts >= ?",
                (_INTERRUPTED, MAX_ATTEMPTS),
            )
            row = connection.execute(
                "SELECT * FROM cases WHERE status = 'waiting' ORDER BY number LIMIT 1"
            ).fetchone()
            if row:
                rows.update(connection, row["number"], attempts=row["attempts"] + 1)
            return self.files.record(row) if row else None

    def finish(self, number: int, result: Result) -> None:
        """Only a waiting case takes a result, so no later model can rewrite one."""
        with self.database.writing() as connection:
            if row := connection.execute(
                "SELECT * FROM cases WHERE number = ? AND status = 'waiting'", (number,)
            ).fetchone():
                self._keep_first(connection, row, result)

    def put_back(self, number: int) -> None:
        """After a failure that was not the case's own."""
        with self.database.writing() as connection:
            rows.update(connection, number, attempts=0)

    def analyse_again(self, number: int, *, force: bool = False) -> None:
        """Only a case that has no answer: one that failed, or was refused."""
        with self.database.writing() as connection:
            row = rows.read(connection, number)
            if row["status"] in ("error", "refused"):
                settings = self.files.record(row).settings
                settings = replace(settings, force=force or settings.force)
                rows.update(
                    connection,
                    number,
                    status="waiting",
                    reason=None,
                    attempts=0,
                    settings=msgspec.json.encode(settings),
                    revision=row["revision"] + 1,
                )

    def save_edit(self, number: int, revision: int, result: Result | None) -> int:
        """None goes back to the model's own outline. Returns the new revision."""
        with self.database.writing() as connection:
            row = rows.read_unchanged(connection, number, revision)
            self._keep_latest(connection, row, result)
            rows.update(connection, number, revision=revision + 1)
        with self.database.writing() as connection:
            self.files.remove_old_results(rows.read(connection, number))
        return revision + 1

    def save_scale(self, number: int, revision: int, spacings: tuple[Spacing, ...]) -> int:
        with self.database.writing() as connection:
            settings = self.files.record(rows.read_unchanged(connection, number, revision)).settings
            encoded = msgspec.json.encode(replace(settings, spacings=spacings))
            rows.update(connection, number, settings=encoded, revision=revision + 1)
        return revision + 1

    def add_call(
        self, number: int, reader: str, assessment: str, note: str, *, earlier: int
    ) -> None:
        """No call replaces another. `earlier` is how many of her own the reader has before her."""
        if not reader_key(reader):
            raise InputError("A call needs a reader. Type your name first.")
        if assessment not in POSITIVE:
            raise InputError("Choose an assessment first.")
        with self.database.writing() as connection:
            rows.add_call(connection, number, reader, assessment, note, earlier=earlier)

    def make_final(self, numbers: Iterable[int], reader: str) -> None:
        """She may then see the truth of those that she has called, and no longer revise."""
        with self.database.writing() as connection:
            for number in numbers:
                rows.make_final(connection, number, reader_key(reader))

    def set_truth(self, number: int, truth: str | None, *, was: str | None) -> None:
        """It settles a conflict of labels, and holds for every case of the same lesion."""
        if truth not in (None, *TRUTHS):
            raise InputError(f"The ground truth is one of {', '.join(TRUTHS)}.")
        with self.database.writing() as connection:
            row = rows.read(connection, number)
            if (None if row["other_truth"] else row["truth"]) != was:
                raise ConflictError("The ground truth was changed in another tab. Set it again.")
            # With two outlined lesions in the image, a label of the whole is neither's.
            [lesions] = connection.execute(
                f"SELECT count(DISTINCT outline_key) FROM cases WHERE number IN ({SAME_IMAGE})",
                {"n": number},
            ).fetchone()
            connection.execute(
                "UPDATE cases SET truth = :truth, other_truth = NULL"
                f" WHERE number IN ({SAME_IMAGE}) AND (:alone OR outline_key IS :outline)",
                {"truth": truth, "n": number, "alone": lesions < 2, "outline": row["outline_key"]},
            )

    def blind_numbers(self) -> set[int]:
        with self.database.reading() as connection:
            return {
                number for [number] in connection.execute("SELECT number FROM cases WHERE blind")
            }

    def shuffle(self, numbers: Iterable[int]) -> None:
        """New numbers, in a random order. A case that has been called keeps its own."""
        with self.database.writing() as connection:
            for number in sorted(numbers, key=lambda _: random.random()):
                if not connection.execute(
                    "SELECT 1 FROM calls WHERE number = ?", (number,)
                ).fetchone():
                    [new] = connection.execute(
                        "UPDATE sqlite_sequence SET seq = seq + 1 WHERE name = 'cases'"
                        " RETURNING seq"
                    ).fetchone()
                    connection.execute("DELETE FROM radiomics WHERE number = ?", (number,))
                    connection.execute(
                        "UPDATE cases SET number = ?, added_at = ?, attempts = 0 WHERE number = ?",
                        (new, rows.now(), number),
                    )

    def end_blinding(self, numbers: Iterable[int]) -> None:
        """The truth is then in view, so the calls that were made so far become final."""
        with self.database.writing() as connection:
            for number in numbers:
                if rows.read(connection, number)["blind"]:
                    rows.make_final(connection, number)
                    query = f"UPDATE cases SET blind = FALSE WHERE number IN ({SAME_IMAGE})"
                    connection.execute(query, {"n": number})

    def delete(self, numbers: Sequence[int]) -> None:
        try:
            self._delete_rows(numbers)
        except WriteError:
            # Even deleting a row needs room, so on a full disk the files go first.
            with self.database.reading() as connection:
                for number in numbers:
                    with suppress(StoreError):
                        self.files.remove(rows.read(connection, number)["folder"])
            self._delete_rows(numbers)
        self._remove_unfinished()

    def _delete_rows(self, numbers: Sequence[int]) -> None:
        with self.database.writing() as connection:
            for number in numbers:
                connection.execute(
                    "INSERT INTO unfinished SELECT folder FROM cases WHERE number = ?", (number,)
                )
                connection.execute("DELETE FROM cases WHERE number = ?", (number,))

    def _add(self, case: NewCase, results: tuple[Result, ...], blind: bool) -> int | None:
        name = uuid4().hex
        with self.database.writing() as connection:
            connection.execute("INSERT INTO unfinished VALUES (?)", (name,))
        try:
            with self.database.writing() as connection:
                digests = self.files.write_sources(name, case)
                number = None
                if results or not rows.merge(connection, digests, case, blind):
                    number = rows.insert(connection, name, digests, case, blind)
                    for keep, result in zip(
                        (self._keep_first, self._keep_latest), results, strict=False
                    ):
                        keep(connection, rows.read(connection, number), result)
                else:
                    self.files.remove(name)
                connection.execute("DELETE FROM unfinished WHERE folder = ?", (name,))
        except Exception:
            self.files.remove(name, ignore_errors=True)
            raise
        return number

    def _keep_first(self, connection: sqlite3.Connection, row: sqlite3.Row, result: Result) -> None:
        if result.model:
            self._models.keep(result.model)
        file = self.files.write_result(row["folder"], result) if result.scan else None
        rows.set_first_result(connection, row["number"], result, file)

    def _keep_latest(
        self, connection: sqlite3.Connection, row: sqlite3.Row, result: Result | None
    ) -> None:
        file = self.files.write_result(row["folder"], result) if result else row["first_file"]
        result = result or unpacked(self.files.folder / row["folder"] / file)
        rows.set_latest_result(connection, row["number"], result, file)

    def _remove_unfinished(self) -> None:
        with self.database.writing() as connection:
            for [name] in connection.execute("SELECT folder FROM unfinished").fetchall():
                self.files.remove(name)
            connection.execute("DELETE FROM unfinished")
            used = connection.execute("SELECT DISTINCT model_digest FROM cases")
            self._models.keep_only({digest for [digest] in used})


def _image_key(case: NewCase) -> str:
    with case.image() as file:
        digest = hashlib.sha256(file.read()).digest()
    return image_key(digest, case.settings.frame)


def _holds(record: StoredCase, case: NewCase, result: Result) -> bool:
    """Whether a stored case has the same model's result for the same outlines and scale."""
    if not record.results or record.settings.spacings != case.settings.spacings:
        return False
    try:
        stored = unpacked(record.results[-1])
    except StoreError:
        return False
    models = [each.model and each.model.digest for each in (stored, result)]
    theirs, hers = (
        sorted((tuple(f.region.box), np.packbits(f.region.inside).tobytes()) for f in each.findings)
        for each in (stored, result)
    )
    return (models[0], stored.status, theirs) == (models[1], result.status, hers)
