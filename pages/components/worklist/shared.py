"""The one store and its worker, for every tab of the process, and this tab's reader."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import streamlit as st

from breastfusion.errors import BreastFusionError, StoreError
from breastfusion.worklist.listing import Listing
from breastfusion.worklist.store import Store, store_folder
from breastfusion.worklist.worker import WorklistWorker
from pages.components.access import is_demo, visitor
from pages.components.markup import notice, small

_PROBLEM = "worklist-problem"
# Apart from the widget's own value, which does not follow her from page to page.
_NAME = "reader"


def shared_store() -> Store:
    return _shared()[0]


def shared_worker() -> WorklistWorker:
    return _shared()[1]


def current_reader() -> str | None:
    """Calls carry this name, and it decides which blind cases are still hidden."""
    return visitor().identity or st.session_state.get(_NAME) or None


def ask_for_reader() -> None:
    """Kept for the tab alone: remembered, it would show one reader's answers to the next."""
    if identity := visitor().identity:
        st.html(small(f"Reading as {identity}"))
        return
    state = st.session_state
    # A new widget for each name, or another page's could still show the one before.
    key = f"{_NAME}-{current_reader()}"

    def keep() -> None:
        state[_NAME] = " ".join(state[key].split())

    name = current_reader() or ""
    st.text_input("Your name", name, max_chars=80, key=key, on_change=keep)


def my_listing() -> Listing:
    return Listing(shared_store(), current_reader())


def concealed_images() -> frozenset[str]:
    """Without making a worklist where there is none."""
    return my_listing().concealed_images() if store_folder().exists() else frozenset()


@contextmanager
def problem_kept() -> Iterator[None]:
    """Around a callback, or its work, for `show_problem` to report."""
    try:
        yield
    except BreastFusionError as error:
        st.session_state[_PROBLEM] = str(error)


def show_problem() -> None:
    if problem := st.session_state.pop(_PROBLEM, None):
        st.html(notice(problem, strong=True))


def show_stop() -> bool:
    """Whether the analysis has stopped."""
    worker = shared_worker()
    if problem := worker.problem:
        st.html(notice(f"The analysis has stopped. {problem}", strong=True))
        if st.button("Try again"):
            worker.retry()
            st.rerun()
    return bool(problem)


def counted(count: int) -> str:
    return f"{count:,} case{'s' * (count != 1)}"


def _shared() -> tuple[Store, WorklistWorker]:
    if is_demo():
        raise StoreError("The demo has no worklist.")
    return _opened(store_folder())


@st.cache_resource(show_spinner=False)
def _opened(folder: Path) -> tuple[Store, WorklistWorker]:
    store = Store(folder)
    worker = WorklistWorker(store)
    # For what an earlier process left waiting.
    worker.wake()
    return store, worker
