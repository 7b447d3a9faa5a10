"""Beside the viewer: the verdict, and what the reader can do about it."""

from collections.abc import Sequence
from dataclasses import replace

import streamlit as st

from breastfusion.analysis.analyzer import is_blank
from breastfusion.analysis.editing import Action, Edit
from breastfusion.analysis.review import Review, State
from breastfusion.analysis.warming import WARM_UP
from breastfusion.errors import ModelError
from breastfusion.imaging.scan import Scan
from breastfusion.records.calls import ReaderCall
from breastfusion.records.result import Result, Status
from breastfusion.reporting import wording
from pages.components.access import is_demo
from pages.components.handover import show_handover
from pages.components.markup import notice, percent
from pages.components.review.case import OpenCase
from pages.components.review.earlier import mismatches
from pages.components.review.mask_file import offer_mask
from pages.components.review.settings import for_reader
from pages.components.review.verdict import verdict
from pages.components.worklist.shared import my_listing, show_problem
from pages.components.worklist.stored import add_to_worklist, analyse_again, show_if_outdated


def show_decision(case: OpenCase, review: Review, scan: Scan) -> None:
    state = review.state
    if case.session:
        show_if_outdated(case.session)
    if review.problem:
        st.html(notice(str(review.problem), strong=True))
    if state is None:
        if isinstance(review.problem, ModelError):
            st.button("Try again", on_click=_try_again, args=(case,))
        return
    result = state.result
    if len(result.findings) > 1:
        _choose_finding(review, state)
    cautions = [case.caution] if case.caution and state.finding else []
    cautions += mismatches(scan, case.earlier.scan) if case.earlier else []
    st.html(verdict(replace(state, result=for_reader(result, scan)), scan, cautions=cautions))
    # A blank image is refused whatever the reader says.
    if result.status is Status.REFUSED and not is_blank(scan):
        st.button("Analyse anyway", width="stretch", on_click=_overrule, args=(case, review))
    if not case.session and not is_demo():
        show_problem()
        st.button(
            "Add to worklist",
            icon=":material/playlist_add:",
            help="Stores the image and this result on this computer, for your own call.",
            width="stretch",
            on_click=add_to_worklist,
            args=(case, review, scan),
        )
    if result.findings:
        offer_mask("Download the mask", result, scan.shape, "mask")


def hand_on(case: OpenCase, result: Result, scan: Scan) -> None:
    """With the reader's scale and prevalence, the case's caution and every reader's last call."""
    st.subheader("Report and results", anchor=False)
    cautions = replace(result.cautions, provenance=case.caution)
    listing = my_listing() if case.session else None

    def calls() -> Sequence[ReaderCall]:
        """At her click, since a colleague may have called since the page was drawn."""
        if listing and case.session:
            return listing.entry(case.session.record.number).last_calls
        return case.copied_calls

    show_handover(
        replace(for_reader(result, scan), image=case.label, cautions=cautions),
        source=case.content,
        calls=calls,
        key=case.id,
    )


def _choose_finding(review: Review, state: State) -> None:
    findings, noun = state.result.findings, wording.noun(state.result)
    scores = [percent(finding.score) for finding in findings]
    # A new widget for each choice, since a click in the viewer chooses too.
    key = f"finding-{id(state.result)}-{state.selected}"
    st.selectbox(
        "Finding",
        range(len(findings)),
        state.selected,
        format_func=lambda index: f"{noun} {index + 1} of {len(findings)}: {scores[index]}",
        key=key,
        on_change=lambda: review.edit(Edit(Action.SELECT, finding=st.session_state[key])),
        label_visibility="collapsed",
    )


def _overrule(case: OpenCase, review: Review) -> None:
    if case.session:
        analyse_again(case.session.record.number, force=True)
    else:
        case.forced.add((review.scan.frame, case.modality))


def _try_again(case: OpenCase) -> None:
    WARM_UP.retry()
    case.forget_reviews()
