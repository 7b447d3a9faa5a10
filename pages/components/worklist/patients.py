"""The list of patients: a page of it, and what can be done with them."""

from collections import Counter
from collections.abc import Sequence
from functools import partial

import pandas as pd
import streamlit as st

from breastfusion.imaging.dicom.header import shown_date
from breastfusion.modalities.profile import profile_of
from breastfusion.worklist.listing import Filters, Listing, PatientEntry
from breastfusion.worklist.patients import join_patients
from pages.components.markup import small
from pages.components.patient import opening
from pages.components.review.case import switch_to_stored
from pages.components.worklist.grid import PAGE, page_start, ticked_rows
from pages.components.worklist.shared import show_problem
from pages.components.worklist.stored import remember_order
from pages.components.worklist.table import ANSWERS, offer, offer_to_unblind, refreshed, searched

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
        st.html(small("No patient matches this search."))
        return
    actions, grid = st.container(horizontal=True, vertical_alignment="center"), st.container()
    start = page_start(total, f"patients-page-{hash(filters)}")
    patients = listing.patients(filters, start=start, limit=PAGE)
    with grid:
        ticked = _grid(patients)
    cases, store = [case for each in ticked for case in each.cases], listing.store
    numbers = [case.number for case in cases]
    whom = "; ".join(each.name for each in ticked)
    ask = partial(offer, whom=whom)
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
        offer_to_unblind(listing, cases, whom)
        counted = f"{total:,} patient{'s' * (total != 1)}"
        st.html(small(counted + f", {len(ticked)} ticked" * bool(ticked)))


def _grid(patients: Sequence[PatientEntry]) -> list[PatientEntry]:
    table, records = pd.DataFrame(map(_row, patients)), [each.record for each in patients]
    rows = ticked_rows(table, records, _ask, heading="", width=60, tallest=420)
    return [patients[row] for row in rows]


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
        "In training data": highest and highest.trained_on,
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
