"""A stored case in Case review: stepping through the list, her calls, and the ground truth."""

from dataclasses import replace
from functools import partial
from html import escape
from typing import Any

import streamlit as st

from breastfusion.analysis.review import Review
from breastfusion.datasets.loading import load_image
from breastfusion.errors import ConflictError
from breastfusion.imaging.scan import Scan
from breastfusion.records.calls import ASSESSMENTS, TRUTHS
from breastfusion.worklist.calls import add_call, make_final, set_truth
from breastfusion.worklist.cases import NewCase, Settings
from breastfusion.worklist.listing import Entry, Filters, Order, RecordedCall
from breastfusion.worklist.reports import keep_versions
from breastfusion.worklist.session import StoredCaseSession
from pages.components.markup import notice, small, working
from pages.components.patient import opening
from pages.components.review import settings
from pages.components.review.case import (
    OpenCase,
    ask_for_stored,
    close_case,
    copy_of,
    open_case,
    scale_choices,
)
from pages.components.review.settings import earlier_image
from pages.components.versions import own_versions
from pages.components.worklist.shared import (
    ask_for_reader,
    current_reader,
    my_listing,
    problem_kept,
    shared_store,
    shared_worker,
    show_problem,
    show_stop,
)

_ORDER = "worklist-steps"
_HIDDEN = (
    '<section class="bf-verdict" aria-label="Blind reading"><header>Blind reading</header>'
    "<h2>Your call first</h2><p>The model's answer is hidden until you record your own, in the "
    "sidebar. You may then revise your call, and both are kept.</p></section>"
)


def stored_controls(
    case: OpenCase, session: StoredCaseSession
) -> tuple[Entry, Review | None, Scan]:
    """The sidebar. There is no review while the case waits, has failed, or is hidden from her."""
    entry = my_listing().entry(session.record.number)
    case.label = " · ".join(filter(None, (f"Case {entry.number}", entry.name)))
    case.caution = entry.caution
    _show_stepping(entry.number)
    if st.button("Open the patient", width="stretch"):
        st.switch_page(opening.PAGE, query_params={opening.ADDRESS: entry.patient_record})
    ask_for_reader()
    with st.container():
        show_problem()
    with st.container():
        _show_calls(entry)
        if not entry.concealed:
            _show_truth(entry)
    try:
        scan = settings.scaled(case, session.scan)
        earlier_image(case)
    finally:
        with st.container(horizontal=True):
            st.button("Close", type="tertiary", on_click=close_case)
            if not entry.hidden:
                st.button(
                    "Open a copy",
                    type="tertiary",
                    help="Analyse a copy with any model. The stored case is not changed.",
                    on_click=_open_copy,
                    args=(case, session, entry),
                )
    review = session.review(entry)
    try:
        session.rescale(() if scan is session.scan else scan.spacings)
    except ConflictError as error:
        st.html(notice(str(error), strong=True))
        _offer_saved(entry.number, "scale")
    return entry, review, scan


def show_unanswered(entry: Entry) -> None:
    """In the verdict's place."""
    if entry.status == "hidden":
        st.html(_HIDDEN)
    elif entry.status == "error":
        st.html(notice(entry.reason or "", strong=True))
        st.button("Try again", on_click=analyse_again, args=(entry.number,))
    elif not show_stop():
        shared_worker().wake()
        st.fragment(_wait, run_every=2)(entry.number)


def show_if_outdated(session: StoredCaseSession) -> None:
    if session.is_outdated():
        st.html(notice("Another tab has saved a newer version of this case."))
        _offer_saved(session.record.number, "outline")


def analyse_again(number: int, *, force: bool = False) -> None:
    with problem_kept():
        shared_store().analyse_again(number, force=force)
        shared_worker().wake()
    ask_for_stored(number)


def add_to_worklist(case: OpenCase, review: Review, scan: Scan) -> None:
    """With her edits and her scale. The stored case then takes the open one's place."""
    # An edit may have come with the same click.
    review.work.result()
    request, listed, state = review.request, case.listed, review.state
    assert state is not None
    given = (listed and listed.spacing) or scan.spacings != case.scan().spacings
    new = NewCase(
        name=case.label,
        image=case.source,
        masks=tuple(review.masks),
        settings=Settings(
            modality=request.modality,
            boxes=request.boxes,
            force=request.force,
            frame=review.opened.chosen_frame,
            true_shape=listed.true_shape if listed else None,
            spacing_mm=listed.spacing_mm if listed else None,
            spacings=scan.spacings if given else (),
        ),
        patient=listed.patient if listed else None,
        truth=listed.label if listed else None,
        caution=case.caution,
        public_patient=request.public_patient,
    )
    with problem_kept():
        # Outlines that this model does not take are not in its result, so they stay on offer.
        whole = state.result.takes_outlines
        latest = (
            state.result if whole else replace(review.unedited, confirmed=state.result.confirmed)
        )
        ask_for_stored(shared_store().add_analysed(new, review.unedited, latest), saved=whole)
        keep_versions(shared_store(), own_versions().copy().values())


def remember_order(filters: Filters) -> None:
    """Fixed now, since each call would otherwise move its case in a blind or filtered list."""
    st.session_state[_ORDER] = (current_reader(), filters, my_listing().numbers(filters))


def offer_to_make_final(label: str, numbers: list[int], **look: Any) -> None:
    if_clicked = problem_kept()(lambda: make_final(shared_store(), numbers, current_reader()))
    st.button(label, on_click=if_clicked, **look)


def _show_stepping(number: int) -> None:
    """To the next case, in the order that the worklist had when she left it."""
    reader, filters, numbers = st.session_state.get(_ORDER, (None, Filters(), []))
    # One reader's order would tell another what the model thinks.
    if reader != current_reader() or number not in numbers:
        remember_order(filters if number in my_listing().numbers(filters) else Filters())
        numbers = st.session_state[_ORDER][2]
    stored = set(my_listing().numbers(Filters(order=Order.ADDED)))
    numbers = [each for each in numbers if each in stored or each == number]
    place = numbers.index(number) if number in numbers else 0
    with st.container(horizontal=True, gap="xsmall"):
        for label, to in (("Previous", place - 1), ("Next", place + 1)):
            there = 0 <= to < len(numbers)
            st.button(
                label,
                shortcut=label[0],
                disabled=not there,
                width="stretch",
                key=f"step-{label}",
                on_click=ask_for_stored,
                args=(numbers[to] if there else number,),
            )
    st.html(small(f"{place + 1:,} of {len(numbers):,} in the list"))


def _show_calls(entry: Entry) -> None:
    if not entry.assessment_kind:
        return
    mine = entry.calls_by(current_reader())
    if not entry.final:
        _show_form(entry, entry.assessment_kind, earlier=len(mine))
    if mine:
        st.html(_listed(mine) + small("Your call is final.") * entry.final)
    if entry.can_be_made_final:
        means = "Shows the ground truth and the other readers' calls. You cannot revise afterwards."
        offer_to_make_final("Make it final", [entry.number], width="stretch", help=means)
    if others := [call for call in entry.calls if call not in mine]:
        with st.expander("Other readers"):
            st.html(_listed(others))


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


def _show_truth(entry: Entry) -> None:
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


def _listed(calls: list[RecordedCall]) -> str:
    lines = (
        f"<li><b>{escape(call.assessment)}</b>{' · blind' * call.blind}"
        f"<small>{escape(call.reader)}, {call.made_at.astimezone():%Y-%m-%d %H:%M}</small>"
        f"{escape(call.note)}</li>"
        for call in calls
    )
    return f'<ul class="bf-calls">{"".join(lines)}</ul>'


def _open_copy(case: OpenCase, session: StoredCaseSession, entry: Entry) -> None:
    """With its supplied outline, edits and scale, and with only what she may see of it."""
    record = session.record
    stored, name = record.settings, entry.name or case.label
    listed = replace(record.as_case(), name=name, patient=entry.patient, label=entry.truth)
    open_case(
        OpenCase(
            name,
            partial(load_image, listed),
            case.content,
            choices={
                "modality": stored.modality,
                "frame": None if stored.frame is None else stored.frame + 1,
                "supplied": True,
                "crop": stored.boxes == "all",
                **scale_choices(session.spacings),
            },
            caution=entry.caution,
            listed=listed,
            public_patient=record.public_patient,
            copied_edits=copy_of(session.review(entry), described=not entry.concealed),
            copied_calls=entry.last_calls,
            copied_blind=entry.concealed,
        )
    )


def _offer_saved(number: int, key: str) -> None:
    st.button("Show the saved version", key=f"saved-{key}", on_click=ask_for_stored, args=(number,))


def _wait(number: int) -> None:
    waiting = my_listing().waiting()
    if number not in waiting or shared_worker().problem:
        st.rerun()
    ahead = waiting.index(number)
    st.html(working(f"Waiting for {ahead:,} more to be analysed" if ahead else "Analysing"))
