"""Below the viewer, on request: a published method's score of each view, breast and the patient."""

from html import escape

import streamlit as st

from breastfusion.analysis.hanging import Hanging
from breastfusion.analysis.screening import MODEL, exam_scores, score_view
from breastfusion.analysis.view_position import SIDES
from breastfusion.errors import ModelError
from breastfusion.records.result import Result
from pages.components.markup import notice, percent, small
from pages.components.progress import awaited

_NO_SCREENING = (
    "Its training set was no screening population: every film had a mass, and nearly half were "
    "cancer. A normal breast also scores far too high. These scores are not a woman's risk."
)
_POOLING = (
    f"By the model {MODEL}. A breast or the patient gets the mean of each member's highest view, "
    "which runs higher than one view does."
)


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
    scores = exam_scores(results)
    rows = [_row("Patient", _pooled(scores.patient, scores.forced), strong=True)]
    for side in (*SIDES, None):
        own = {v: r for v, r in results.items() if (v.place.side if v.place else None) == side}
        if side:
            forced = any(result.forced for result in own.values())
            words = _pooled(scores.breasts.get(side), forced)
            rows.append(_row(f"{SIDES[side]} breast", words, strong=True))
        rows += [_row(hanging.title(v) if side else v.name, _single(r)) for v, r in own.items()]
    scored = sum(bool(results[view].findings) for view in hanging.hung.values())
    partial = notice(f"Only {scored} of the four views were scored.") * (scored < 4)
    table = f'<table class="bf-screening">{"".join(rows)}</table>'
    st.html(notice(_NO_SCREENING, strong=True) + partial + table + small(_POOLING))


def _pooled(score: float | None, forced: bool) -> str:
    return "Not scored" if score is None else percent(score) + " · forced" * forced


def _single(result: Result) -> str:
    if result.probability_malignant is None:
        return f"Not scored. {result.reason}"
    return _pooled(result.probability_malignant, result.forced)


def _row(name: str, words: str, *, strong: bool = False) -> str:
    kind = "pooled" if strong else "view"
    return f'<tr class="{kind}"><th>{escape(name)}</th><td>{escape(words)}</td></tr>'
