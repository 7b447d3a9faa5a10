"""The store's SQLite file."""

import errno
import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from breastfusion.errors import StoreError, WriteError
from breastfusion.worklist.migrations import SCHEMA_VERSION, migrate, schema_version

# A large file is copied inside a transaction, and other writers wait for it.
_PATIENCE_S = 120


class Database:
    """`files` is the folder of the cases' files. Opening an up-to-date store writes nothing."""

    def __init__(self, path: Path, files: Path) -> None:
        self._path, self._files = path, files
        self._migrated: bytes | None = None
        with self._transaction("DEFERRED") as connection:
            outdated = schema_version(connection) < SCHEMA_VERSION
        if outdated:
            with suppress(WriteError), self.writing():
                pass

    def rows(self, query: str, values: Any = ()) -> list[sqlite3.Row]:
        with self.reading() as connection:
            return connection.execute(query, values).fetchall()

    def column(self, query: str, values: Any = ()) -> list[Any]:
        return [value for [value] in self.rows(query, values)]

    @contextmanager
    def reading(self) -> Iterator[sqlite3.Connection]:
        with self._transaction("DEFERRED") as connection:
            if schema_version(connection) == SCHEMA_VERSION:
                yield connection
                return
            # There was no room to migrate it, and she has to see it to make some.
            with closing(sqlite3.connect(":memory:", isolation_level=None)) as copy:
                copy.row_factory = sqlite3.Row
                if self._path.stat().st_size:
                    copy.deserialize(self._migrated or connection.serialize())
                migrate(copy, self._files)
                self._migrated = copy.serialize()
                yield copy

    @contextmanager
    def writing(self) -> Iterator[sqlite3.Connection]:
        """One writer at a time, across threads and processes."""
        with self._transaction("IMMEDIATE") as connection:
            migrate(connection, self._files)
            yield connection

    @contextmanager
    def _transaction(self, kind: str) -> Iterator[sqlite3.Connection]:
        with self._in_words(), closing(self._connect()) as connection:
            connection.row_factory = sqlite3.Row
            connection.execute("PRAGMA foreign_keys = ON")
            # Or a deleted case's name and notes would stay in the file's free pages.
            connection.execute("PRAGMA secure_delete = ON")
            connection.execute(f"BEGIN {kind}")
            # Each time, since a newer release may upgrade the store while this one runs.
            if (version := schema_version(connection)) > SCHEMA_VERSION:
                raise StoreError(
                    f"The worklist was saved by a newer BreastFusion: it has format {version}, and "
                    f"this release reads format {SCHEMA_VERSION}. Update BreastFusion. "
                    "Nothing was changed."
                )
            if not version:
                self._require_no_cases()
            yield connection
            connection.execute("COMMIT")

    def _connect(self) -> sqlite3.Connection:
        if not self._path.exists():
            self._require_no_cases()
            self._path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
            self._path.parent.chmod(0o700)
            self._path.touch(0o600)
        return sqlite3.connect(self._path, _PATIENCE_S, isolation_level=None)

    def _require_no_cases(self) -> None:
        if any(self._files.glob("*/")):
            raise StoreError(
                f"The worklist in {self._path.parent} holds cases, but its list of them, "
                f"{self._path.name}, is missing or empty. Restore that file from a copy, or "
                "rename the folder to start a new worklist. Nothing was changed."
            )

    @contextmanager
    def _in_words(self) -> Iterator[None]:
        try:
            yield
        except (OSError, sqlite3.DatabaseError) as error:
            cause = error.strerror if isinstance(error, OSError) else error
            code = getattr(error, "sqlite_errorname", "")
            unwritable = code.startswith(("SQLITE_FULL", "SQLITE_IOERR", "SQLITE_READONLY"))
            if code == "SQLITE_FULL" or getattr(error, "errno", None) == errno.ENOSPC:
                raise WriteError(
                    f"The worklist in {self._path.parent} cannot be saved: No space left on the "
                    "disk. Delete some cases, or make room in another way."
                ) from error
            raise (WriteError if unwritable else StoreError)(
                f"The worklist in {self._path.parent} cannot be used ({cause}). Check the folder's "
                "permissions and the free space, or restore it from a copy."
            ) from error


def read_case(connection: sqlite3.Connection, number: int) -> sqlite3.Row:
    row = connection.execute("SELECT * FROM cases WHERE number = ?", (number,)).fetchone()
    if row is None:
        raise StoreError(f"Case {number} is not in the worklist. It may have been deleted.")
    return row


def now() -> str:
    return datetime.now(UTC).isoformat(timespec="seconds")
