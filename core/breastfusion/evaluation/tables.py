"""Figures in the one form that the pages, Markdown and JSON are all made from."""

import math
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import pandas as pd

from breastfusion.evaluation.intervals import Estimate
from breastfusion.evaluation.predictions import count_images, count_patients

Cell = str | int | Estimate
Row = dict[str, Cell]


@dataclass(frozen=True)
class Table:
    title: str
    # All with the same columns.
    rows: list[Row]
    note: str = ""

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
    return {"Images": count_images(rows), "Patients": count_patients(rows)}


def _line(cells: Iterable[Cell]) -> str:
    return "| " + " | ".join(str(cell).replace("|", r"\|") for cell in cells) + " |"


def _plain(cell: Cell) -> Any:
    if not isinstance(cell, Estimate):
        return cell
    parts = {"value": cell.value, "low": cell.low, "high": cell.high}
    return {name: None if math.isnan(part) else round(part, 5) for name, part in parts.items()}
