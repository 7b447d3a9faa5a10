"""A table as CSV or as an Excel workbook, written a row at a time."""

import codecs
import csv
import io
import re
import zipfile
from collections.abc import Callable, Iterable, Sequence
from typing import IO
from xml.sax.saxutils import escape

import msgspec
import openpyxl

from breastfusion.errors import InputError

Value = str | float | None
# A row's last cell may be a list of numbers, each for a column of its own. NaN is left empty.
Row = Sequence[Value | list[float]]
Table = Iterable[Row]

_FORMULA_START = re.compile(r"""((?:^|[;\t\r\n])\s*+"*+)(?=[=+@-])""")
_NOT_XML = re.compile("[\0-\x08\x0b\x0c\x0e-\x1f\ufffe\uffff]")
_LONGEST_TEXT = 32_767
# Beyond 2 GiB, a ZIP needs an extension that not every spreadsheet reads.
_LARGEST_SHEET = 2 * 10**9
_SHEET = "xl/worksheets/sheet1.xml"


def write_csv(table: Table, file: IO[bytes]) -> None:
    # Without the mark, Excel takes UTF-8 for the local code page.
    file.write(codecs.BOM_UTF8)
    for cells, numbers in map(_parted, table):
        csv.writer(line := io.StringIO()).writerow(map(_inert, cells))
        file.write(line.getvalue().removesuffix("\r\n").encode())
        file.write(b"," * bool(numbers) + _listed(numbers) + b"\r\n")


def write_excel(table: Table, file: IO[bytes]) -> None:
    """openpyxl makes the workbook, but not its rows: it would take minutes over 5,000 cases."""
    book = openpyxl.Workbook(write_only=True)
    book.create_sheet("Worklist").freeze_panes = "B2"
    book.save(empty := io.BytesIO())
    with (
        zipfile.ZipFile(empty) as parts,
        zipfile.ZipFile(file, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as filled,
    ):
        for name in parts.namelist():
            if name != _SHEET:
                filled.writestr(name, parts.read(name))
        before, after = re.split(rb"<sheetData ?/>|<sheetData></sheetData>", parts.read(_SHEET))
        with filled.open(_SHEET, "w") as sheet:
            size = sheet.write(before + b"<sheetData>")
            for number, row in enumerate(table, start=1):
                if (size := size + sheet.write(_excel_row(number, row))) > _LARGEST_SHEET:
                    raise InputError("These are too many cases for Excel. Export them as CSV.")
            sheet.write(b"</sheetData>" + after)


def to_csv(table: Table) -> bytes:
    return _in_memory(write_csv, table)


def to_excel(table: Table) -> bytes:
    return _in_memory(write_excel, table)


def _in_memory(write: Callable[[Table, IO[bytes]], None], table: Table) -> bytes:
    write(table, file := io.BytesIO())
    return file.getvalue()


def _parted(row: Row) -> tuple[Row, list[float]]:
    return (row[:-1], row[-1]) if row and isinstance(row[-1], list) else (row, [])


def _listed(numbers: Sequence[object]) -> bytes:
    """Between commas, with every digit. JSON's encoder is ten times as fast as `repr`."""
    return msgspec.json.encode(numbers)[1:-1].replace(b"null", b"")


def _inert(value: object) -> object:
    """A spreadsheet would run such a cell. Some split a line at semicolons and tabs as well."""
    return _FORMULA_START.sub(r"\1'", value) if isinstance(value, str) else value


def _excel_row(number: int, row: Row) -> bytes:
    cells, numbers = _parted(row)
    content = b"".join(map(_excel_cell, cells)) + _excel_numbers(numbers) * bool(numbers)
    return b'<row r="%d">%b</row>' % (number, content)


def _excel_cell(value: object) -> bytes:
    if not isinstance(value, str):
        return _excel_numbers([value])
    text = escape(_NOT_XML.sub(" ", value[:_LONGEST_TEXT]), {"\r": "&#13;"})
    return f'<c t="inlineStr"><is><t xml:space="preserve">{text}</t></is></c>'.encode()


def _excel_numbers(numbers: Sequence[object]) -> bytes:
    cells = b"<c><v>" + _listed(numbers).replace(b",", b"</v></c><c><v>") + b"</v></c>"
    return cells.replace(b"<v></v>", b"")
