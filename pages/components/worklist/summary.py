"""How readers and the model did."""

import streamlit as st

from breastfusion.imaging.scan import Modality
from breastfusion.worklist.accuracy import accuracy, agreement, cautions
from breastfusion.worklist.listing import Listing, View, numbered
from pages.components.figures import show_rows
from pages.components.markup import notice, small
from pages.components.worklist.shared import counted, show_problem
from pages.components.worklist.stored import offer_to_make_final

_METHOD = (
    "A call is positive at BI-RADS 0, 4, 5 or 6, or with a malignant diagnosis. The reader alone "
    "is her blind call, and with the model her last. The model's answer is that before any edit; "
    "no finding counts as negative. In brackets: 95% intervals, from resampling patients, or exact "
    "ones where a rate is 0% or 100%."
)


def show_summary(listing: Listing) -> None:
    modality = st.segmented_control("Modality", list(Modality), format_func=str.capitalize)
    everything = listing.entries(View())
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
        st.html(small("On whether a call is positive, over the cases that both have read."))
    else:
        st.html(small("No case has been read by two readers yet."))
