"""The case store: a database, a folder of files for each case, and a copy of each model used.

Files are written before the row that names them, and removed after it, so a process may be killed
at any moment. What a reader may see of the store is for `listing` to say.
"""

import hashlib
import random
import shutil
import sqlite3
import zlib
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any
from uuid import uuid4

import msgspec
import numpy as np

from breastfusion.cards import read_card
from breastfusion.errors import ConflictError, ModelError, StoreError, WriteError
from breastfusion.imaging.scan import Modality, Scan, Spacing
from breastfusion.imaging.slides.files import parts_of
from breastfusion.locations import data_root
from breastfusion.records.descriptors import Confirmed
from breastfusion.records.result import Result
from breastfusion.worklist import files
from breastfusion.worklist.cases import NewCase, StoredCase
from breastfusion.worklist.copies import image_key, link_copies, outline_key
from breastfusion.worklist.database import Database, now, read_case
from breastfusion.worklist.filing import file_case
from breastfusion.worklist.result_files import packed, unpacked

MAX_ATTEMPTS = 3

_INTERRUPTED = (
    f"The analysis was cut off {MAX_ATTEMPTS} times, so this case was set aside. "
    "The image may need more memory than this computer has."
)
_WAITING = "SELECT * FROM cases WHERE status = 'waiting' ORDER BY number LIMIT 1"


def store_folder() -> Path:
    return data_root() / "worklist"


class Store:
    def __init__(self, folder: Path) -> None:
        self.folder, self.cases, self._models = folder, folder / "cases", folder / "models"
        self.database = Database(folder / "cases.sqlite", self.cases)
        if self.database.column("SELECT folder FROM unfinished"):
            with suppress(WriteError):
                self._remove_unfinished()

    def add(self, case: NewCase, *, blind: bool = False, again: bool = False) -> int | None:
        """For analysis. Unless it is wanted `again`, None if it is here already; it then gains a
        truth or blinding that it lacked."""
        return self._add(case, blind, merge=not again)

    def add_analysed(
        self, case: NewCase, first: Result, latest: Result, *, again: bool = False
    ) -> int:
        """Unless it is wanted `again`, a result that is here already gives its case's number."""
        assert latest.scan is not None
        key = image_key(files.digest(case.image), case.settings.frame)
        query = "SELECT * FROM cases WHERE pixel_digest = ? OR image_key = ?"
        twins = self.database.rows(query, (latest.scan.digest, key))
        for twin in () if again else twins:
            if _holds(StoredCase.from_row(twin, self.cases), case, latest):
                return twin["number"]
        if any(twin["blind"] for twin in twins):
            raise StoreError(
                "This image is in the worklist already, where it is being read blind. Another "
                "analysis of it can be added once its blinding has ended."
            )
        unedited = all(
            getattr(latest, each) == getattr(first, each) for each in ("marked", "reason", "loop")
        )
        first = replace(first, confirmed=latest.confirmed)
        number = self._add(case, False, first, None if unedited else latest)
        assert number is not None
        return number

    def shuffle(self, numbers: Iterable[int]) -> None:
        """New numbers, in a random order. A case that has been called keeps its own."""
        with self.database.writing() as connection:
            called = {number for [number] in connection.execute("SELECT number FROM calls")}
            for number in sorted(set(numbers) - called, key=lambda _: random.random()):
                [new] = connection.execute(
                    "UPDATE sqlite_sequence SET seq = seq + 1 WHERE name = 'cases' RETURNING seq"
                ).fetchone()
                connection.execute("DELETE FROM radiomics WHERE number = ?", (number,))
                _update(connection, number, number=new, added_at=now(), attempts=0)

    def record(self, number: int) -> StoredCase:
        with self.database.reading() as connection:
            return StoredCase.from_row(read_case(connection, number), self.cases)

    def results(self, record: StoredCase, scan: Scan) -> list[Result]:
        """Each names the store's copy of its model."""
        results = []
        for result in map(unpacked, record.results):
            if model := result.model:
                model = replace(model, folder=files.model_copy(self._models, model))
            results.append(replace(result.on(scan), model=model, confirmed=record.confirmed))
        return results

    def radiomics(self, number: int) -> dict[str, float]:
        """Of the first finding after any edit, at the reader's scale. Measured once a revision."""
        record = self.record(number)
        for values in self.measured([number]).values():
            return values
        if not record.results:
            return {}
        values = unpacked(record.results[-1]).on(record.scan()).radiomics
        with suppress(WriteError), self.database.writing() as connection:
            connection.execute(
                "REPLACE INTO radiomics SELECT number, ?, ? FROM cases WHERE number = ?",
                (record.revision, zlib.compress(msgspec.msgpack.encode(values), 1), number),
            )
        return values

    def measured(self, numbers: Sequence[int]) -> dict[int, dict[str, float]]:
        """The radiomics that are stored already."""
        rows = self.database.rows(
            "SELECT number, content FROM cases JOIN radiomics USING (number, revision)"
            f" WHERE number IN ({', '.join('?' * len(numbers))})",
            numbers,
        )
        return {number: msgspec.msgpack.decode(zlib.decompress(row)) for number, row in rows}

    def unmeasured(self) -> list[int]:
        return self.database.column(
            "SELECT number FROM cases LEFT JOIN radiomics USING (number, revision)"
            " WHERE status IN ('ok', 'uncertain') AND radiomics.number IS NULL"
        )

    def calibrated_prevalence(self, model_digest: str | None) -> float | None:
        """None if the model's copy is lost."""
        with suppress(ModelError):
            return read_card(self._models / str(model_digest)).prevalence
        return None

    def start_next(self) -> StoredCase | None:
        """The case stays waiting, so one whose process is killed is simply taken again."""
        if not self.database.rows(_WAITING):
            return None
        with self.database.writing() as connection:
            connection.execute(
                "UPDATE cases SET status = 'error', reason = ?"
                " WHERE status = 'waiting' AND attempts >= ?",
                (_INTERRUPTED, MAX_ATTEMPTS),
            )
            if row := connection.execute(_WAITING).fetchone():
                _update(connection, row["number"], attempts=row["attempts"] + 1)
            return row and StoredCase.from_row(row, self.cases)

    def finish(self, number: int, result: Result) -> None:
        """Only a waiting case takes a result, so no later model can rewrite one."""
        query = "SELECT * FROM cases WHERE number = ? AND status = 'waiting'"
        with self.database.writing() as connection:
            if row := connection.execute(query, (number,)).fetchone():
                self._keep_first(connection, row, result)

    def put_back(self, number: int) -> None:
        """After a failure that was not the case's own."""
        with self.database.writing() as connection:
            _update(connection, number, attempts=0)

    def analyse_again(
        self, number: int, *, force: bool = False, modality: Modality | None = None
    ) -> None:
        """Only a case that has no answer: one that failed, or was refused."""
        with self.database.writing() as connection:
            row = read_case(connection, number)
            if row["status"] in ("error", "refused"):
                settings = StoredCase.from_row(row, self.cases).settings
                modality = modality or settings.modality
                self._revise(connection, row, force=force or settings.force, modality=modality)
                _update(connection, number, status="waiting", reason=None, attempts=0)

    def save_scale(self, number: int, revision: int, spacings: tuple[Spacing, ...]) -> int:
        """Returns the new revision."""
        with self.database.writing() as connection:
            self._revise(connection, _unchanged(connection, number, revision), spacings=spacings)
        return revision + 1

    def save_confirmed(self, number: int, revision: int, confirmed: Confirmed) -> int:
        """Returns the new revision."""
        with self.database.writing() as connection:
            self._revise(connection, _unchanged(connection, number, revision))
            _update(connection, number, confirmed=msgspec.json.encode(confirmed))
        return revision + 1

    def save_edit(self, number: int, revision: int, result: Result | None) -> int:
        """None goes back to the model's own outline. Returns the new revision."""
        with self.database.writing() as connection:
            row = _unchanged(connection, number, revision)
            self._keep_latest(connection, row, result)
            self._revise(connection, row)
        with self.database.writing() as connection:
            record = StoredCase.from_row(read_case(connection, number), self.cases)
            for path in set(record.image.parent.glob("result-*")) - set(record.results):
                path.unlink()
        return revision + 1

    def delete(self, numbers: Sequence[int]) -> None:
        try:
            self._delete_rows(numbers)
        except WriteError:
            # Even deleting a row needs room, so on a full disk the files go first.
            with self.database.reading() as connection:
                for number in numbers:
                    with suppress(StoreError):
                        files.remove_folder(self.cases / read_case(connection, number)["folder"])
            self._delete_rows(numbers)
        self._remove_unfinished()

    def _add(
        self,
        case: NewCase,
        blind: bool,
        first: Result | None = None,
        edited: Result | None = None,
        *,
        merge: bool = False,
    ) -> int | None:
        folder = self.cases / uuid4().hex
        with self.database.writing() as connection:
            connection.execute("INSERT INTO unfinished VALUES (?)", (folder.name,))
        try:
            with self.database.writing() as connection:
                connection.execute("DELETE FROM unfinished WHERE folder = ?", (folder.name,))
                paths = files.source_files(folder, len(case.masks))
                digests = list(map(files.write_private, paths, (case.image, *case.masks)))
                values = _columns(case, digests) | {"folder": folder.name, "blind": blind}
                if merge and _merge(connection, values):
                    files.remove_folder(folder)
                    return None
                for name, part in parts_of(case.image).items():
                    files.write_private(folder / name, part)
                row = _insert(connection, values)
                file_case(connection, row["number"], paths[0])
                if first:
                    self._keep_first(connection, row, first)
                    _update(
                        connection, row["number"], confirmed=msgspec.json.encode(first.confirmed)
                    )
                if edited:
                    self._keep_latest(connection, row, edited)
                return row["number"]
        except Exception:
            shutil.rmtree(folder, ignore_errors=True)
            raise

    def _keep_first(self, connection: sqlite3.Connection, row: sqlite3.Row, result: Result) -> None:
        number, scan, model = row["number"], result.scan, result.model
        overlap, listed = result.training_overlap, _listed(result)
        if model:
            files.keep_model(self._models, model)
        file = self._write_result(row, result) if scan else None
        # Before it has an answer, since a copy of a blind image never has one in the open.
        _update(connection, number, pixel_digest=scan and scan.digest)
        link_copies(connection, number)
        _update(
            connection,
            number,
            **listed,
            modality=result.modality,
            model_name=model and model.name,
            model_digest=model and model.digest,
            first_file=file,
            first_answer=listed["answer"],
            first_probability=listed["probability"],
            latest_file=file,
            attempts=0,
            forced=result.forced,
            trained_on=overlap is not None,
            held_out_answer=overlap and overlap.held_out_answer,
            held_out_probability=overlap and overlap.held_out_probability,
        )

    def _keep_latest(
        self, connection: sqlite3.Connection, row: sqlite3.Row, result: Result | None
    ) -> None:
        file = self._write_result(row, result) if result else row["first_file"]
        result = result or unpacked(self.cases / row["folder"] / file)
        _update(connection, row["number"], **_listed(result), latest_file=file)

    def _write_result(self, row: sqlite3.Row, result: Result) -> str:
        file = f"result-{uuid4().hex}.npz"
        files.write_private(self.cases / row["folder"] / file, packed(result))
        return file

    def _revise(self, connection: sqlite3.Connection, row: sqlite3.Row, **changes: Any) -> None:
        """Starts a new revision, with these changes to the settings."""
        changed = replace(StoredCase.from_row(row, self.cases).settings, **changes)
        settings = msgspec.json.encode(changed)
        _update(connection, row["number"], settings=settings, revision=row["revision"] + 1)

    def _delete_rows(self, numbers: Sequence[int]) -> None:
        case = "FROM cases WHERE number = ?"
        with self.database.writing() as connection:
            for number in numbers:
                connection.execute(f"INSERT INTO unfinished SELECT folder {case}", (number,))
                connection.execute(f"DELETE {case}", (number,))
            connection.execute(
                "DELETE FROM patients WHERE record NOT IN (SELECT patient_record FROM cases)"
            )

    def _remove_unfinished(self) -> None:
        with self.database.writing() as connection:
            for [name] in connection.execute("SELECT folder FROM unfinished").fetchall():
                files.remove_folder(self.cases / name)
            connection.execute("DELETE FROM unfinished")
            used = {digest for [digest] in connection.execute("SELECT model_digest FROM cases")}
            for copy in self._models.glob("*/"):
                if copy.name not in used:
                    shutil.rmtree(copy)


def _columns(case: NewCase, digests: Sequence[bytes]) -> dict[str, object]:
    """`digests` are those of its image and masks."""
    settings = msgspec.json.encode(case.settings)
    return {
        "fingerprint": hashlib.sha256(b"".join(digests) + settings).hexdigest(),
        "image_key": image_key(digests[0], case.settings.frame),
        "outline_key": outline_key(digests[1:], case.settings.boxes),
        # A name on disk need not be valid text.
        "name": case.name.encode(errors="replace").decode(),
        "patient": case.patient,
        "public_patient": case.public_patient,
        "patient_record": case.record,
        "truth": case.truth,
        "caution": case.caution,
        "added_at": now(),
        "settings": settings,
        "masks": len(case.masks),
    }


def _listed(result: Result) -> dict[str, object]:
    members = list(result.members.values())
    unscored = "unscored" if result.unscored else "no_finding"
    return {
        "status": result.status,
        "reason": result.reason,
        "answer": result.suspicion or (unscored if result.status == "no_finding" else None),
        "probability": result.probability_malignant,
        "disagreement": max(members) - min(members) if members else None,
    }


def _merge(connection: sqlite3.Connection, values: dict[str, object]) -> bool:
    """Whether the case is there already. It then gains the blinding and labels that it lacked."""
    merged = connection.execute(
        "UPDATE cases SET truth = coalesce(truth, :truth), patient = coalesce(patient, :patient),"
        " other_truth = iif(truth != :truth, :truth, other_truth), blind = blind OR :blind"
        " WHERE fingerprint = :fingerprint RETURNING number",
        values,
    ).fetchall()
    for [number] in merged:
        link_copies(connection, number)
    return bool(merged)


def _insert(connection: sqlite3.Connection, values: dict[str, object]) -> sqlite3.Row:
    query = f"INSERT INTO cases ({', '.join(values)}) VALUES (:{', :'.join(values)}) RETURNING *"
    [row] = connection.execute(query, values).fetchall()
    link_copies(connection, row["number"])
    return row


def _update(connection: sqlite3.Connection, number: int, /, **values: object) -> None:
    columns = ", ".join(f"{column} = :{column}" for column in values)
    connection.execute(f"UPDATE cases SET {columns} WHERE number = :n", values | {"n": number})


def _unchanged(connection: sqlite3.Connection, number: int, revision: int) -> sqlite3.Row:
    row = read_case(connection, number)
    if row["revision"] != revision:
        raise ConflictError("This case was changed in another tab, so your change was not saved.")
    return row


def _holds(record: StoredCase, case: NewCase, result: Result) -> bool:
    """Whether a stored case has the same model's result for the same outlines and scale."""
    if not record.results or record.settings.spacings != case.settings.spacings:
        return False
    if result.confirmed not in (Confirmed(), record.confirmed):
        return False
    try:
        stored = unpacked(record.results[-1])
    except StoreError:
        return False
    models = [each.model and each.model.digest for each in (stored, result)]
    theirs, hers = (
        sorted(
            (f.kind, *f.region.box, np.packbits(f.region.inside).tobytes())
            for frame in (each, *each.other_frames)
            for f in frame.marked
        )
        for each in (stored, result)
    )
    if stored.loop != result.loop or (stored.loop and stored.frame != result.frame):
        return False
    return (models[0], stored.status, theirs) == (models[1], result.status, hers)
