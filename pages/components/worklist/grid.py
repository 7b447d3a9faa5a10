"""A page of a list, whose rows can be ticked and opened."""

import math
from collections.abc import Callable, Hashable, Mapping, Sequence
from typing import Any, TypeVar

import pandas as pd
import streamlit as st

Id = TypeVar("Id", bound=Hashable)

PAGE = 100


def page_start(total: int, key: str) -> int:
    """The first row of the page that she has turned to."""
    pages = math.ceil(total / PAGE)
    return (st.pagination(pages, key=f"{key}-{pages}") - 1) * PAGE if pages > 1 else 0


def ticked_rows(
    table: pd.DataFrame,
    ids: Sequence[Id],
    on_open: Callable[[Id], None],
    *,
    heading: str,
    width: int,
    tallest: int,
    columns: Mapping[str, Any] | None = None,
) -> list[int]:
    """The first column holds the buttons that open a row, with that `heading` and `width`."""
    # Ticks and clicks name rows, so they must not outlive the order that they were made in.
    key = f"worklist-grid-{hash(tuple(ids))}"
    opening = st.column_config.ButtonColumn(
        heading,
        width=width,
        type="tertiary",
        alignment="left",
        key=f"{key}-open",
        on_click=lambda: on_open(ids[st.session_state[f"{key}-open"]["row"]]),
    )
    event = st.dataframe(
        table,
        height=min(38 + 32 * len(table), tallest),
        row_height=32,
        hide_index=True,
        placeholder="",
        key=key,
        on_select="rerun",
        column_config={table.columns[0]: opening, **(columns or {})},
    )
    return event.selection.rows
