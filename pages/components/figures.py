"""Tables and charts of performance. Words are escaped, since a model's folder may be anyone's."""

from collections.abc import Callable, Mapping, Sequence
from functools import partial
from hashlib import sha256
from html import escape, unescape
from itertools import starmap
from typing import Literal, get_args

import plotly.graph_objects as go
import streamlit as st

from breastfusion.evaluation.intervals import Estimate
from breastfusion.evaluation.paired_scores import PairedScores
from breastfusion.models.catalogue import title_of
from breastfusion.reporting.benchmarks import charts
from breastfusion.reporting.benchmarks.tables import Cell, Headline, Row, Table, file_stem

_Picture = Literal["svg", "png"]
_PICTURES = get_args(_Picture)
_OF_MODELS = ("Model", "Against", "Recipe")
_MEDIA_TYPES = {"svg": "image/svg+xml", "png": "image/png", "csv": "text/csv"}


def show_table(
    table: Table, *, titled: bool = False, stacked: bool = False, about: str = ""
) -> None:
    """With `about`, which names the model and the test set, it can be downloaded."""
    if not table.rows:
        return
    table = table.headed()
    if titled:
        show_title(table.title)
    with st.container(gap="xsmall"):
        show_rows(table.rows, stacked=stacked)
        if about:
            _offer_downloads(table.title, about, {"csv": table.spreadsheet}, key=str(table.rows))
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
    body = "".join(f"<tr>{''.join(starmap(_cell, row.items()))}</tr>" for row in rows)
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


def _cell(column: str, cell: Cell) -> str:
    if isinstance(cell, Estimate):
        return f"<td>{escape(cell.figure)} {_interval(cell)}</td>"
    return f"<td>{escape(title_of(str(cell)) if column in _OF_MODELS else str(cell))}</td>"


def _interval(estimate: Estimate) -> str:
    return f"<small>({estimate.interval})</small>" if estimate.interval else ""


def show_chart(figure: go.Figure, *, key: str | None = None, about: str = "") -> None:
    """`about` names the model and the test set: under the chart, in its downloads and in their
    names. Two charts on a page that may be alike need keys."""
    files = {kind: partial(_printed, figure, about, kind) for kind in _PICTURES}
    with st.container(gap="xsmall"):
        st.plotly_chart(figure, config={"displayModeBar": False}, key=key)
        title = unescape(figure.layout.title.text or "chart")
        _offer_downloads(title, about, files, key=key or figure.to_json())


def _printed(figure: go.Figure, about: str, kind: _Picture) -> bytes:
    # Imported here because matplotlib takes half a second to load.
    from breastfusion.reporting.benchmarks.printing import printed

    return printed(charts.captioned(figure, about) if about else figure, kind)


def _offer_downloads(
    title: str, about: str, files: Mapping[str, Callable[[], bytes]], *, key: str
) -> None:
    """A quiet line under a chart or a table. Each file, by its suffix, is made on the click.
    `key` tells apart two with the same words."""
    key = f"downloads-{sha256(repr((title, about, key)).encode()).hexdigest()[:16]}"
    with st.container(horizontal=True, wrap=False, gap="small", key=key):
        st.html(f'<div class="figures about">{escape(about)}</div>')
        for kind, make in files.items():
            st.download_button(
                kind.upper(),
                make,
                f"{file_stem(f'{title} {about}')}.{kind}",
                _MEDIA_TYPES[kind],
                key=f"{kind}-{key}",
                on_click="ignore",
                type="tertiary",
                icon=":material/download:",
            )


def show_curves(paired: PairedScores, *, about: str = "") -> None:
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
            show_chart(chart(paired), about=about)
