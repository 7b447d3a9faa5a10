"""Beside the viewer: the verdict, and what the reader can do about it."""

from collections.abc import Sequence
from dataclasses import replace

import streamlit as st

from breastfusion.analysis.editing import Action, Edit
from breastfusion.analysis.review import Review, State
from breastfusion.analysis.warming import WARM_UP
from breastfusion.imaging.scan import Scan
from breastfusion.records.calls import ReaderCall
from breastfusion.records.descriptors import Confirmed
from breastfusion.records.patient import mismatches
from breastfusion.records.result import Result
from breastfusion.reporting.summary import Summary
from breastfusion.reporting.versions import History
from breastfusion.worklist.reports import blind_reader, case_history
from pages.components.access import is_demo
from pages.components.exports import offer_exports
from pages.components.markup import notice
from pages.components.review.case import OpenCase
from pages.components.review.descriptors import choose_kind
from pages.components.review.settings import own_prevalences
from pages.components.review.verdict import offer_mask, verdict
from pages.components.versions import own_versions
from pages.components.worklist.shared import current_reader, my_listing, show_problem
from pages.components.worklist.stored import add_to_worklist, analyse_again, show_if_outdated


def summary_for(case: OpenCase, state: State, scan: Scan, *, concealed: bool) -> Summary:
    """With the reader's scale and prevalence, and what the case says of its origin. While it is
    `concealed`, other readers' descriptors are left out."""
    result = replace(
        state.result.on(scan),
        image=case.label,
        confirmed=Confirmed() if concealed else state.result.confirmed,
        prevalence=own_prevalences().get(state.result.modality or ""),
        cautions=replace(state.result.cautions, provenance=case.caution),
    )
    return Summary(result, state.selected)


def show_decision(case: OpenCase, review: Review, summary: Summary | None) -> None:
    if case.session:
        show_if_outdated(case.session)
    if review.problem:
        st.html(notice(str(review.problem), strong=True))
    if review.can_retry:
        st.button("Try again", on_click=_try_again, args=(case,))
    if summary is None:
        return
    result, scan = summary.result, summary.scan
    with st.container(horizontal=True, gap="xsmall", wrap=False):
        if len(result.marked) > 1:
            _choose_finding(review, summary)
        look = {"label_visibility": "collapsed", "width": 135 if result.marked[1:] else "stretch"}
        choose_kind(review, summary, key=f"kind-{case.id}", **look)
    notes = mismatches(scan.tags, case.earlier.scan.tags) if case.earlier else ()
    st.html(verdict(summary, notes=notes))
    if review.can_force:
        st.button("Analyse anyway", width="stretch", on_click=_overrule, args=(case, review))
    if not (case.session or case.exam or is_demo()):
        show_problem()
        st.button(
            "Add to worklist",
            icon=":material/playlist_add:",
            help="Stores the image and this result on this computer, so that you can record your "
            "call.",
            width="stretch",
            on_click=add_to_worklist,
            args=(case, review, scan),
        )
    if result.findings and not result.slide:
        offer_mask("Download the mask", result, "mask")


def show_exports(case: OpenCase, result: Result) -> None:
    """With every reader's last call."""
    st.subheader("Report and results", anchor=False)
    listing = my_listing() if case.session else None

    def calls() -> Sequence[ReaderCall]:
        """At her click, since a colleague may have called since the page was drawn."""
        if listing and case.session:
            return listing.entry(case.session.record.number).last_calls
        return case.copied_calls

    history = History(own=own_versions())
    if listing and case.session:
        entry = listing.entry(case.session.record.number)
        history = case_history(listing.store, entry, current_reader(), history.own)
    elif case.copied_blind:
        history.blind_reader = blind_reader(current_reader())
    offer_exports(result, source=case.content, calls=calls, history=history, key=case.id)


def _choose_finding(review: Review, summary: Summary) -> None:
    findings = summary.findings
    labels = [f"{each.name} of {len(findings)}{_score(each)}" for each in findings]
    # A new widget for each choice, since a click in the viewer chooses too.
    key = f"finding-{id(summary.result.findings)}-{len(findings)}-{summary.selected}"
    st.selectbox(
        "Finding",
        range(len(findings)),
        summary.selected,
        format_func=labels.__getitem__,
        key=key,
        on_change=lambda: review.edit(Edit(Action.SELECT, finding=st.session_state[key])),
        label_visibility="collapsed",
    )


def _score(summary: Summary) -> str:
    return f": {summary.probability}" if summary.finding else ""


def _overrule(case: OpenCase, review: Review) -> None:
    if case.session:
        analyse_again(case.session.record.number, force=True)
    elif case.exam_image:
        case.exam_image.analyse(force=True)
    else:
        case.forced.add((review.opened.chosen_frame, case.modality))


def _try_again(case: OpenCase) -> None:
    WARM_UP.retry()
    case.forget_reviews()
    if case.exam_image:
        case.exam_image.analyse()
