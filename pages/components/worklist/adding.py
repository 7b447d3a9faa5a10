"""Adding cases to the worklist."""

import threading
from dataclasses import dataclass, field
from html import escape
from pathlib import Path

import streamlit as st
from streamlit.runtime.uploaded_file_manager import UploadedFile

from breastfusion.errors import InputError
from breastfusion.imaging.scan import Modality
from breastfusion.worklist.intake import Intake, gather, take_in
from breastfusion.worklist.listing import numbered
from pages.components.access import check_place, typed_path
from pages.components.markup import notice, small
from pages.components.uploads import uploader
from pages.components.worklist.shared import counted, my_listing, shared_store, shared_worker

_NAMED = 50


@dataclass
class _Form:
    """A session's. A second click stops the first one's run at its next use of Streamlit, so what
    that has done is noted here, which is no such use."""

    chosen: list[tuple[str, bytes]] = field(default_factory=list)
    # Until its field has been emptied.
    added_place: str = ""
    receipt: Intake | None = None
    lock: threading.Lock = field(default_factory=threading.Lock)


def choose(name: str, content: bytes) -> None:
    """Held back until she presses Add, so that no option can come too late for it."""
    _form().chosen.append((name, content))


def show_adding() -> None:
    form = _form()
    chosen = form.chosen
    if form.added_place:
        st.session_state["worklist-place"] = ""
        form.added_place = ""

    def receive(files: list[UploadedFile]) -> None:
        chosen.extend((file.name, file.getvalue()) for file in files)

    uploader("Images, masks, a manifest or a ZIP", receive, key="worklist-files", several=True)
    uploader("A folder or a hospital CD", receive, key="worklist-folder", several="directory")
    if chosen:
        with st.container(horizontal=True, vertical_alignment="center"):
            names = ", ".join(name for name, _ in chosen[:2]) + ", …" * (len(chosen) > 2)
            st.html(small(f"{len(chosen):,} chosen: {names}"))
            st.button("Clear", type="tertiary", on_click=chosen.clear)
    st.text_input(
        "Or a folder, CD or manifest", key="worklist-place", placeholder="A path on this computer"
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
    receipt = _form().receipt
    if receipt is None:
        return
    told = f"Added {counted(receipt.added)}."
    if receipt.already_there:
        told += f" Already in the worklist: {receipt.already_there:,}."
        told += receipt.blind * (
            " They are read blind from now on, and may have new numbers. If the model's answer was "
            "already listed, no call counts as blind."
        )
    text = notice(receipt.problem, strong=True) if receipt.problem else ""
    if conflicts := my_listing().conflicts():
        text += notice(
            f"Two different labels came with the image of {numbered(conflicts)}. Such a case "
            "has no ground truth until you open it and choose one.",
            strong=True,
        )
    if receipt.left_out:
        told += f" Left out: {len(receipt.left_out):,}."
        lines = [f"{name}: {reason}" for name, reason in receipt.left_out[:_NAMED]]
        if more := len(receipt.left_out) - len(lines):
            lines.append(f"And {more:,} more.")
        text += f'<ul class="bf-left-out">{"".join(f"<li>{escape(x)}</li>" for x in lines)}</ul>'
    with st.container(horizontal=True):
        st.html(notice(told) + text + "".join(map(notice, receipt.notes)))
        st.button("Dismiss", type="tertiary", on_click=setattr, args=(_form(), "receipt", None))


def _form() -> _Form:
    return st.session_state.setdefault("worklist-form", _Form())


def _add() -> None:
    state, form, store, worker = st.session_state, _form(), shared_store(), shared_worker()
    typed = typed_path(state["worklist-place"])
    options = {"blind": state["worklist-blind"], "modality": state["worklist-modality"]}
    with form.lock:
        files = list(form.chosen)
        place = Path(typed) if typed not in ("", form.added_place) else None
        if not files and not place:
            # The second click of two must not wipe out what the first has to say.
            form.receipt = form.receipt or Intake(problem="Choose files, or type a path, first.")
            return
        try:
            if place:
                check_place(place)
            # Nothing from here on touches Streamlit, so a click or a reload cannot cut it short.
            form.receipt = take_in(store, gather(files, place), on_added=worker.wake, **options)
        except InputError as error:
            form.receipt = Intake(problem=str(error))
        if not form.receipt.problem:
            del form.chosen[: len(files)]
            form.added_place = typed
