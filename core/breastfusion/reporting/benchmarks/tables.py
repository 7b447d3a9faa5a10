"""Figures in the one form that the pages, Markdown, CSV and JSON are all made from."""

import math
import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple, Self

import pandas as pd

from breastfusion.evaluation.intervals import RESAMPLES, Estimate, mean_estimate
from breastfusion.evaluation.predictions import count_patients, names_patients
from breastfusion.evaluation.segmentation import IN_BOX, UNAIDED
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
# What a segmenter was given.
GIVEN_NAMES = {UNAIDED: "unaided", IN_BOX: "given a box"}
_FORMULA = r"^([=+\-@\t\r])"


class Amount(Estimate):
    """Something counted or timed, which reads to three significant figures."""

    @property
    def figure(self) -> str:
        if math.isnan(self.value):
            return "–"
        return f"{self.value:,.0f}" if self.value >= 100 else f"{self.value:.3g}"


@dataclass(frozen=True)
class OfHundred(Estimate):
    """A share of images as a whole number out of 100, with the real counts behind it."""

    count: int = 0
    total: int = 0

    @classmethod
    def among(cls, cases: pd.DataFrame, counted: pd.Series) -> Self:
        share = mean_estimate(counted, cases.source + "/" + cases.patient)
        value, low, high = (100 * each for each in (share.value, share.low, share.high))
        return cls(value, low, high, count=int(counted.sum()), total=len(cases))

    @property
    def figure(self) -> str:
        if not self.total:
            return "–"
        whole = f"{self.value:.0f}"
        # A few errors among hundreds of cases should not read as none.
        return {"0": "<1", "100": ">99"}.get(whole, whole) if self.count % self.total else whole

    @property
    def interval(self) -> str:
        return "" if math.isnan(self.low) else f"{self.low:.0f}–{self.high:.0f}"

    @property
    def counts(self) -> str:
        return f"{self.count:,} of {self.total:,}" if self.total else "–"


@dataclass(frozen=True)
class Table:
    title: str
    # All with the same columns.
    rows: list[Row]
    note: str = ""
    # What a reader sees over a column, where its key in JSON would not name the test behind it.
    headings: Mapping[str, str] = field(default_factory=dict)

    def headed(self) -> "Table":
        """With its columns named as a reader sees them."""
        rows = [{self.headings.get(c, c): cell for c, cell in row.items()} for row in self.rows]
        return Table(self.title, rows, self.note)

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
        columns = list(self.headed().rows[0])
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


def file_stem(words: str) -> str:
    return "-".join(re.findall(r"\w+", words.lower()))[:100]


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
