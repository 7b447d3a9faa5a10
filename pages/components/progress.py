"""Waiting for work on another thread, with a word on what holds it up."""

from collections.abc import Sequence
from concurrent.futures import FIRST_COMPLETED, Future, wait
from typing import Any, TypeVar

import streamlit as st

from breastfusion.analysis.warming import WARM_UP, download_under_way
from pages.components.markup import working

Answer = TypeVar("Answer")


def is_done(*works: Future[Any], quick: bool = False) -> bool:
    """Any of them. Work that should be `quick` is waited for, since drawing the page twice would
    take longer than the work."""
    return bool(wait(works, 0.6 if quick and WARM_UP.finished else 0.05, FIRST_COMPLETED).done)


def download_progress() -> tuple[float, str] | None:
    """The value and text of a progress bar, while weights are being fetched."""
    if (done := download_under_way()) is not None:
        return done, f"Downloading a model, once only: {done:.0%}"
    return None


def awaited(work: Future[Answer], doing: str) -> Answer:
    await_any([work], doing)
    return work.result()


def await_any(works: Sequence[Future[Any]], doing: str) -> None:
    slot = st.empty()
    # Each update is also Streamlit's chance to stop this run for a newer one.
    while not wait(works, 0.15, FIRST_COMPLETED).done:
        if download := download_progress():
            slot.progress(*download)
        else:
            slot.html(working(doing if WARM_UP.finished else "Loading the models"))
    slot.empty()
