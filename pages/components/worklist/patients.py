"""The list of patients: a page of it, and what can be done with them."""

import math
from collections import Counter
from collections.abc import Sequence
from functools import partial

import pandas as pd
import streamlit as st

from breastfusion.analysis.hanging import shown_date
from breastfusion.modalities.profile import profile_of
from breastfusion.worklist.calls import end_blinding
from breastfusion.worklist.listing import Filters, Listing, PatientEntry
from breastfusion.worklist.patients import join_patients
from pages.components.markup import small
from pages.components.patient import opening
from pages.components.review.case import switch_to_stored
from pages.components.worklist.shared import show_problem
from pages.components.worklist.stored import remember_order
from pages.components.worklist.table import ANSWERS, PAGE, offer, refreshed, searched

_ASKED = "worklist-patient-asked"


def show_patients(listing: Listing) -> None:
    filters = searched()
    refreshed(listing, lambda: _show_page(listing, filters))


def _show_page(listing: Listing, filters: Filters) -> None:
    if record := st.session_state.pop(_ASKED, None):
        st.switch_page(opening.PAGE, query_params={opening.ADDRESS: record})
    show_problem()
    total = listing.count_patients(filters)
    if not total:
        st.html(small("No patient fits this search."))
        return
    actions, grid = st.container(horizontal=True, vertical_alignment="center"), st.container()
    pages = math.ceil(total / PAGE)
    page = st.pagination(pages, key=f"patients-page-{hash(filters)}-{pages}") if pages > 1 else 1
    patients = listing.patients(filters, start=(page - 1) * PAGE, limit=PAGE)
    with grid:
        ticked = _grid(patients)
    cases, store = [case for each in ticked for case in each.cases], listing.store
    numbers = [case.number for case in cases]
    ask = partial(offer, whom="; ".join(each.name for each in ticked))
    with actions:
        for first in (ticked or patients)[:1]:
            st.button("Open the patient", type="primary", on_click=_ask, args=(first.record,))
        means = "Steps through the cases one by one, in Case review."
        if st.button("Start reading", shortcut="N", help=means):
            remember_order(filters)
            switch_to_stored((numbers or listing.numbers(filters, limit=1))[0])
        ask("Delete", "with the images, notes and every reader's calls", store.delete, numbers)
        if ticked[1:]:
            records = [each.record for each in ticked]
            ask("Join", "as one patient", lambda _: join_patients(store, records), numbers)
        if blind := [case.number for case in cases if case.blind]:
            meaning = "for every reader, and make their calls final"
            ask("End blinding", meaning, partial(end_blinding, store), blind)
        counted = f"{total:,} patient{'s' * (total != 1)}"
        st.html(small(counted + f", {len(ticked)} ticked" * bool(ticked)))


def _grid(patients: Sequence[PatientEntry]) -> list[PatientEntry]:
    records = tuple(each.record for each in patients)
    # Ticks and clicks name rows, so they must not outlive the order that they were made in.
    key = f"worklist-grid-{hash(records)}"
    open_button = st.column_config.ButtonColumn(
        "",
        width=60,
        type="tertiary",
        alignment="left",
        key=f"{key}-open",
        on_click=lambda: _ask(records[st.session_state[f"{key}-open"]["row"]]),
    )
    event = st.dataframe(
        pd.DataFrame(map(_row, patients)),
        height=min(38 + 32 * len(patients), 420),
        row_height=32,
        hide_index=True,
        placeholder="",
        key=key,
        on_select="rerun",
        column_config={"Open": open_button},
    )
    return [patients[row] for row in event.selection.rows]


def _row(patient: PatientEntry) -> dict[str, object]:
    cases, highest = patient.cases, patient.most_suspicious
    kinds = Counter(profile_of(c.assessed_as).title if c.assessed_as else "Other" for c in cases)
    statuses = Counter(case.status for case in cases)
    marks = {
        "Blind": patient.concealed,
        f"{statuses['waiting']} waiting": statuses["waiting"],
        f"{statuses['error']} failed": statuses["error"],
        f"{statuses['refused']} not analysed": statuses["refused"] and not patient.hidden,
        "Forced": highest and highest.forced,
        "Trained on": highest and highest.trained_on,
    }
    return {
        "Open": "Open",
        "Patient": patient.name,
        "Latest study": shown_date(max(case.study_date or "" for case in cases)),
        "Images": ", ".join(f"{kind} {count}" for kind, count in kinds.items()),
        "Highest suspicion": ANSWERS.get(highest.answer or "") if highest else None,
        "Status": ", ".join(filter(marks.get, marks)),
        "Read by": ", ".join(dict.fromkeys(name for case in cases for name in case.readers)),
    }


def _ask(record: str) -> None:
    # A callback cannot switch pages.
    st.session_state[_ASKED] = record
