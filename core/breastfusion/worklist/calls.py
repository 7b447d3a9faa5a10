"""What readers record: their calls, the ground truth, and the end of a blinding."""

import sqlite3
from collections.abc import Iterable

from breastfusion.errors import ConflictError, InputError
from breastfusion.records.calls import POSITIVE, TRUTHS, reader_key
from breastfusion.worklist.copies import SAME_IMAGE
from breastfusion.worklist.database import now, read_case
from breastfusion.worklist.store import Store


def add_call(
    store: Store, number: int, reader: str | None, assessment: str, note: str, *, earlier: int
) -> None:
    """No call replaces another. `earlier` is how many of her own the reader has before her."""
    key = reader_key(reader)
    if not key:
        raise InputError("Type your name first, and then record your call.")
    if assessment not in POSITIVE:
        raise InputError("Choose an assessment first.")
    hers, values = "WHERE reader_key = :key AND number = :n", {"n": number, "key": key}
    with store.database.writing() as connection:
        case = read_case(connection, number)
        query = f"SELECT assessment, note FROM calls {hers} ORDER BY id"
        made = connection.execute(query, values).fetchall()
        # As a double click sends it.
        if made and tuple(made[-1]) == (assessment, note):
            return
        if connection.execute(f"SELECT 1 FROM final_calls {hers}", values).fetchone():
            raise ConflictError("Your call on this case is final, so this one was not saved.")
        if len(made) != earlier:
            raise ConflictError(
                "You recorded a call on this case in another tab, so this one was not saved. "
                "Record it again if it should follow that one."
            )
        has_seen_answer = connection.execute(
            f"SELECT 1 FROM cases WHERE number IN ({SAME_IMAGE}) AND (answer_was_open"
            " OR number IN (SELECT number FROM calls WHERE reader_key = :key))",
            values,
        ).fetchone()
        connection.execute(
            "INSERT INTO calls VALUES (NULL, ?, ?, ?, ?, ?, ?, ?)",
            (number, reader, key, assessment, note, now(), case["blind"] and not has_seen_answer),
        )


def make_final(store: Store, numbers: Iterable[int], reader: str | None) -> None:
    """She may then see the truth of those that she has called, and no longer revise."""
    with store.database.writing() as connection:
        for number in numbers:
            _make_final(connection, number, reader_key(reader))


def end_blinding(store: Store, numbers: Iterable[int]) -> None:
    """The truth is then in view, so the calls that were made so far become final."""
    with store.database.writing() as connection:
        for number in numbers:
            if read_case(connection, number)["blind"]:
                _make_final(connection, number, None)
                query = f"UPDATE cases SET blind = FALSE WHERE number IN ({SAME_IMAGE})"
                connection.execute(query, {"n": number})


def set_truth(store: Store, number: int, truth: str | None, *, was: str | None) -> None:
    """It settles a conflict of labels, and holds for every case of the same lesion."""
    if truth not in (None, *TRUTHS):
        raise InputError(f"The ground truth is one of {', '.join(TRUTHS)}.")
    with store.database.writing() as connection:
        row = read_case(connection, number)
        if (None if row["other_truth"] else row["truth"]) != was:
            raise ConflictError("The ground truth was changed in another tab. Set it again.")
        # With two outlined lesions in the image, a label of the whole is neither's.
        lesions = f"SELECT count(DISTINCT outline_key) FROM cases WHERE number IN ({SAME_IMAGE})"
        connection.execute(
            "UPDATE cases SET truth = :truth, other_truth = NULL"
            f" WHERE number IN ({SAME_IMAGE}) AND (({lesions}) < 2 OR outline_key IS :outline)",
            {"truth": truth, "n": number, "outline": row["outline_key"]},
        )


def _make_final(connection: sqlite3.Connection, number: int, key: str | None) -> None:
    """One reader's calls on the case's image, or with no `key` everyone's."""
    connection.execute(
        "INSERT OR IGNORE INTO final_calls SELECT reader_key, number FROM calls"
        f" WHERE number IN ({SAME_IMAGE}) AND coalesce(reader_key = :key, TRUE)",
        {"n": number, "key": key},
    )
