"""Waiting for whichever view is ready next."""

from collections.abc import Iterable
from concurrent.futures import Future, InvalidStateError
from contextlib import suppress


def first_of(works: Iterable[Future[None]]) -> Future[None]:
    first: Future[None] = Future()

    def finish(_: Future[None]) -> None:
        with suppress(InvalidStateError):
            first.set_result(None)

    for work in works:
        work.add_done_callback(finish)
    return first
