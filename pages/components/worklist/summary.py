"""How readers and the model did."""

import streamlit as st

from breastfusion.imaging.scan import Modality
from breastfusion.worklist.accuracy import accuracy, agreement, left_out
from breastfusion.worklist.listing import Listing, View
from pages.components.charts.figures import show_rows
from pages.components.markup import notice, small
from pages.components.worklist import words
from pages.components.worklist.calling import make_final
from pages.components.worklist.shared import show_problem

_METHOD = (
    "A call is positive at BI-RADS 0, 4, 5 or 6, or with a malignant diagnosis. The reader alone "
    "is her blind call, and with the model her last. The model's answer is that before any edit; "
    "no finding counts as negative. In brackets: 95% intervals, from resampling patients, or exact "
    "ones where a rate is 0% or 100%."
)


def show_summary(listing: Listing) -> None:
    modality = st.segmented_control("Modality", list(Modality), format_func=str.capitalize)
    everything = listing.entries(View())
    entries = [e for e in everything if not e.concealed and modality in (None, e.modality)]
    show_problem()
    if hidden := sum(entry.hidden for entry in everything):
        st.html(notice(f"Left out until you have read them: {words.cases(hidden)}."))
    if open_calls := [entry.number for entry in everything if entry.concealed and entry.calls]:
        st.html(notice(f"Left out while you can revise your call: {words.numbered(open_calls)}."))
        st.button("Make these calls final", on_click=make_final, args=(open_calls,))
    for reason, numbers in left_out(entries).items():
        st.html(notice(f"Left out: {words.numbered(numbers)}. {reason}."))
    if trained_on := [e.number for e in entries if e.truth and e.held_out_answer]:
        named = words.numbered(sorted(trained_on))
        st.html(notice(f"The model trained on {named}. Held-out answers count separately."))
    if len({(e.modality, e.model_digest) for e in entries if e.first_answer}) > 1:
        st.html(notice("These cases were scored by more than one model, and are pooled."))

    st.subheader("Against the ground truth", anchor=False)
    if rows := accuracy(entries):
        # Named once for each group of rows.
        titles = [row["Cases"] for row in rows]
        show_rows(
            [
                row | {"Cases": title if title != above else ""}
                for row, title, above in zip(rows, titles, [None, *titles], strict=False)
            ]
        )
        st.html(small(_METHOD))
    elif not any(e.truth or e.conflict or e.concealed for e in everything):
        st.html(small("Give a ground truth in a manifest's label column, or in an open case."))

    st.subheader("Between readers", anchor=False)
    if rows := agreement(entries):
        show_rows(rows)
        st.html(small("On whether a call is positive, over the cases that both have read."))
    else:
        st.html(small("No case has been read by two readers yet."))
