"""Scores of whole views, breasts and the patient, by the published screening ensemble."""

from html import escape

import streamlit as st

from breastfusion.analysis.hanging import Hanging
from breastfusion.analysis.view_position import SIDES
from breastfusion.analysis.views import SCREENING_MODEL
from breastfusion.published.screening_ensemble.views import pooled_views
from breastfusion.records.result import Result
from breastfusion.reporting.wording import percent
from pages.components.markup import errors_shown, notice, small
from pages.components.progress import awaited

_NO_SCREENING = (
    "This model was not trained on a screening population: every film had a mass, and nearly half "
    "were cancer. A normal breast also scores far too high. These scores are not a woman's risk."
)
_POOLING = (
    f"Model: {SCREENING_MODEL}. Breast and patient scores average each ensemble member's highest "
    "view, so they tend to exceed a single view's score."
)


@errors_shown()
def show_screening(hanging: Hanging) -> None:
    label = "Scores of the screening ensemble, a published method"
    present = (view for view in hanging.views if view not in hanging.priors)
    views = [view for view in present if view.paired and not view.is_special]
    if not views or not st.toggle(label, key="screening", persist_state="session"):
        return
    work = {view: view.screening() for view in views if view.review}
    results = {view: awaited(each, "Scoring the whole views") for view, each in work.items()}
    rows = [_pooled_row("Patient", list(results.values()))]
    for side in (*SIDES, None):
        own = {
            view: result for view, result in results.items() if (view.place and view.side) == side
        }
        if side:
            rows.append(_pooled_row(f"{SIDES[side]} breast", list(own.values())))
        for view, result in own.items():
            words = _score(result.probability_malignant, [result]) or f"Not scored. {result.reason}"
            rows.append(_score_row(hanging.title(view) if side else view.name, words, "view"))
    scored = sum(bool(results[view].findings) for view in hanging.hung.values() if view in results)
    partial = notice(f"Only {scored} of the four views were scored.") * (scored < 4)
    table = f'<table class="bf-screening">{"".join(rows)}</table>'
    st.html(notice(_NO_SCREENING, strong=True) + partial + table + small(_POOLING))


def _pooled_row(name: str, results: list[Result]) -> str:
    members = [result.members for result in results if result.findings]
    return _score_row(
        name, _score(pooled_views(members) if members else None, results) or "Not scored", "pooled"
    )


def _score(score: float | None, results: list[Result]) -> str:
    return "" if score is None else percent(score) + " · forced" * any(r.forced for r in results)


def _score_row(name: str, words: str, kind: str) -> str:
    return f'<tr class="{kind}"><th>{escape(name)}</th><td>{escape(words)}</td></tr>'
