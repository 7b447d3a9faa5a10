"""Tables and charts of performance. Words are escaped, since a model's folder may be anyone's."""

from collections.abc import Sequence
from html import escape

import plotly.graph_objects as go
import streamlit as st

from breastfusion.evaluation.intervals import Estimate
from breastfusion.evaluation.paired_scores import PairedScores
from breastfusion.reporting.benchmarks import charts
from breastfusion.reporting.benchmarks.tables import Cell, Headline, Row, Table


def show_table(table: Table, *, titled: bool = False, stacked: bool = False) -> None:
    if table.rows:
        if titled:
            show_title(table.title)
        show_rows(table.rows, stacked=stacked)
        if table.note:
            show_note(table.note)


def show_title(title: str) -> None:
    st.html(f'<h3 class="figures title">{escape(title)}</h3>')


def show_rows(rows: Sequence[Row], *, stacked: bool = False, even: bool = False) -> None:
    """`stacked` puts each interval under its figure, for a narrow place. `even` gives all columns
    one width, so that like tables line up."""
    if not rows:
        return
    head = "".join(f"<th>{escape(column)}</th>" for column in rows[0])
    body = "".join(f"<tr>{''.join(map(_cell, row.values()))}</tr>" for row in rows)
    table = f"<table><tr>{head}</tr>{body}</table>"
    st.html(f'<div class="figures{" stacked" * stacked}{" even" * even}">{table}</div>')


def show_headlines(headlines: Sequence[Headline]) -> None:
    blocks = "".join(
        f"<div>{escape(each.measure)}<br><b>{each.estimate.figure}</b> {_interval(each.estimate)}"
        f'<div class="aside">{escape(each.basis)}</div></div>'
        for each in headlines
    )
    st.html(f'<div class="figures headlines">{blocks}</div>')


def show_note(words: str) -> None:
    """A caption that is never read as Markdown."""
    st.html(f'<div class="figures aside">{escape(words)}</div>')


def show_list(items: Sequence[str]) -> None:
    st.html(f"<ul>{''.join(f'<li>{escape(item)}</li>' for item in items)}</ul>")


def _cell(cell: Cell) -> str:
    if isinstance(cell, Estimate):
        return f"<td>{escape(cell.figure)} {_interval(cell)}</td>"
    return f"<td>{escape(str(cell))}</td>"


def _interval(estimate: Estimate) -> str:
    return f"<small>({estimate.interval})</small>" if estimate.interval else ""


def show_chart(figure: go.Figure, *, key: str | None = None) -> None:
    """Two charts on a page that may be alike need keys."""
    st.plotly_chart(figure, config={"displayModeBar": False}, key=key)


def show_curves(paired: PairedScores) -> None:
    if not paired.has_both_classes:
        st.info("These cases are all of one class, so they give no curves.")
        return
    row = (
        charts.roc_chart,
        charts.precision_recall_chart,
        charts.calibration_chart,
        charts.decision_chart,
    )
    for column, chart in zip(st.columns(len(row)), row, strict=True):
        with column:
            show_chart(chart(paired))
