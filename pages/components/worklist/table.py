"""The list of cases: its filters, a page of it, and what can be done with them."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import pandas as pd
import streamlit as st

from breastfusion.analysis.view_position import SIDES
from breastfusion.imaging.dicom.header import shown_date
from breastfusion.imaging.scan import Modality
from breastfusion.learning.thresholds import Suspicion
from breastfusion.modalities.profile import profile_of
from breastfusion.records.result import Status
from breastfusion.reporting.wording import HEADLINES, UNSCORED
from breastfusion.worklist.calls import end_blinding
from breastfusion.worklist.export import export_table
from breastfusion.worklist.listing import Entry, Filters, Listing, Order
from breastfusion.worklist.sheets import to_csv, to_excel
from pages.components.markup import small
from pages.components.progress import download_progress
from pages.components.review.case import switch_to_stored
from pages.components.review.settings import own_prevalences
from pages.components.worklist.grid import PAGE, page_start, ticked_rows
from pages.components.worklist.shared import (
    counted,
    current_reader,
    problem_kept,
    shared_worker,
    show_problem,
    show_stop,
)
from pages.components.worklist.stored import remember_order

_NAME_LENGTH = 22
_POLL_S = 3
_EXCEL = "application/vnd.openxmlformats-officedocument.spreadsheetml.sheet"

ANSWERS: dict[str, str] = {
    **{each: words.removesuffix(" suspicion") for each, words in reversed(HEADLINES.items())},
    Status.NO_FINDING: UNSCORED[Status.NO_FINDING],
    "unscored": "Marked, not scored",
}
_STATUSES: dict[str, str] = {
    Status.OK: "Scored",
    Status.UNCERTAIN: f"Scored, {HEADLINES[Suspicion.UNCERTAIN].lower()}",
    Status.NO_FINDING: "Nothing scored",
    Status.REFUSED: UNSCORED[Status.REFUSED],
    Status.ERROR: UNSCORED[Status.ERROR],
    "waiting": "Waiting",
    "hidden": "Hidden",
}
_GAPS = {0.0: "Any", 0.2: "20 points or more", 0.4: "40 points or more", 0.6: "60 points or more"}
_GAP_HELP = "The gap between the highest and lowest ensemble member."
# No reader's name can be this, since names are stripped.
_UNREAD = " unread"


def show_cases(listing: Listing) -> None:
    filters = _chosen_filters(listing, searched())
    refreshed(listing, lambda: _show_page(listing, filters))


def refreshed(listing: Listing, show: Callable[[], None]) -> None:
    """While cases wait, a list is drawn again every few seconds, under a progress bar."""
    worker = shared_worker()
    polling = bool(listing.waiting()) and not worker.problem

    @st.fragment(run_every=_POLL_S if polling else None)
    def draw() -> None:
        waiting = len(listing.waiting())
        if polling and (worker.problem or not waiting):
            # Only a whole run ends the polling.
            st.rerun()
        with st.container():
            _show_progress(waiting)
        show()

    draw()


def searched() -> Filters:
    """The same for patients and for cases."""
    places, kept = st.columns([2, 1, 1, 1]), dict[str, Any](persist_state="session")
    search = places[0].text_input(
        "Search", key="worklist-search", placeholder="Name, ID or file", autocomplete="off", **kept
    )
    since, until = (
        place.date_input(
            label, None, "1980-01-01", "today", f"worklist-{label}", format="YYYY-MM-DD", **kept
        )
        for place, label in zip(places[1:], ("Study from", "Study to"), strict=False)
    )
    modalities = places[3].multiselect(
        "Images",
        list(Modality),
        format_func=lambda each: profile_of(each).title,
        key="worklist-kinds",
        placeholder="Any",
        **kept,
    )
    return Filters(search=search, since=since, until=until, modalities=tuple(modalities))


def _chosen_filters(listing: Listing, found: Filters) -> Filters:
    places = st.columns(5)

    def choose(widget: Any, label: str, options: Mapping[Any, str], **more: Any) -> Any:
        return widget(
            label,
            options,
            format_func=options.__getitem__,
            key=f"worklist-{label}",
            placeholder="Any",
            persist_state="session",
            **more,
        )

    order = choose(places[0].selectbox, "Sort by", {each: each for each in Order})
    answers = choose(places[1].multiselect, "Suspicion", ANSWERS)
    gap = choose(places[2].selectbox, "Disagreement", _GAPS, help=_GAP_HELP)
    statuses = choose(places[3].multiselect, "Status", _STATUSES)
    readers = {_UNREAD: "Not read by me"} | {name: f"Read by {name}" for name in listing.readers()}
    reader = choose(places[4].selectbox, "Reader", readers, index=None)
    return replace(
        found,
        order=order,
        answers=tuple(answers),
        disagreement=gap,
        statuses=tuple(statuses),
        read_by=None if reader == _UNREAD else reader,
        unread=reader == _UNREAD,
    )


def _show_progress(waiting: int) -> None:
    most = max(st.session_state.get("worklist-most", 0), waiting) if waiting else 0
    st.session_state["worklist-most"] = most
    if not waiting or show_stop():
        return
    # Another process may have added them, or been killed over them.
    shared_worker().wake()
    if download := download_progress():
        st.progress(*download)
    else:
        st.progress(1 - waiting / most, f"Analysing: {waiting:,} to go. You may leave this page.")


def _show_page(listing: Listing, filters: Filters) -> None:
    if number := st.session_state.pop("worklist-asked", None):
        remember_order(filters)
        switch_to_stored(number)
    show_problem()
    total = listing.count(filters)
    if not total:
        st.html(small("No case matches these filters."))
        return
    actions, grid = st.container(horizontal=True, vertical_alignment="center"), st.container()
    first = page_start(total, f"worklist-page-{hash(filters)}")
    entries = listing.entries(filters, start=first, limit=PAGE)
    with grid:
        ticked = _grid(entries)
    with actions:
        for entry in (ticked or entries)[:1]:
            start = partial(_ask, entry.number)
            st.button("Start reading", type="primary", shortcut="N", on_click=start)
        _offer_export(listing, filters)
        meaning = "with the images, results and every reader's calls"
        offer("Delete", meaning, listing.store.delete, [entry.number for entry in ticked])
        offer_to_unblind(listing, ticked)
        st.html(small(counted(total) + f", {len(ticked)} ticked" * bool(ticked)))


def _grid(entries: Sequence[Entry]) -> list[Entry]:
    numbers = [entry.number for entry in entries]
    digits = len(str(max(numbers)))
    rows = ticked_rows(
        pd.DataFrame(_row(entry, digits) for entry in entries).astype({"Probability": float}),
        numbers,
        _ask,
        heading="Case",
        width=80,
        tallest=360,
        columns={
            "File": st.column_config.TextColumn(width=170),
            "Suspicion": st.column_config.TextColumn(width=125),
            "Probability": st.column_config.NumberColumn(format="%.1f%%"),
            "Disagreement": st.column_config.NumberColumn(
                help="Percentage points between the highest and lowest ensemble member."
            ),
            "Status": st.column_config.TextColumn(width=150),
        },
    )
    return [entries[row] for row in rows]


def _row(entry: Entry, digits: int) -> dict[str, object]:
    mine, name = entry.calls_by(current_reader()), entry.name
    marks = {"forced": entry.forced, "trained on": entry.trained_on, "edited": entry.edited}
    return {
        # Padded, since a button's label sorts as text.
        "Case": f"Open {entry.number:0{digits}}",
        # The end of a path is what tells files apart.
        "File": f"…{name[-_NAME_LENGTH:]}" if name and len(name) > _NAME_LENGTH else name,
        "View": " ".join(filter(None, (SIDES.get(entry.side or ""), entry.view))),
        "Date": shown_date(entry.study_date or ""),
        "Suspicion": ANSWERS.get(entry.answer or ""),
        # No model is ever certain.
        "Probability": entry.probability and min(max(100 * entry.probability, 0.1), 99.9),
        "Disagreement": None if entry.disagreement is None else round(100 * entry.disagreement),
        "Status": ", ".join([_STATUSES[entry.status].split(",")[0], *filter(marks.get, marks)]),
        "Your call": mine[-1].assessment if mine else None,
        "Read by": ", ".join(entry.readers),
        "Truth": "Two labels" if entry.conflict else entry.truth and entry.truth.capitalize(),
        "Reason": entry.reason if entry.status in ("error", "refused") else None,
    }


def _offer_export(listing: Listing, filters: Filters) -> None:
    with st.popover("Export"):
        st.html(small("Every case that matches the filters, with calls and radiomics."))
        named = st.checkbox("Include file names, patient ids and notes")
        own = own_prevalences()
        table = partial(export_table, listing, filters, identified=named, prevalences=own)
        download = partial(st.container(horizontal=True).download_button, on_click="ignore")
        download("CSV", lambda: to_csv(table()), "worklist.csv", "text/csv")
        download("Excel", lambda: to_excel(table()), "worklist.xlsx", _EXCEL)


def offer(
    action: str, meaning: str, do: Callable[[list[int]], None], numbers: list[int], whom: str = ""
) -> None:
    """Behind a question, which names the cases or `whom` they are of."""
    key = f"worklist-{action}-{hash(tuple(numbers))}"
    with st.popover(action, disabled=not numbers, key=key):
        if numbers:
            listed = whom or f"case {', '.join(map(str, numbers))}"
            st.html(small(f"{action}, {meaning}: {listed}. This cannot be undone."))
            label = f"{action}: {counted(len(numbers))}"
            st.button(label, key=f"{key}-do", on_click=problem_kept()(do), args=(numbers,))


def offer_to_unblind(listing: Listing, cases: Sequence[Entry], whom: str = "") -> None:
    if blind := [case.number for case in cases if case.blind]:
        meaning = "for every reader, and make their calls final"
        offer("End blinding", meaning, partial(end_blinding, listing.store), blind, whom)


def _ask(number: int) -> None:
    # A callback cannot switch pages.
    st.session_state["worklist-asked"] = number
