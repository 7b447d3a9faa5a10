"""Patients and their cases: add them, see the most suspicious first, read them, and export."""

import streamlit as st

from breastfusion.errors import StoreError
from breastfusion.imaging.scan import Modality
from breastfusion.worklist.accuracy import accuracy, agreement, cautions
from breastfusion.worklist.listing import Filters, Listing, numbered
from pages.components.archive import show_archive
from pages.components.figures import show_rows
from pages.components.frame import header
from pages.components.markup import notice, small
from pages.components.worklist.adding import choose, show_adding, show_receipt
from pages.components.worklist.patients import show_patients
from pages.components.worklist.shared import ask_for_reader, counted, my_listing, show_problem
from pages.components.worklist.stored import offer_to_make_final
from pages.components.worklist.table import show_cases

_METHOD = (
    'A call is positive at BI-RADS 0, 4, 5 or 6, or with a malignant diagnosis. "Reader alone" is '
    'the blind call, and "Reader with model" the last call. The model\'s answer is taken before '
    "any edit, and is negative if it marked nothing. In brackets: 95% intervals, from resampling "
    "patients, or exact ones where a rate is 0% or 100%."
)


def show_summary(listing: Listing) -> None:
    modality = st.segmented_control("Modality", list(Modality), format_func=str.capitalize)
    everything = listing.entries(Filters())
    entries = [e for e in everything if modality in (None, e.modality)]
    show_problem()
    if hidden := sum(entry.hidden for entry in everything):
        st.html(notice(f"Left out until you have read them: {counted(hidden)}."))
    if open_calls := [entry.number for entry in everything if entry.can_be_made_final]:
        st.html(notice(f"Left out while you can revise your call: {numbered(open_calls)}."))
        offer_to_make_final("Make these calls final", open_calls)
    for caution in cautions(entries):
        st.html(notice(caution))

    st.subheader("Against the ground truth", anchor=False)
    if rows := accuracy(entries):
        # Named once for each group of rows.
        above = [None, *(row["Cases"] for row in rows)]
        show_rows([r | {"Cases": ""} if r["Cases"] == above[i] else r for i, r in enumerate(rows)])
        st.html(small(_METHOD))
    elif not any(e.truth or e.conflict or e.concealed for e in everything):
        st.html(small("Give a ground truth in a manifest's label column, or in an open case."))

    st.subheader("Between readers", anchor=False)
    if rows := agreement(entries):
        show_rows(rows)
        st.html(small("Agreement on positive or negative, in the cases that both have read."))
    else:
        st.html(small("No case has been read by two readers yet."))


header("Worklist")

try:
    listing = my_listing()
    empty = not listing.count(Filters())
except StoreError as error:
    st.html(notice(str(error), strong=True))
    st.stop()

with st.sidebar:
    ask_for_reader()
    st.divider()
    show_adding()

with st.container():
    show_receipt()
    show_archive(choose)
if empty:
    st.markdown("The worklist is empty. Add images in the sidebar, or from Patient or Case review.")
    st.caption("They are copied to this computer's user folder, and stay until you delete them.")
    st.stop()

tabs = st.tabs(["Patients", "Cases", "Summary"], key="worklist-tab", on_change="rerun")
for tab, show in zip(tabs, (show_patients, show_cases, show_summary), strict=True):
    if tab.open:
        with tab, st.container(key="summary" if show is show_summary else "worklist"):
            show(listing)
