"""Charts on a page, and the row of curves that stands under any set of scores."""

import plotly.graph_objects as go
import streamlit as st

from breastfusion.evaluation.paired_scores import PairedScores
from breastfusion.reporting.benchmarks import charts


def show_chart(figure: go.Figure, *, key: str | None = None) -> None:
    """Two charts on a page that may be alike need keys."""
    st.plotly_chart(figure, config={"displayModeBar": False}, key=key)


def show_curves(paired: PairedScores) -> None:
    if not paired.has_both_classes:
        st.info("These cases are all of one class, so they give no curves.")
        return
    row = (
        charts.roc_chart,
        charts.precision_recall_chart,
        charts.calibration_chart,
        charts.decision_chart,
    )
    for column, chart in zip(st.columns(len(row)), row, strict=True):
        with column:
            show_chart(chart(paired))
