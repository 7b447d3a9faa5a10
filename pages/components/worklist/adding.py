"""Adding cases to the worklist."""

from functools import partial
from html import escape
from pathlib import Path

import streamlit as st

from breastfusion.errors import InputError
from breastfusion.imaging.scan import Modality
from breastfusion.worklist.gathering import Gathered, gather_place
from breastfusion.worklist.intake import Receipt, take_in
from breastfusion.worklist.uploads import gather_uploads
from pages.components.access import check_place
from pages.components.markup import notice, small
from pages.components.uploads import uploader
from pages.components.worklist import words
from pages.components.worklist.shared import my_listing, shared_store, shared_worker

_NAMED = 50


def choose(name: str, content: bytes) -> None:
    """Held back until she presses Add, so that no option can come too late for it."""
    _chosen().append((name, content))


def show_adding() -> None:
    chosen = _chosen()
    uploader(
        "Images, masks, a manifest or a ZIP",
        lambda files: _chosen().extend((file.name, file.getvalue()) for file in files),
        key="worklist-files",
        several=True,
    )
    if chosen:
        with st.container(horizontal=True, vertical_alignment="center"):
            names = ", ".join(name for name, _ in chosen[:2]) + ", …" * (len(chosen) > 2)
            st.html(small(f"{len(chosen):,} chosen: {names}"))
            st.button("Clear", type="tertiary", on_click=chosen.clear)
    st.text_input(
        "Or a folder or manifest", key="worklist-place", placeholder="A path on this computer"
    )
    st.selectbox(
        "Modality",
        list(Modality),
        None,
        str.capitalize,
        key="worklist-modality",
        placeholder="Automatic",
    )
    st.checkbox(
        "Read blind",
        key="worklist-blind",
        help="Each reader sees the model's answer only after recording her own call.",
        persist_state="session",
    )
    st.button("Add to worklist", type="primary", width="stretch", on_click=_add)


def show_receipt() -> None:
    receipt: Receipt | None = st.session_state.get("worklist-receipt")
    if receipt is None:
        return
    told = f"Added {words.cases(receipt.added)}."
    if receipt.already_there:
        told += f" Already in the worklist: {receipt.already_there:,}."
        told += " They are read blind from now on, and may have new numbers." * receipt.blind
    text = notice(receipt.problem, strong=True) if receipt.problem else ""
    if conflicts := my_listing().conflicts():
        text += notice(
            f"Two different labels came with the image of {words.numbered(conflicts)}. Such a case "
            "has no ground truth until you open it and choose one.",
            strong=True,
        )
    text += "".join(map(notice, receipt.notes))
    if receipt.left_out:
        told += f" Left out: {len(receipt.left_out):,}."
        lines = [f"{name}: {reason}" for name, reason in receipt.left_out[:_NAMED]]
        if more := len(receipt.left_out) - len(lines):
            lines.append(f"And {more:,} more.")
        text += f'<ul class="bf-left-out">{"".join(f"<li>{escape(x)}</li>" for x in lines)}</ul>'
    with st.container(horizontal=True):
        st.html(notice(told) + text)
        st.button(
            "Dismiss",
            type="tertiary",
            on_click=st.session_state.pop,
            args=("worklist-receipt", None),
        )


def _chosen() -> list[tuple[str, bytes]]:
    return st.session_state.setdefault("worklist-chosen", [])


def _add() -> None:
    state, chosen = st.session_state, _chosen()
    # A path copied from a file manager comes in quotes.
    place = state["worklist-place"].strip().strip("\"'")
    if not chosen and not place and "worklist-receipt" in state:
        # The second click of two must not wipe out what the first has to say.
        return
    take = partial(
        take_in,
        shared_store(),
        blind=state["worklist-blind"],
        modality=state["worklist-modality"],
        on_added=shared_worker().wake,
    )
    try:
        gathered = _gathered(chosen, place)
    except InputError as error:
        state["worklist-receipt"] = Receipt(problem=str(error))
        return
    # Nothing in here touches Streamlit, so a click or a reload cannot cut it short.
    receipt = take(gathered)
    state["worklist-receipt"] = receipt
    if not receipt.problem:
        chosen.clear()
        state["worklist-place"] = ""


def _gathered(chosen: list[tuple[str, bytes]], place: str) -> Gathered:
    if not chosen and not place:
        raise InputError("Choose files, or type a path, first.")
    if place:
        check_place(Path(place))
    uploaded, found = gather_uploads(chosen), gather_place(Path(place)) if place else Gathered()
    return Gathered(
        uploaded.cases + found.cases,
        uploaded.left_out + found.left_out,
        uploaded.notes + found.notes,
    )
