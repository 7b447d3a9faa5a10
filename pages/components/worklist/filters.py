"""Which cases are listed, and in what order."""

import streamlit as st
from streamlit.delta_generator import DeltaGenerator

from breastfusion.worklist.listing import Listing, Order, View
from pages.components.worklist.words import ANSWERS, STATUSES

_GAPS = {0.0: "Any", 0.2: "20 points or more", 0.4: "40 points or more", 0.6: "60 points or more"}
# No reader's name can be this, since names are stripped.
_UNREAD = " unread"


def chosen_view(listing: Listing) -> View:
    order, answers, gap, statuses, reader = st.columns(5)
    read = reader.selectbox(
        "Reader",
        [_UNREAD, *listing.readers()],
        None,
        lambda name: "Not read by me" if name == _UNREAD else f"Read by {name}",
        key="worklist-reader",
        placeholder="Any",
        persist_state="session",
    )
    by = order.selectbox("Sort by", list(Order), key="worklist-order", persist_state="session")
    return View(
        order=by or Order.SUSPICION,
        answers=_several(answers, "Suspicion", ANSWERS),
        disagreement=gap.selectbox(
            "Disagreement",
            _GAPS,
            format_func=_GAPS.__getitem__,
            key="worklist-gap",
            help="Between the highest and the lowest member's probability.",
            persist_state="session",
        ),
        statuses=_several(statuses, "Status", STATUSES),
        read_by=None if read == _UNREAD else read,
        unread=read == _UNREAD,
    )


def _several(place: DeltaGenerator, label: str, options: dict[str, str]) -> tuple[str, ...]:
    chosen = place.multiselect(
        label,
        options,
        format_func=options.__getitem__,
        key=f"worklist-{label}",
        placeholder="Any",
        persist_state="session",
    )
    return tuple(chosen)
