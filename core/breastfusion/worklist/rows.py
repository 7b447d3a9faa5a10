"""Reading and writing one case's rows, inside the caller's transaction."""

import hashlib
import sqlite3
from collections.abc import Sequence
from datetime import UTC, datetime

import msgspec

from breastfusion.records.calls import reader_key
from breastfusion.records.result import Result
from breastfusion.worklist.copies import SAME_IMAGE, image_key, link_copies, outline_key
from breastfusion.worklist.errors import ConflictError, StoreError
from breastfusion.worklist.new_case import NewCase


def deleted(number: int) -> StoreError:
    return StoreError(f"Case {number} is not in the worklist. It may have been deleted.")


def read(connection: sqlite3.Connection, number: int) -> sqlite3.Row:
    row = connection.execute("SELECT * FROM cases WHERE number = ?", (number,)).fetchone()
    if row is None:
        raise deleted(number)
    return row


def read_unchanged(connection: sqlite3.Connection, number: int, revision: int) -> sqlite3.Row:
    row = read(connection, number)
    if row["revision"] != revision:
        raise ConflictError("This case was changed in another tab, so your change was not saved.")
    return row


def merge(
    connection: sqlite3.Connection, digests: Sequence[bytes], case: NewCase, blind: bool
) -> bool:
    """Whether the case is there already. It then gains the blinding and labels that it lacked."""
    merged = connection.execute(
        "UPDATE cases SET truth = coalesce(truth, :truth), patient = coalesce(patient, :patient),"
        " other_truth = iif(truth != :truth, :truth, other_truth), blind = blind OR :blind"
        " WHERE fingerprint = :fingerprint RETURNING number",
        {
            "truth": case.truth,
            "patient": case.patient,
            "blind": blind,
            "fingerprint": _fingerprint(digests, case),
        },
    ).fetchall()
    for [number] in merged:
        link_copies(connection, number)
    return bool(merged)


def insert(
    connection: sqlite3.Connection,
    folder: str,
    digests: Sequence[bytes],
    case: NewCase,
    blind: bool,
) -> int:
    """`digests` are those of its image and masks."""
    values = {
        "folder": folder,
        "fingerprint": _fingerprint(digests, case),
        "image_key": image_key(digests[0], case.settings.frame),
        "outline_key": outline_key(digests[1:], case.settings.boxes),
        # A name on disk need not be valid text.
        "name": case.name.encode(errors="replace").decode(),
        "patient": case.patient,
        "public_patient": case.public_patient,
        "truth": case.truth,
        "caution": case.caution,
        "blind": blind,
        "added_at": now(),
        "settings": msgspec.json.encode(case.settings),
        "masks": len(case.masks),
    }
    places = ", ".join(f":{column}" for column in values)
    cursor = connection.execute(
        f"INSERT INTO cases ({', '.join(values)}) VALUES ({places})", values
    )
    assert cursor.lastrowid is not None
    link_copies(connection, cursor.lastrowid)
    return cursor.lastrowid


def update(connection: sqlite3.Connection, number: int, **values: object) -> None:
    columns = ", ".join(f"{column} = :{column}" for column in values)
    connection.execute(f"UPDATE cases SET {columns} WHERE number = :n", values | {"n": number})


def set_first_result(
    connection: sqlite3.Connection, number: int, result: Result, file: str | None
) -> None:
    model, overlap, listed = result.model, result.training_overlap, _listed(result)
    update(
        connection,
        number,
        **listed,
        modality=result.modality,
        patient_key=result.scan.tags.patient_key if result.scan else None,
        model_name=model and model.name,
        model_digest=model and model.digest,
        first_file=file,
        first_answer=listed["answer"],
        first_probability=listed["probability"],
        latest_file=file,
        attempts=0,
        pixel_digest=result.scan.digest if result.scan else None,
        forced=result.forced,
        trained_on=overlap is not None,
        held_out_answer=overlap and overlap.held_out_answer,
        held_out_probability=overlap and overlap.held_out_probability,
    )
    link_copies(connection, number)


def set_latest_result(
    connection: sqlite3.Connection, number: int, result: Result, file: str
) -> None:
    update(connection, number, **_listed(result), latest_file=file)


def add_call(
    connection: sqlite3.Connection,
    number: int,
    reader: str,
    assessment: str,
    note: str,
    *,
    earlier: int,
) -> None:
    hers = {"n": number, "key": reader_key(reader)}
    is_blind = read(connection, number)["blind"]
    made = connection.execute(
        "SELECT assessment, note FROM calls WHERE reader_key = :key AND number = :n ORDER BY id",
        hers,
    ).fetchall()
    # As a double click sends it.
    if made and tuple(made[-1]) == (assessment, note):
        return
    if connection.execute(
        "SELECT 1 FROM final_calls WHERE reader_key = :key AND number = :n", hers
    ).fetchone():
        raise ConflictError("Your call on this case is final, so this one was not saved.")
    if len(made) != earlier:
        raise ConflictError(
            "You recorded a call on this case in another tab, so this one was not saved. "
            "Record it again if it should follow that one."
        )
    has_seen_answer = connection.execute(
        f"SELECT 1 FROM calls WHERE reader_key = :key AND number IN ({SAME_IMAGE})", hers
    ).fetchone()
    connection.execute(
        "INSERT INTO calls VALUES (NULL, ?, ?, ?, ?, ?, ?, ?)",
        (number, reader, hers["key"], assessment, note, now(), is_blind and not has_seen_answer),
    )


def make_final(connection: sqlite3.Connection, number: int, key: str | None = None) -> None:
    """One reader's calls on the case's image, or with no `key` everyone's."""
    connection.execute(
        "INSERT OR IGNORE INTO final_calls SELECT reader_key, number FROM calls"
        f" WHERE number IN ({SAME_IMAGE}) AND coalesce(reader_key = :key, TRUE)",
        {"n": number, "key": key},
    )


def _fingerprint(digests: Sequence[bytes], case: NewCase) -> str:
    return hashlib.sha256(b"".join(digests) + msgspec.json.encode(case.settings)).hexdigest()


def _listed(result: Result) -> dict[str, object]:
    members = list(result.members.values())
    return {
        "status": result.status,
        "reason": result.reason,
        "answer": result.suspicion or (result.status if result.status == "no_finding" else None),
        "probability": result.probability_malignant,
        "disagreement": max(members) - min(members) if members else None,
    }


def now() -> str:
    return datetime.now(UTC).isoformat(timespec="seconds")
