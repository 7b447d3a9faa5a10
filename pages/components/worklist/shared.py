"""The one store and its worker, for every tab of the process."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import streamlit as st

from breastfusion.errors import BreastFusionError
from breastfusion.worklist.errors import StoreError
from breastfusion.worklist.listing import Listing
from breastfusion.worklist.store import Store, store_folder
from breastfusion.worklist.worker import WorklistWorker
from pages.components.access import is_demo
from pages.components.markup import notice
from pages.components.reader import current_reader

_PROBLEM = "worklist-problem"


def shared_store() -> Store:
    return _shared()[0]


def shared_worker() -> WorklistWorker:
    return _shared()[1]


def my_listing() -> Listing:
    return Listing(shared_store(), current_reader())


def concealed_images() -> frozenset[str]:
    """Without making a worklist where there is none."""
    return my_listing().concealed_images() if store_folder().exists() else frozenset()


@contextmanager
def problem_kept() -> Iterator[None]:
    """Around a callback's work, for `show_problem` to report."""
    try:
        yield
    except BreastFusionError as error:
        st.session_state[_PROBLEM] = str(error)


def show_problem() -> None:
    if problem := st.session_state.pop(_PROBLEM, None):
        st.html(notice(problem, strong=True))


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
