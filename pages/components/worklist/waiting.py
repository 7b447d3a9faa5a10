"""The progress of the analysis in the background."""

from collections.abc import Callable

import streamlit as st

from breastfusion.worklist.listing import Listing
from pages.components.markup import notice
from pages.components.progress import download_progress
from pages.components.worklist.shared import shared_worker

_EVERY_S = 3


def with_progress(listing: Listing, show: Callable[[], None]) -> None:
    """While cases wait, `show` runs again every few seconds, under a progress bar."""
    worker = shared_worker()
    polling = bool(listing.waiting()) and not worker.problem

    @st.fragment(run_every=_EVERY_S if polling else None)
    def refreshed() -> None:
        waiting = listing.waiting()
        if polling and (worker.problem or not waiting):
            # Only a whole run ends the polling.
            st.rerun()
        with st.container():
            _progress(waiting)
        show()

    refreshed()


def show_stop() -> bool:
    worker = shared_worker()
    if problem := worker.problem:
        st.html(notice(f"The analysis has stopped. {problem}", strong=True))
        if st.button("Try again"):
            worker.retry()
            st.rerun()
    return bool(problem)


def _progress(waiting: int) -> None:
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
