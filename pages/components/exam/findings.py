"""Beside the viewer: the masses by breast and view, and the verdict on the chosen one."""

from dataclasses import replace
from html import escape

import streamlit as st

from breastfusion.analysis.analyzer import is_blank
from breastfusion.analysis.editing import Action, Edit
from breastfusion.analysis.exam import Exam
from breastfusion.analysis.exam_view import ExamView
from breastfusion.analysis.hanging import Hanging
from breastfusion.analysis.view_position import SIDES
from breastfusion.analysis.warming import WARM_UP
from breastfusion.errors import ModelError
from breastfusion.reporting.summary import Summary
from breastfusion.reporting.wording import HEADLINES
from pages.components.exam.images import bring_into_sight
from pages.components.markup import notice, percent, small
from pages.components.review.verdict import offer_mask, verdict

_SCOPE = (
    "Each score is about one mass, never a breast. Calcifications and distortions were not "
    "assessed, and some masses are missed, so this list does not rule out cancer."
)


def show_findings(exam: Exam, hanging: Hanging, chosen: ExamView | None) -> None:
    st.html(small(_SCOPE))
    for side, views in hanging.by_breast().items():
        st.html(_heading(f"{SIDES[side]} breast" if side else "Not placed"))
        with st.container(key=f"breast-{side}", gap=None):
            masses = [(v, i, each) for v in views for i, each in enumerate(v.findings)]
            for view, index, finding in sorted(masses, key=lambda m: -m[2].score):
                state = view.review.state
                assert state is not None and finding.suspicion is not None
                st.button(
                    f"{_brief(hanging, view)} · mass {index + 1} · "
                    f"**{percent(finding.score)}** · "
                    f"{HEADLINES[finding.suspicion]}{' · forced' * state.result.forced}",
                    key=f"mass-{finding.suspicion}-{view.id}-{index}",
                    type="primary" if view is chosen and index == state.selected else "secondary",
                    width="stretch",
                    on_click=_select,
                    args=(exam, view, index),
                )
            for view in views:
                _show_status(hanging, view)
            for place in hanging.missing:
                if place.side == side and not exam.reading:
                    st.html(_row(place.projection, "Missing, so not assessed"))


def show_verdict(hanging: Hanging, view: ExamView) -> None:
    state = view.review.state
    if state is None:
        return
    title = hanging.title(view) if view.place else view.name
    mass = f", mass {state.selected + 1}" if state.finding else ""
    st.html(
        _heading(title + mass)
        + verdict(Summary(replace(state.result, scan=view.scan), state.selected))
    )
    if state.result.findings:
        name = f"{'-'.join(view.place or ('unplaced',))}-mask"
        offer_mask("Download this view's mask", state.result, name)
        st.html(small("Marks are not matched between views, so one mass may be listed twice."))


def _show_status(hanging: Hanging, view: ExamView) -> None:
    review, name = view.review, _brief(hanging, view) if view.place else view.name
    busy, state = not review.work.done(), review.state
    if state is None:
        st.html(_row(name, "Analysing" if busy else "Not analysed"))
    elif view.refused:
        st.html(_row(name, f"Not analysed. {state.result.reason}"))
        # A blank image is refused whatever the reader says.
        if not is_blank(view.scan):
            st.button("Analyse anyway", f"force-{view.id}", on_click=_force, args=(view,))
    elif not state.result.findings:
        words = "You removed every mark" if review.edited else "No mass marked"
        st.html(_row(name, words + " · forced" * state.result.forced))
    for warning in view.scan.warnings:
        st.html(_row(name, warning))
    if review.problem:
        st.html(notice(f"{name}: {review.problem}", strong=True))
        if state is None and isinstance(review.problem, ModelError):
            st.button("Try again", f"retry-{view.id}", on_click=_try_again, args=(view,))


def _brief(hanging: Hanging, view: ExamView) -> str:
    """A file's name is quoted as code, or a button would read it as Markdown."""
    if view.place is None:
        return f"`{view.name.replace('`', '')}`"
    return view.place.projection + " repeat" * (view in hanging.spare)


def _heading(words: str) -> str:
    return f'<h4 class="bf-breast">{escape(words)}</h4>'


def _row(name: str, words: str) -> str:
    return f'<p class="bf-view"><b>{escape(name)}</b> · {escape(words)}</p>'


def _select(exam: Exam, view: ExamView, index: int) -> None:
    exam.edit(view, Edit(Action.SELECT, finding=index))
    bring_into_sight(view)


def _force(view: ExamView) -> None:
    view.analyse(force=True)


def _try_again(view: ExamView) -> None:
    WARM_UP.retry()
    view.analyse(force=view.review.request.force)
