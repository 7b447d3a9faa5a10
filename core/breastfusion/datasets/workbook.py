"""The sheets of an Excel workbook, with each cell as the text that Excel shows."""

import io
import re
import zipfile
from typing import NamedTuple

import openpyxl
from openpyxl.cell import Cell, MergedCell
from openpyxl.worksheet.worksheet import Worksheet

from breastfusion.errors import InputError

MAX_UNPACKED_BYTES = 100_000_000
MAX_CELLS = 5_000_000
# Stands for a formula whose value the file does not hold. No cell can hold this text.
UNCOMPUTED = "\0formula"

_TOO_LARGE = "The workbook is too large. Save the sheet that lists the cases as CSV."

Grid = list[list[str]]


class Sheet(NamedTuple):
    name: str
    # Empty for a hidden sheet.
    grid: Grid


def sheets_of(data: bytes) -> list[Sheet]:
    try:
        with zipfile.ZipFile(io.BytesIO(data)) as archive:
            if sum(member.file_size for member in archive.infolist()) > MAX_UNPACKED_BYTES:
                raise InputError(_TOO_LARGE)
            # A program that cannot calculate may store 0, and leave the work to Excel.
            pending = b'fullCalcOnLoad="1"' in archive.read("xl/workbook.xml")
        values = openpyxl.load_workbook(io.BytesIO(data), data_only=True)
        formulas = openpyxl.load_workbook(io.BytesIO(data))
    except InputError:
        raise
    except Exception as error:  # a damaged workbook fails in the ZIP, XML or any later layer
        raise InputError(
            "The table is damaged, or is not an Excel workbook. Save it as .xlsx or CSV."
        ) from error
    return [
        Sheet(each.title, _grid(each, formulas[each.title], pending)) for each in values.worksheets
    ]


def _grid(sheet: Worksheet, formulas: Worksheet, pending: bool) -> Grid:
    if sheet.sheet_state != "visible":
        return []
    if sheet.max_row * sheet.max_column > MAX_CELLS:
        raise InputError(_TOO_LARGE)
    grid = [[_as_shown(cell) for cell in row] for row in sheet.iter_rows()]
    for formula in (cell for row in formulas.iter_rows() for cell in row if cell.data_type == "f"):
        stored = sheet[formula.coordinate]
        if stored.data_type == "n" and (stored.value is None or (pending and stored.value == 0)):
            grid[stored.row - 1][stored.column - 1] = UNCOMPUTED
    # A patient's name that is merged down over her images holds for each of them.
    for merged in sheet.merged_cells.ranges:
        for row in grid[merged.min_row : merged.max_row]:
            row[merged.min_col - 1] = grid[merged.min_row - 1][merged.min_col - 1]
    return grid


def _as_shown(cell: Cell | MergedCell) -> str:
    value = cell.value
    if isinstance(value, int | float) and not isinstance(value, bool) and value == int(value):
        # Excel keeps an identifier's leading zeros in the cell's format.
        digits = len(cell.number_format) if re.fullmatch("0+", cell.number_format) else 0
        return str(int(value)).zfill(digits)
    return "" if value is None else str(value)
