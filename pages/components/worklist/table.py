"""A page of the worklist, and what can be done with its cases."""

import math
from collections.abc import Callable, Sequence

import pandas as pd
import streamlit as st

from breastfusion.worklist.listing import Entry, Listing, View
from pages.components.markup import small
from pages.components.reader import current_reader
from pages.components.review.case import switch_to_stored
from pages.components.worklist import words
from pages.components.worklist.exporting import show_export
from pages.components.worklist.shared import (
    problem_kept,
    shared_store,
    show_problem,
)
from pages.components.worklist.stepping import remember_order

PAGE = 100
_NAME_LENGTH = 22


def show_cases(listing: Listing, view: View) -> None:
    if number := st.session_state.pop("worklist-asked", None):
        remember_order(view)
        switch_to_stored(number)
    show_problem()
    total = listing.count(view)
    if not total:
        st.html(small("No case fits these filters."))
        return
    actions, grid = st.container(horizontal=True, vertical_alignment="center"), st.container()
    pages = math.ceil(total / PAGE)
    page = st.pagination(pages, key=f"worklist-page-{hash(view)}-{pages}") if pages > 1 else 1
    entries = listing.entries(view, start=(page - 1) * PAGE, limit=PAGE)
    with grid:
        ticked = _grid(entries)
    with actions:
        first = (ticked or entries)[:1]
        for entry in first:
            st.button(
                "Start reading", type="primary", shortcut="N", on_click=_ask, args=(entry.number,)
            )
        show_export(listing, view)
        _actions([entry.number for entry in ticked], [each.number for each in ticked if each.blind])
        st.html(small(words.cases(total) + f", {len(ticked)} ticked" * bool(ticked)))


def _grid(entries: Sequence[Entry]) -> list[Entry]:
    numbers = tuple(entry.number for entry in entries)
    # Ticks and clicks name rows, so they must not outlive the order that they were made in.
    key = f"worklist-grid-{hash(numbers)}"
    opening = st.column_config.ButtonColumn(
        "Case",
        width=80,
        type="tertiary",
        alignment="left",
        key=f"{key}-open",
        on_click=lambda: _ask(numbers[st.session_state[f"{key}-open"]["row"]]),
    )
    digits = len(str(max(numbers)))
    event = st.dataframe(
        pd.DataFrame(_row(entry, digits) for entry in entries).astype({"Probability": float}),
        height=min(38 + 32 * len(entries), 420),
        row_height=32,
        hide_index=True,
        placeholder="",
        key=key,
        on_select="rerun",
        column_config={
            "Case": opening,
            "File": st.column_config.TextColumn(width=170),
            "Suspicion": st.column_config.TextColumn(width=125),
            "Probability": st.column_config.NumberColumn(format="%.1f%%"),
            "Disagreement": st.column_config.NumberColumn(
                help="Percentage points between the highest and the lowest member."
            ),
            "Status": st.column_config.TextColumn(width=150),
        },
    )
    return [entries[row] for row in event.selection.rows]


def _tail(name: str | None) -> str | None:
    """The end of a path is what tells files apart."""
    return f"…{name[-_NAME_LENGTH:]}" if name and len(name) > _NAME_LENGTH else name


def _row(entry: Entry, digits: int) -> dict[str, object]:
    mine = entry.calls_by(current_reader())
    failed = entry.status in ("error", "refused")
    return {
        # Padded, since a button's label sorts as text.
        "Case": f"Open {entry.number:0{digits}}",
        "File": _tail(entry.name),
        "Suspicion": words.ANSWERS.get(entry.answer or ""),
        # No model is ever certain.
        "Probability": entry.probability and min(max(100 * entry.probability, 0.1), 99.9),
        "Disagreement": None if entry.disagreement is None else round(100 * entry.disagreement),
        "Status": words.status(entry),
        "Your call": mine[-1].assessment if mine else None,
        "Read by": ", ".join(entry.readers),
        "Truth": "Two labels" if entry.conflict else entry.truth and entry.truth.capitalize(),
        "Reason": entry.reason if failed else None,
    }


def _actions(ticked: list[int], blind: list[int]) -> None:
    store = shared_store()
    _confirmed("Delete", ticked, "with the images, results and every reader's calls", store.delete)
    if blind:
        _confirmed(
            "End blinding",
            blind,
            "for every reader, and make their calls final",
            store.end_blinding,
        )


def _confirmed(
    action: str, numbers: list[int], meaning: str, do: Callable[[list[int]], None]
) -> None:
    def confirm() -> None:
        with problem_kept():
            do(numbers)

    key = f"worklist-{action}-{hash(tuple(numbers))}"
    with st.popover(action, disabled=not numbers, key=key):
        if numbers:
            listed = ", ".join(map(str, numbers))
            st.html(small(f"{action}, {meaning}: case {listed}. This cannot be undone."))
            st.button(f"{action}: {words.cases(len(numbers))}", key=f"{key}-do", on_click=confirm)


def _ask(number: int) -> None:
    # A callback cannot switch pages.
    st.session_state["worklist-asked"] = number
