"""Waiting for work on another thread, with a word on what holds it up."""

from collections.abc import Iterable
from concurrent.futures import Future, InvalidStateError, wait
from contextlib import suppress
from typing import TypeVar

import streamlit as st

from breastfusion.analysis.warming import WARM_UP, download_under_way
from pages.components.markup import working

Answer = TypeVar("Answer")


def is_done(work: Future[Answer]) -> bool:
    """Allows a moment, so that quick work shows no progress at all."""
    return bool(wait([work], timeout=0.05).done)


def first_done(works: Iterable[Future[None]]) -> Future[None]:
    first: Future[None] = Future()

    def finish(_: Future[None]) -> None:
        with suppress(InvalidStateError):
            first.set_result(None)

    for work in works:
        work.add_done_callback(finish)
    return first


def download_progress() -> tuple[float, str] | None:
    """The value and text of a progress bar, while weights are being fetched."""
    if download := download_under_way():
        hub_id, done = download
        return done, f"Downloading {hub_id}, once only: {done:.0%}"
    return None


def awaited(work: Future[Answer], doing: str) -> Answer:
    slot = st.empty()
    # Each update is also Streamlit's chance to stop this run for a newer one.
    while not wait([work], timeout=0.15).done:
        if download := download_progress():
            slot.progress(*download)
        else:
            slot.html(working(doing if WARM_UP.finished else "Loading the models"))
    slot.empty()
    return work.result()
