"""Figures in the one form that the pages, Markdown, CSV and JSON are all made from."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import pandas as pd

from breastfusion.evaluation.intervals import RESAMPLES, Estimate
from breastfusion.evaluation.predictions import count_patients, names_patients
from breastfusion.learning.roi_source import RoiSource

Cell = str | int | Estimate
Row = dict[str, Cell]

INTERVALS = (
    f"Brackets hold 95% intervals, from {RESAMPLES:,} resamples of patients, or of images where "
    "there are no patient ids. An interval is left out where every resample agrees, and a dash is "
    "a figure that the cases cannot give."
)
OUTLINE_NAMES = {
    RoiSource.AUTOMATIC: "automatic outline",
    RoiSource.WHOLE: "whole image",
    RoiSource.SUPPLIED: "supplied outline",
    RoiSource.CROP: "lesion crop",
}
_FORMULA = r"^([=+\-@\t\r])"


class Amount(Estimate):
    """Something counted or timed, which reads to three significant figures."""

    @property
    def figure(self) -> str:
        if math.isnan(self.value):
            return "–"
        return f"{self.value:,.0f}" if self.value >= 100 else f"{self.value:.3g}"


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


class Headline(NamedTuple):
    measure: str
    # The cases that it was measured on.
    basis: str
    estimate: Estimate


def patients_cell(rows: pd.DataFrame) -> int | str:
    return count_patients(rows) if names_patients(rows) else "no ids"


def as_spreadsheet(rows: pd.DataFrame) -> bytes:
    """CSV in which a name that looks like a formula stays text."""
    texts = rows.select_dtypes(include=["str", "object"])
    quoted = rows.copy()
    quoted[texts.columns] = texts.replace(_FORMULA, r"'\1", regex=True)
    header = rows.columns.str.replace(_FORMULA, r"'\1", regex=True)
    return quoted.to_csv(index=False, header=list(header)).encode("utf-8-sig")


def capitalised(name: str) -> str:
    """Leaves a name such as "KNN" as it is."""
    return name[:1].upper() + name[1:]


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
