"""Adding cases to the worklist."""

from html import escape
from pathlib import Path

import streamlit as st

from breastfusion.errors import InputError
from breastfusion.imaging.scan import Modality
from breastfusion.worklist.intake import Intake, gather, take_in
from breastfusion.worklist.listing import numbered
from pages.components.access import check_place
from pages.components.markup import notice, small
from pages.components.uploads import uploader
from pages.components.worklist.shared import counted, my_listing, shared_store, shared_worker

_NAMED = 50
_RECEIPT = "worklist-receipt"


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
    receipt: Intake | None = st.session_state.get(_RECEIPT)
    if receipt is None:
        return
    told = f"Added {counted(receipt.added)}."
    if receipt.already_there:
        told += f" Already in the worklist: {receipt.already_there:,}."
        told += receipt.blind * (
            " They are read blind from now on, and may have new numbers."
            " Where the answer has been on the list, no call counts as blind."
        )
    text = notice(receipt.problem, strong=True) if receipt.problem else ""
    if conflicts := my_listing().conflicts():
        text += notice(
            f"Two different labels came with the image of {numbered(conflicts)}. Such a case "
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
        st.button("Dismiss", type="tertiary", on_click=st.session_state.pop, args=(_RECEIPT, None))


def _chosen() -> list[tuple[str, bytes]]:
    return st.session_state.setdefault("worklist-chosen", [])


def _add() -> None:
    state, chosen = st.session_state, _chosen()
    # A path copied from a file manager comes in quotes.
    place = state["worklist-place"].strip().strip("\"'")
    if not chosen and not place:
        # The second click of two must not wipe out what the first has to say.
        state.setdefault(_RECEIPT, Intake(problem="Choose files, or type a path, first."))
        return
    store, wake = shared_store(), shared_worker().wake
    options = {"blind": state["worklist-blind"], "modality": state["worklist-modality"]}
    try:
        if place:
            check_place(Path(place))
        # Nothing in here touches Streamlit, so a click or a reload cannot cut it short.
        gathered = gather(chosen, Path(place) if place else None)
        receipt = take_in(store, gathered, on_added=wake, **options)
    except InputError as error:
        receipt = Intake(problem=str(error))
    state[_RECEIPT] = receipt
    if not receipt.problem:
        chosen.clear()
        state["worklist-place"] = ""
