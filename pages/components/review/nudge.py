"""How much the score owes to the exact outline."""

import streamlit as st

from breastfusion.analysis.nudging import NUDGE, nudged_scores
from breastfusion.analysis.review import Review
from breastfusion.records.result import Finding, ModelIdentity, Result
from pages.components.markup import notice, percent, small
from pages.components.progress import awaited


def show_nudge(review: Review, result: Result, finding: Finding, model: ModelIdentity) -> None:
    def nudged() -> dict[str, float]:
        return nudged_scores(result, finding) if model.card() else {}

    scores = awaited(review.detail(("nudge", finding), nudged), "Nudging the outline")
    if not scores:
        return
    low, high = min(finding.score, *scores.values()), max(finding.score, *scores.values())
    span = f"With the outline nudged, the score runs from {percent(low)} to {percent(high)}"
    if percent(low) == percent(high):
        span = f"With the outline nudged, the score stays at {percent(low)}"
    steady = model.thresholds.suspicion(low) is model.thresholds.suspicion(high)
    each = ", ".join(f"{name} {percent(score)}" for name, score in scores.items())
    st.html(
        (
            small(f"{span}, with the same answer.")
            if steady
            else notice(f"{span}, across a threshold.")
        )
        + small(f"Scaled by {NUDGE:.0%} or moved by {NUDGE / 2:.0%} of its size: {each}.")
    )
