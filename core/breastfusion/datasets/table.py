"""Tables as people save them, in CSV or Excel, with every cell as text."""

import csv
import io
import re
from collections.abc import Callable, Collection, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from breastfusion.datasets.workbook import sheets_of
from breastfusion.errors import InputError

DELIMITERS = ",;\t"
OLD_EXCEL = b"\xd0\xcf\x11\xe0"
MAX_BYTES = 50_000_000

_TOO_MANY_CELLS = (
    "it has more cells than the header has names. "
    'Put quotes around a value that holds commas, such as "10,20,110,140".'
)


class Row(NamedTuple):
    # As a spreadsheet numbers it.
    number: int
    cells: dict[str, str]
    # Why its cells may not be under the right names.
    problem: str | None = None


def read_table(
    path: Path,
    *,
    key: str,
    required: Collection[str] = (),
    optional: Collection[str] = (),
    aliases: Mapping[str, Sequence[str]] | None = None,
    keep_faulty: bool = False,
    content: bytes | None = None,
    tell: Callable[[str], None] | None = None,
) -> list[Row]:
    """The named columns, in the rows below the first one that has a column `key`.

    A column that is absent is looked for under its aliases, in their order.
    """
    names = {c: [c, *(aliases or {}).get(c, ())] for c in (key, *required, *optional)}
    grid, start = _headed(_content(path) if content is None else content, names[key])
    places = {column: _place(grid[start], each) for column, each in names.items()}
    if absent := [column for column in required if places[column] is None]:
        raise InputError(f'{path.name} has no column "{absent[0]}". Use the publisher\'s table.')
    rows = _rows(grid, start, places)
    ignored = [
        f'"{name}"' for at, name in enumerate(grid[start]) if name and at not in places.values()
    ]
    if tell and ignored:
        tell(f"These columns of the table were ignored: {', '.join(ignored)}.")
    if not keep_faulty and (faulty := next((row for row in rows if row.problem), None)):
        raise InputError(f"Row {faulty.number} of the table: {faulty.problem}")
    return rows


def _content(path: Path) -> bytes:
    try:
        if path.stat().st_size > MAX_BYTES:
            raise InputError(f"The table is over {MAX_BYTES // 10**6} MB. Split it into several.")
        return path.read_bytes()
    except OSError as error:
        raise InputError(
            f"The table cannot be opened ({error.strerror}). Check its name and folder."
        ) from error


def _plain(name: str) -> str:
    """So that "Patient ID", "patient_id" and "PatientID" are one name."""
    return re.sub(r"[\W_]", "", name.lower())


def _headed(data: bytes, keys: Sequence[str]) -> tuple[list[list[str]], int]:
    """The sheet or the delimiter that reveals a header, and the header's row."""
    grids = sheets_of(data) if data.startswith(b"PK\x03\x04") else _splittings(data)
    wanted = set(map(_plain, keys))
    found = [
        (grid, index)
        for grid in grids
        for index, cells in enumerate(grid)
        if any(_plain(cell) in wanted and not set(cell) & set(DELIMITERS) for cell in cells)
    ]
    if not found:
        raise InputError(
            f'The table has no column "{keys[0]}". Name its columns in a row above the data.'
        )
    # A title can be that one word too.
    return next(((g, i) for g, i in found if sum(map(bool, g[i])) > 1), found[0])


def _place(header: list[str], names: Sequence[str]) -> int | None:
    plain = list(map(_plain, header))
    for name in names:
        if plain.count(_plain(name)) > 1:
            raise InputError(f'The table has two columns "{name}". Rename or remove one.')
        if _plain(name) in plain:
            return plain.index(_plain(name))
    return None


def _rows(grid: list[list[str]], start: int, places: Mapping[str, int | None]) -> list[Row]:
    header = [cell.strip().lower() for cell in grid[start]]
    rows = []
    for number, cells in enumerate(grid[start + 1 :], start=start + 2):
        cells = [cell.strip() for cell in cells] + [""] * (len(header) - len(cells))
        # Tables joined end to end repeat their header.
        if any(cells) and [cell.lower().lstrip("\ufeff") for cell in cells] != header:
            named = {column: "" if at is None else cells[at] for column, at in places.items()}
            rows.append(Row(number, named, _TOO_MANY_CELLS if any(cells[len(header) :]) else None))
    return rows


def _splittings(data: bytes) -> list[list[list[str]]]:
    """The text split by each delimiter."""
    if data.startswith(OLD_EXCEL):
        raise InputError("The table is an old or protected Excel file. Save it as .xlsx or CSV.")
    try:
        text = data.decode("utf-8-sig")
        grids = [
            list(csv.reader(io.StringIO(text, newline=""), delimiter=mark, skipinitialspace=True))
            for mark in DELIMITERS
        ]
    except (UnicodeDecodeError, csv.Error) as error:
        raise InputError(
            'The table is not CSV text in UTF-8. Save it as "CSV UTF-8" or as .xlsx.'
        ) from error
    # A quote that is never closed swallows every row below it.
    rows, lines = min(map(len, grids)), len(text.splitlines())
    if text.count('"') % 2 and rows < lines:
        raise InputError('The table has a quote (") that is never closed. Close or remove it.')
    return grids
