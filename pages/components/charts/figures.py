"""Figures with their intervals. All words are escaped, since a model's folder may be anyone's."""

from collections.abc import Sequence
from html import escape

import streamlit as st

from breastfusion.evaluation.intervals import Estimate
from breastfusion.reporting.benchmarks.tables import Cell, Headline, Row, Table

_STYLE = """<style>
.figures { overflow-x: auto; font-variant-numeric: tabular-nums; }
.figures table { width: 100%; border-collapse: collapse; font-size: 0.875rem; }
.figures th, .figures td {
  padding: 0.35rem 0.9rem 0.35rem 0; text-align: left; vertical-align: top;
  border-bottom: 1px solid rgba(160, 170, 180, 0.2);
}
.figures th { font-weight: 400; opacity: 0.7; vertical-align: bottom; }
.figures small { opacity: 0.65; font-size: 0.8rem; white-space: nowrap; }
.figures.even table { table-layout: fixed; }
h3.figures.title { margin: 0.6rem 0 -0.4rem; padding: 0; font-size: 1.1rem; overflow: visible; }
.figures.stacked td small { display: block; }
.figures.headlines { display: flex; flex-wrap: wrap; gap: 0.5rem 3rem; font-size: 0.875rem; }
.figures.headlines b { font-size: 1.75rem; font-weight: 500; }
.figures.aside, .figures .aside { opacity: 0.6; font-size: 0.875rem; }
</style>"""


def show_table(table: Table, *, titled: bool = False, stacked: bool = False) -> None:
    if table.rows:
        if titled:
            show_title(table.title)
        show_rows(table.rows, stacked=stacked)
        if table.note:
            show_note(table.note)


def show_title(title: str) -> None:
    st.html(f'{_STYLE}<h3 class="figures title">{escape(title)}</h3>')


def show_rows(rows: Sequence[Row], *, stacked: bool = False, even: bool = False) -> None:
    """`stacked` puts each interval under its figure, for a narrow place. `even` gives all columns
    one width, so that like tables line up."""
    if not rows:
        return
    head = "".join(f"<th>{escape(column)}</th>" for column in rows[0])
    body = "".join(f"<tr>{''.join(map(_cell, row.values()))}</tr>" for row in rows)
    table = f"<table><tr>{head}</tr>{body}</table>"
    st.html(f'{_STYLE}<div class="figures{" stacked" * stacked}{" even" * even}">{table}</div>')


def show_headlines(headlines: Sequence[Headline]) -> None:
    blocks = "".join(
        f"<div>{escape(each.measure)}<br><b>{each.estimate.figure}</b> {_interval(each.estimate)}"
        f'<div class="aside">{escape(each.basis)}</div></div>'
        for each in headlines
    )
    st.html(f'{_STYLE}<div class="figures headlines">{blocks}</div>')


def show_note(words: str) -> None:
    """A caption that is never read as Markdown."""
    st.html(f'{_STYLE}<div class="figures aside">{escape(words)}</div>')


def show_list(items: Sequence[str]) -> None:
    st.html(f"<ul>{''.join(f'<li>{escape(item)}</li>' for item in items)}</ul>")


def _cell(cell: Cell) -> str:
    if isinstance(cell, Estimate):
        return f"<td>{escape(cell.figure)} {_interval(cell)}</td>"
    return f"<td>{escape(str(cell))}</td>"


def _interval(estimate: Estimate) -> str:
    return f"<small>({estimate.interval})</small>" if estimate.interval else ""
