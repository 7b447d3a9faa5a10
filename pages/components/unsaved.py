"""Unsaved work, held in the server's memory so that it outlives a reload or a laptop's sleep.

It goes back only to the browser and the signed-in reader that it came from.
"""

import threading
import time
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Protocol
from uuid import uuid4

import streamlit as st

from breastfusion.once import Memo
from pages.components.access import is_demo, visitor
from pages.components.markup import small

KEPT_HOURS = 72
DEMO_KEPT_HOURS = 1
MAX_BYTES = 2 * 10**9

_ADDRESS = "open"

Owner = tuple[str | None, str | None]


class Work(Protocol):
    @property
    def label(self) -> str: ...

    @property
    def edited(self) -> bool: ...

    @property
    def nbytes(self) -> int: ...


@dataclass
class _Held:
    token: str
    kind: str
    owner: Owner
    used: float = 0.0


_held: dict[Any, _Held] = {}
_preferences = Memo(size=1000)
_lock = threading.Lock()


def current(kind: str) -> Any:
    """This tab's work of that kind. A new session takes up the one that its address names."""
    if kind not in st.session_state:
        token = st.query_params.get(_ADDRESS)
        found = (work for work, held in _hers(kind) if held.token == token)
        st.session_state[kind] = next(found, None)
    return st.session_state[kind]


def hold(kind: str, work: Work) -> None:
    """On every run that shows it."""
    with _lock:
        held = _held.setdefault(work, _Held(uuid4().hex, kind, _owner()))
        held.used = time.monotonic()
        _trim()
    if st.query_params.get(_ADDRESS) != held.token:
        st.query_params[_ADDRESS] = held.token


def leave(kind: str, *, forget: bool = False) -> None:
    """Closes this tab's work. If it has edits she can come back to it, unless it is to `forget`."""
    work, st.session_state[kind] = st.session_state.get(kind), None
    st.query_params.pop(_ADDRESS, None)
    if work and (forget or not work.edited):
        _forget(work)


def offer_others(kind: str, resume: Callable[[Any], Any]) -> None:
    others = [(work, held) for work, held in _hers(kind) if work is not current(kind)]
    # Without the cookie, one visitor cannot be told from another.
    if not others or visitor().browser is None:
        return
    with st.container(key="unsaved", gap="xsmall"):
        st.markdown("Still open in this browser, and not stored")
        for work, held in others:
            with st.container(horizontal=True, vertical_alignment="center", gap="xsmall"):
                st.html(small(work.label + ", edited" * work.edited), width="content")
                st.button("Continue", key=f"continue-{held.token}", on_click=resume, args=(work,))
                key = f"discard-{held.token}"
                st.button("Discard", key=key, type="tertiary", on_click=_forget, args=(work,))


def preferences() -> dict[str, Any]:
    """What she has set for all her cases."""
    if visitor().browser is None:
        return st.session_state.setdefault("preferences", {})
    with _lock:
        return _preferences.get(_owner(), dict)


def widget_key(choices: dict[str, Any], name: str, key: str, default: Any = None) -> str:
    """For a widget whose value lives in `choices`, where it outlasts page and session."""
    if key in st.session_state:
        choices[name] = st.session_state[key]
    else:
        st.session_state[key] = default if choices.get(name) is None else choices[name]
    return key


def drop_expired() -> bool:
    """Whether there was any."""
    with _lock:
        before = len(_held)
        _trim()
        return len(_held) < before


def _owner() -> Owner:
    who = visitor()
    return who.identity, who.browser


def _hers(kind: str) -> list[tuple[Any, _Held]]:
    """The latest first."""
    owner = _owner()
    with _lock:
        _trim()
        hers = [each for each in _held.items() if (each[1].kind, each[1].owner) == (kind, owner)]
    return sorted(hers, key=lambda each: -each[1].used)


def _forget(work: Work) -> None:
    with _lock:
        _held.pop(work, None)


def _trim() -> None:
    """Edited work goes last, and the latest stays whatever its size.
    An open tab has a hold of its own, so it loses nothing."""
    total, oldest = 0, time.monotonic() - 3600 * (DEMO_KEPT_HOURS if is_demo() else KEPT_HOURS)
    for work in sorted(_held, key=lambda work: (not work.edited, -_held[work].used)):
        if _held[work].used < oldest or (total and total + work.nbytes > MAX_BYTES):
            del _held[work]
        else:
            total += work.nbytes
