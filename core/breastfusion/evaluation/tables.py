"""Figures in the one form that the pages, Markdown and JSON are all made from."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import pandas as pd

from breastfusion.evaluation.intervals import Estimate
from breastfusion.evaluation.predictions import as_spreadsheet, count_images, patients_or_none

Cell = str | int | Estimate
Row = dict[str, Cell]


@dataclass(frozen=True)
class Table:
    title: str
    # All with the same columns.
    rows: list[Row]
    note: str = ""

    def only(self, columns: Sequence[str]) -> "Table":
        """With those of these columns that it has."""
        return replace(self, rows=[{c: row[c] for c in columns if c in row} for row in self.rows])

    def without(self, *columns: str) -> "Table":
        return self.only(
            [column for row in self.rows[:1] for column in row if column not in columns]
        )

    def spreadsheet(self) -> bytes:
        """CSV, with a figure and the two ends of its interval in three columns."""
        return as_spreadsheet(pd.DataFrame(map(_spread, self.rows)).dropna(axis=1, how="all"))

    def markdown(self) -> str:
        columns = list(self.rows[0])
        lines = [columns, ["---"] * len(columns), *(row.values() for row in self.rows)]
        parts = (f"### {self.title}", "\n".join(map(_line, lines)), self.note)
        return "\n\n".join(filter(None, parts))

    def as_json(self) -> dict[str, Any]:
        rows = [{column: _plain(cell) for column, cell in row.items()} for row in self.rows]
        return {"title": self.title, "note": self.note, "rows": rows}


@dataclass(frozen=True)
class Headline:
    measure: str
    # The cases that it was measured on.
    basis: str
    estimate: Estimate


def sizes_of(rows: pd.DataFrame) -> Row:
    return {"Images": count_images(rows), "Patients": patients_or_none(rows)}


def _line(cells: Iterable[Cell]) -> str:
    return "| " + " | ".join(str(cell).replace("|", r"\|") for cell in cells) + " |"


def _spread(row: Row) -> dict[str, Any]:
    cells: dict[str, Any] = {}
    for column, cell in row.items():
        if isinstance(cell, Estimate):
            names = (column, f"{column}, low", f"{column}, high")
            cells |= zip(names, _plain(cell).values(), strict=True)
        else:
            cells[column] = cell
    return cells


def _plain(cell: Cell) -> Any:
    if not isinstance(cell, Estimate):
        return cell
    parts = {"value": cell.value, "low": cell.low, "high": cell.high}
    return {name: None if math.isnan(part) else _rounded(part) for name, part in parts.items()}


def _rounded(number: float) -> float:
    """To five decimals, or for a small p-value to three significant figures."""
    return round(number, 5) if abs(number) >= 1e-3 else float(f"{number:.3g}")
