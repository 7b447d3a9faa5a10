"""The lesions by breast, and the verdict on the chosen finding.

Below them, on request, a published method's score of each view, each breast and the patient.
"""

from html import escape

import streamlit as st

from breastfusion.analysis.editing import Action, Edit
from breastfusion.analysis.exam import Exam, ExamView, Hanging
from breastfusion.analysis.screening import MODEL, pooled, score_view
from breastfusion.analysis.view_position import SIDES
from breastfusion.analysis.warming import WARM_UP
from breastfusion.errors import ModelError
from breastfusion.records.result import Result
from breastfusion.reporting.summary import Summary
from breastfusion.reporting.wording import percent
from pages.components.exam.images import bring_into_sight
from pages.components.markup import notice, small
from pages.components.progress import awaited
from pages.components.review.verdict import offer_mask, verdict

_SCOPE = (
    "Each score is about one mass, never a breast. Calcifications and distortions were not "
    "assessed, and some masses are missed, so this list does not rule out cancer."
)
_NO_SCREENING = (
    "Its training set was no screening population: every film had a mass, and nearly half were "
    "cancer. A normal breast also scores far too high. These scores are not a woman's risk."
)
_POOLING = (
    f"By the model {MODEL}. A breast or the patient gets the mean of each member's highest view, "
    "which runs higher than one view does."
)


def show_findings(exam: Exam, hanging: Hanging, chosen: ExamView | None) -> None:
    """The findings of one lesion stand together."""
    st.html(small(_SCOPE))
    patient = hanging.patient
    for side, views in hanging.by_breast().items():
        st.html(_heading(f"{SIDES[side]} breast" if side else "Not placed"))
        with st.container(key=f"breast-{side}", gap=None):
            for lesion in patient.lesions:
                images = [patient.image_with(finding) for finding in lesion.findings]
                if hanging.results[images[0]] in views:
                    for image, finding in zip(images, lesion.findings, strict=True):
                        summary = Summary(image, image.findings.index(finding))
                        _offer_finding(
                            exam, hanging, summary, chosen, linked=image is not images[0]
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
    summary = Summary(state.result, state.selected)
    heading = f"{title}, {summary.name.lower()}" if summary.finding else title
    st.html(_heading(heading) + verdict(summary))
    if state.result.findings:
        name = f"{'-'.join(view.place or ('unplaced',))}-mask"
        offer_mask("Download this view's mask", state.result, name)
        st.html(small("Marks are not matched between views, so one mass may be listed twice."))


def _offer_finding(
    exam: Exam, hanging: Hanging, summary: Summary, chosen: ExamView | None, *, linked: bool
) -> None:
    view, index = hanging.results[summary.result], summary.selected
    selected = view is chosen and view.review.state and view.review.state.selected == index
    st.button(
        f"{'Also in ' * linked}{_brief(hanging, view)} · {summary.name.lower()} · "
        f"**{summary.probability}** · {summary.headline}{' · forced' * summary.result.forced}",
        key=f"mass-{summary.suspicion}-{view.id}-{index}",
        type="primary" if selected else "secondary",
        width="stretch",
        on_click=_select,
        args=(exam, view, index),
    )


def _show_status(hanging: Hanging, view: ExamView) -> None:
    review, name = view.review, _brief(hanging, view) if view.place else view.name
    busy, state = not review.work.done(), review.state
    if state is None:
        st.html(_row(name, "Analysing" if busy else "Not analysed"))
    elif view.refused:
        st.html(_row(name, f"Not analysed. {state.result.reason}"))
        if review.can_force:
            st.button(
                "Analyse anyway", f"force-{view.id}", on_click=lambda: view.analyse(force=True)
            )
    elif not state.result.findings:
        words = "You removed every mark" if review.edited else "No mass marked"
        st.html(_row(name, words + " · forced" * state.result.forced))
    for warning in view.scan.warnings:
        st.html(_row(name, warning))
    if review.problem:
        st.html(notice(f"{name}: {review.problem}", strong=True))
        if review.can_retry:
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


def _try_again(view: ExamView) -> None:
    WARM_UP.retry()
    view.analyse(force=view.review.request.force)


def show_screening(hanging: Hanging) -> None:
    label = "View, breast and patient scores, by a published method"
    if not st.toggle(label, key="screening", persist_state="session"):
        return
    work = {view: score_view(view) for view in [*hanging.hung.values(), *hanging.spare]}
    try:
        results = {view: awaited(each, "Scoring the whole views") for view, each in work.items()}
    except ModelError as error:
        st.html(notice(str(error), strong=True))
        return
    rows = [_pooled_row("Patient", list(results.values()))]
    for side in (*SIDES, None):
        own = {view: result for view, result in results.items() if view.side == side}
        if side:
            rows.append(_pooled_row(f"{SIDES[side]} breast", list(own.values())))
        for view, result in own.items():
            words = _score(result.probability_malignant, [result]) or f"Not scored. {result.reason}"
            rows.append(_score_row(hanging.title(view) if side else view.name, words, "view"))
    scored = sum(bool(results[view].findings) for view in hanging.hung.values())
    partial = notice(f"Only {scored} of the four views were scored.") * (scored < 4)
    table = f'<table class="bf-screening">{"".join(rows)}</table>'
    st.html(notice(_NO_SCREENING, strong=True) + partial + table + small(_POOLING))


def _pooled_row(name: str, results: list[Result]) -> str:
    return _score_row(name, _score(pooled(results), results) or "Not scored", "pooled")


def _score(score: float | None, results: list[Result]) -> str:
    return "" if score is None else percent(score) + " · forced" * any(r.forced for r in results)


def _score_row(name: str, words: str, kind: str) -> str:
    return f'<tr class="{kind}"><th>{escape(name)}</th><td>{escape(words)}</td></tr>'
