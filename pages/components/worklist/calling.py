"""The reader's own call on a stored case."""

from collections.abc import Callable
from html import escape

import streamlit as st

from breastfusion.records.calls import BI_RADS, DIAGNOSES, TRUTHS
from breastfusion.worklist.listing import Entry, RecordedCall
from pages.components.markup import notice, small
from pages.components.reader import current_reader
from pages.components.worklist.shared import problem_kept, shared_store


def show_call_form(entry: Entry) -> None:
    mine = entry.calls_by(current_reader())
    # What was typed stays if the call is refused, and never follows her to another case.
    key = f"call-{entry.number}"

    def record() -> None:
        state = st.session_state
        assessment, note = state[f"{key}-assessment"] or "", state[f"{key}-note"].strip()
        if mine and not assessment and not note:
            # The second click of two, on the form that the first has emptied.
            return
        with problem_kept():
            shared_store().add_call(
                entry.number, current_reader() or "", assessment, note, earlier=len(mine)
            )
            state[f"{key}-assessment"], state[f"{key}-note"] = None, ""

    if not entry.final:
        _form(entry, key, record, revising=bool(mine))
    if mine:
        st.html(_listed(mine) + small("Your call is final.") * entry.final)
    if mine and entry.concealed:
        st.button(
            "Make it final",
            width="stretch",
            help="Shows the ground truth and the other readers' calls. You cannot revise after it.",
            on_click=make_final,
            args=([entry.number],),
        )
    if others := [call for call in entry.calls if call not in mine]:
        with st.expander("Other readers"):
            st.html(_listed(others))


def make_final(numbers: list[int]) -> None:
    with problem_kept():
        shared_store().make_final(numbers, current_reader() or "")


def _form(entry: Entry, key: str, record: Callable[[], None], *, revising: bool) -> None:
    with st.form(key, border=False):
        st.selectbox(
            "Your call",
            DIAGNOSES if entry.slide else BI_RADS,
            None,
            key=f"{key}-assessment",
            placeholder="Diagnosis" if entry.slide else "BI-RADS",
        )
        st.text_area("Note", height=68, max_chars=2000, key=f"{key}-note")
        st.form_submit_button(
            "Revise my call" if revising else "Record my call",
            type="secondary" if revising else "primary",
            width="stretch",
            key=f"{key}-record",
            on_click=record,
        )


def show_truth(entry: Entry) -> None:
    key = f"truth-{entry.number}-{entry.truth}"

    def save() -> None:
        with problem_kept():
            shared_store().set_truth(entry.number, st.session_state[key], was=entry.truth)

    st.session_state.setdefault(key, entry.truth)
    with st.expander("Ground truth", expanded=bool(entry.conflict or entry.final)):
        if entry.conflict:
            st.html(notice(f"This image came with two labels, {entry.conflict}. Choose one."))
        st.selectbox(
            "By pathology or follow-up",
            TRUTHS,
            None,
            str.capitalize,
            key=key,
            placeholder="Not known",
            on_change=save,
        )


def _listed(calls: list[RecordedCall]) -> str:
    return f'<ul class="bf-calls">{"".join(map(_line, calls))}</ul>'


def _line(call: RecordedCall) -> str:
    when = call.made_at.astimezone().strftime("%Y-%m-%d %H:%M")
    return (
        f"<li><b>{escape(call.assessment)}</b>{' · blind' * call.blind}"
        f"<small>{escape(call.reader)}, {when}</small>{escape(call.note)}</li>"
    )
