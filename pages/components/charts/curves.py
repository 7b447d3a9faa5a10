"""The row of curves that stands under any set of scores."""

import streamlit as st

from breastfusion.evaluation.paired_scores import PairedScores
from pages.components.charts import classifier
from pages.components.charts.style import show_chart

_CHARTS = (
    classifier.roc_chart,
    classifier.precision_recall_chart,
    classifier.calibration_chart,
    classifier.decision_chart,
)


def show_curves(paired_scores: PairedScores) -> None:
    if not paired_scores.has_both_classes:
        st.info("These cases are all of one class, so they give no curves.")
        return
    for column, chart in zip(st.columns(len(_CHARTS)), _CHARTS, strict=True):
        with column:
            show_chart(chart(paired_scores))
