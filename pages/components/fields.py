"""Widgets whose value is kept elsewhere, and saved as soon as it changes."""

import re
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import Any

import streamlit as st

from breastfusion.errors import InputError
from breastfusion.records.descriptors import Descriptor
from breastfusion.reporting.wording import spelled_out
from pages.components.markup import small
from pages.components.worklist.shared import problem_kept

# No choice can be this, since typed ones are stripped.
_CLEAR = " clear"


def field(
    widget: Callable[..., Any],
    label: str,
    *,
    key: str,
    saved: object,
    save: Callable[[Any], object],
    **options: Any,
) -> None:
    """`saved` is the widget's default, and each change brings a new widget. So the browser can
    never hold, and send back, a value that she did not enter."""
    turns = st.session_state.setdefault("field-turns", {})
    own = f"{key}-{hash(saved)}-{turns.get(key, 0)}"

    @problem_kept()
    def changed() -> None:
        turns[key] = turns.get(key, 0) + 1
        save(st.session_state[own])

    default = {} if "index" in options else {"value": saved}
    widget(label, key=own, on_change=changed, **default, **options)


def choice(
    label: str,
    choices: Mapping[Any, str],
    *,
    saved: object,
    save: Callable[[Any], object],
    clearable: bool = True,
    **options: Any,
) -> None:
    """Clearing it saves None."""
    chosen = saved in choices
    offered = {**choices, _CLEAR: "Clear"} if chosen and clearable else choices
    field(
        st.selectbox,
        label,
        saved=saved if chosen else None,
        save=lambda value: save(None if value == _CLEAR else value),
        options=list(offered),
        index=list(offered).index(saved) if chosen else None,
        format_func=lambda each: offered.get(each, each),
        **{"placeholder": ""} | options,
    )


def number(
    label: str,
    *,
    saved: float | None,
    save: Callable[[float | None], object],
    most: float,
    **options: Any,
) -> None:
    """Typed as text, since a number's widget cannot be emptied once it has a default."""

    def parsed(typed: str) -> None:
        found = re.fullmatch(r"(\d*[.,]?\d+) ?(mm)?", typed.strip())
        value = float(found[1].replace(",", ".")) if found else None
        if typed.strip() and (value is None or value > most):
            raise InputError(f"{label} takes a number from 0 to {most:g}.")
        save(value)

    shown = "" if saved is None else f"{saved:g}"
    field(st.text_input, label, saved=shown, save=parsed, autocomplete="off", **options)


def descriptor_fields(
    descriptors: Sequence[Descriptor],
    save: Callable[[dict[str, str | None]], object],
    *,
    key: str,
    width: int,
) -> None:
    """A proposal stands in grey until she accepts or changes it."""

    def save_one(name: str, term: str | None) -> None:
        save({name: term})

    with st.container(horizontal=True, gap="xsmall"):
        for each in descriptors:
            with st.container(width=width, gap=None):
                choice(
                    each.name.capitalize(),
                    {term: spelled_out(term) for term in each.terms},
                    key=f"{key}-{each.name}",
                    saved=each.confirmed,
                    save=partial(save_one, each.name),
                    placeholder=f"{each.proposed}?" if each.proposed else "",
                )
                proposal = f"Proposed: {each.proposed}; {each.agreement}." if each.proposed else ""
                st.html(small(proposal or "The model proposes nothing."))


def unconfirmed(descriptors: Sequence[Descriptor]) -> dict[str, str | None]:
    return {
        each.name: each.proposed for each in descriptors if each.proposed and not each.confirmed
    }
