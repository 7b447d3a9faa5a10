"""The reader's own call on a stored case, and its ground truth."""

from html import escape
from typing import Any

import streamlit as st

from breastfusion.records.calls import ASSESSMENTS, TRUTHS
from breastfusion.worklist.calls import add_call, make_final, set_truth
from breastfusion.worklist.listing import Entry, RecordedCall
from pages.components.markup import notice, small
from pages.components.worklist.shared import current_reader, problem_kept, shared_store


def show_calls(entry: Entry) -> None:
    if not entry.assessment_kind:
        return
    mine = entry.calls_by(current_reader())
    if not entry.final:
        _show_form(entry, entry.assessment_kind, earlier=len(mine))
    if mine:
        st.html(_listed(mine) + small("Your call is final.") * entry.final)
    if entry.can_be_made_final:
        means = "Shows the ground truth and the other readers' calls. You cannot revise after it."
        offer_to_make_final("Make it final", [entry.number], width="stretch", help=means)
    if others := [call for call in entry.calls if call not in mine]:
        with st.expander("Other readers"):
            st.html(_listed(others))


def offer_to_make_final(label: str, numbers: list[int], **look: Any) -> None:
    if_clicked = problem_kept()(lambda: make_final(shared_store(), numbers, current_reader()))
    st.button(label, on_click=if_clicked, **look)


def show_truth(entry: Entry) -> None:
    key = f"truth-{entry.number}-{entry.truth}"

    @problem_kept()
    def save() -> None:
        set_truth(shared_store(), entry.number, st.session_state[key], was=entry.truth)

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


def _show_form(entry: Entry, kind: str, *, earlier: int) -> None:
    # What was typed stays if the call is refused, and never follows her to another case.
    key, state = f"call-{entry.number}", st.session_state

    @problem_kept()
    def record() -> None:
        chosen, note = state[f"{key}-call"] or "", state[f"{key}-note"].strip()
        # Not for the second click of two, on the form that the first has emptied.
        if chosen or note or not earlier:
            add_call(shared_store(), entry.number, current_reader(), chosen, note, earlier=earlier)
            state[f"{key}-call"], state[f"{key}-note"] = None, ""

    with st.form(key, border=False):
        st.selectbox("Your call", ASSESSMENTS[kind], None, key=f"{key}-call", placeholder=kind)
        st.text_area("Note", height=68, max_chars=2000, key=f"{key}-note")
        st.form_submit_button(
            "Revise my call" if earlier else "Record my call",
            type="secondary" if earlier else "primary",
            width="stretch",
            key=f"{key}-record",
            on_click=record,
        )


def _listed(calls: list[RecordedCall]) -> str:
    return f'<ul class="bf-calls">{"".join(map(_line, calls))}</ul>'


def _line(call: RecordedCall) -> str:
    when = call.made_at.astimezone().strftime("%Y-%m-%d %H:%M")
    return (
        f"<li><b>{escape(call.assessment)}</b>{' · blind' * call.blind}"
        f"<small>{escape(call.reader)}, {when}</small>{escape(call.note)}</li>"
    )
