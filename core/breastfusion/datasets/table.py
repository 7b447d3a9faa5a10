"""Tables as people save them, in CSV or Excel, with every cell as text."""

import csv
import io
import re
from collections.abc import Collection
from pathlib import Path
from typing import NamedTuple

import openpyxl
from openpyxl.cell import Cell

from breastfusion.errors import InputError

DELIMITERS = ",;\t"
OLD_EXCEL = b"\xd0\xcf\x11\xe0"


class Row(NamedTuple):
    # As a spreadsheet numbers it.
    number: int
    cells: dict[str, str]


def read_table(path: Path, *, key: str, optional: Collection[str] = ()) -> list[Row]:
    """The named columns, in the rows below the first one that has a column `key`."""
    try:
        data = path.read_bytes()
    except OSError as error:
        raise InputError(
            f"The table cannot be opened ({error.strerror}). Check its name and folder."
        ) from error
    for grid in _sheets(data) if data.startswith(b"PK\x03\x04") else _splittings(data):
        for index, cells in enumerate(grid):
            header = [cell.strip().lower() for cell in cells]
            if key in header:
                return _rows(grid, index, header, [key, *optional])
    raise InputError(f'The table has no column "{key}". Name its columns in a row above the data.')


def _rows(grid: list[list[str]], start: int, header: list[str], columns: list[str]) -> list[Row]:
    for column in columns:
        if header.count(column) > 1:
            raise InputError(f'The table has two columns "{column}". Rename or remove one.')
    rows = []
    for number, cells in enumerate(grid[start + 1 :], start=start + 2):
        cells = [cell.strip() for cell in cells]
        # Tables joined end to end repeat their header.
        if not any(cells) or [cell.lower() for cell in cells] == header:
            continue
        if any(cells[len(header) :]):
            raise InputError(
                f"Row {number} has more cells than the header has names. "
                'Put quotes around a value that holds commas, such as "10,20,110,140".'
            )
        named = dict(zip(header, cells, strict=False))
        rows.append(Row(number, {column: named.get(column, "") for column in columns}))
    return rows


def _splittings(data: bytes) -> list[list[list[str]]]:
    """The text split by each delimiter; the one that reveals the header is the table's."""
    if data.startswith(OLD_EXCEL):
        raise InputError("The table is an old or protected Excel file. Save it as .xlsx or CSV.")
    try:
        text = data.decode("utf-8-sig")
        return [
            list(csv.reader(io.StringIO(text, newline=""), delimiter=mark, skipinitialspace=True))
            for mark in DELIMITERS
        ]
    except (UnicodeDecodeError, csv.Error) as error:
        raise InputError(
            'The table is not CSV text in UTF-8. Save it as "CSV UTF-8" or as .xlsx.'
        ) from error


def _sheets(data: bytes) -> list[list[list[str]]]:
    try:
        book = openpyxl.load_workbook(io.BytesIO(data), data_only=True)
    except Exception as error:  # a damaged workbook fails in the ZIP, XML or any later layer
        raise InputError(
            "The table is damaged, or is not an Excel workbook. Save it as .xlsx or CSV."
        ) from error
    return [
        [[_as_shown(cell) for cell in row] for row in sheet.iter_rows()]
        for sheet in book.worksheets
        if sheet.sheet_state == "visible"
    ]


def _as_shown(cell: Cell) -> str:
    value = cell.value
    if isinstance(value, int | float) and not isinstance(value, bool) and value == int(value):
        # Excel keeps an identifier's leading zeros in the cell's format.
        digits = len(cell.number_format) if re.fullmatch("0+", cell.number_format) else 0
        return str(int(value)).zfill(digits)
    return "" if value is None else str(value)
