"""Curves of several scores on the same cases, and a confusion matrix."""

from collections.abc import Callable
from html import escape

import numpy as np
import plotly.graph_objects as go

from breastfusion.evaluation import curves
from breastfusion.evaluation.classification import Truth, confusion
from breastfusion.evaluation.intervals import Floats
from breastfusion.evaluation.paired_scores import PairedScores
from breastfusion.evaluation.predictions import ENSEMBLE
from breastfusion.evaluation.radiologists import READERS
from pages.components.charts.style import MUTED, UNIT, blank, line


def roc_chart(paired_scores: PairedScores) -> go.Figure:
    figure = blank("ROC", "1 − specificity", "Sensitivity")
    return _in_unit_square(_with_curves(figure, paired_scores, curves.roc), guide=(0, 1))


def precision_recall_chart(paired_scores: PairedScores) -> go.Figure:
    figure = blank("Precision and recall", "Sensitivity (recall)", "Precision")
    prevalence = paired_scores.truth.mean()
    _with_curves(figure, paired_scores, curves.precision_recall)
    _in_unit_square(figure, guide=(prevalence, prevalence))
    return figure.update_traces(line_shape="hv", showlegend=False)


def calibration_chart(paired_scores: PairedScores) -> go.Figure:
    observed = f"Share that was {escape(paired_scores.task.positive)}"
    figure = blank("Calibration", "Predicted probability", observed)
    _in_unit_square(_with_curves(figure, paired_scores, curves.calibration), guide=(0, 1))
    return figure.update_traces(mode="lines+markers", marker_size=5, showlegend=False)


def decision_chart(paired_scores: PairedScores) -> go.Figure:
    figure = blank("Decision curve", "Risk from which one would act", "Net benefit")
    _with_curves(figure, paired_scores, curves.net_benefit).update_traces(showlegend=False)
    truth = paired_scores.truth
    for name, score, dash in (("Act on all", 1.0, "solid"), ("Act on none", 0.0, "dot")):
        x, y = curves.net_benefit(truth, np.full(len(truth), score))
        figure.add_scatter(x=x, y=y, name=name, line={"color": MUTED, "dash": dash, "width": 1.4})
    figure.update_layout(legend={"y": 1, "yanchor": "top"})
    figure.update_xaxes(range=(0, 0.9), dtick=0.2, hoverformat=".2f")
    return figure.update_yaxes(range=(-0.1 * truth.mean(), 1.1 * truth.mean()), hoverformat=".3f")


def readers_chart(paired_scores: PairedScores) -> go.Figure:
    """The scores are the ensemble's and the radiologists', who have a point for each category."""
    figure = roc_chart(paired_scores)
    figure.update_traces({"name": "Model"}, selector={"name": ENSEMBLE})
    return figure.update_traces({"name": "BI-RADS", "mode": "lines+markers"}, {"name": READERS})


def confusion_chart(paired_scores: PairedScores, threshold: float) -> go.Figure:
    truth = paired_scores.truth
    counts = confusion(truth, paired_scores.of(ENSEMBLE), np.ones(len(truth)), threshold=threshold)
    positive, negative = escape(paired_scores.task.positive), escape(paired_scores.task.negative)
    figure = blank("The ensemble's calls", "", "", height=230)
    figure.add_heatmap(
        x=[f"Called {positive}", f"Not called {positive}"],
        y=[positive.capitalize(), negative.capitalize()],
        # Shaded by the share of each row, so that the larger class does not outshine the other.
        z=counts / np.maximum(counts.sum(axis=1, keepdims=True), 1),
        zmin=0,
        zmax=1,
        text=counts.astype(int).astype(str).tolist(),
        texttemplate="%{text}",
        textfont={"size": 20, "color": "white"},
        hovertemplate="%{z:.0%} of the row<extra></extra>",
        colorscale=["#1B2733", "#1F6FA5"],
        showscale=False,
        xgap=3,
        ygap=3,
    )
    return figure.update_yaxes(autorange="reversed", showgrid=False)


def _with_curves(
    figure: go.Figure,
    paired_scores: PairedScores,
    curve_of: Callable[[Truth, Floats], curves.Curve],
) -> go.Figure:
    for index, name in enumerate(paired_scores.names):
        x, y = curve_of(paired_scores.truth, paired_scores.of(name))
        figure.add_scatter(
            x=x, y=y, name=escape(name), mode="lines", line=line(index), zorder=-index
        )
    return figure.update_layout(showlegend=True)


def _in_unit_square(figure: go.Figure, *, guide: tuple[float, float]) -> go.Figure:
    figure.add_shape(
        type="line", x0=0, x1=1, y0=guide[0], y1=guide[1], line={"color": MUTED, "width": 1}
    )
    axis = {"range": UNIT, "dtick": 0.2, "hoverformat": ".2f"}
    return figure.update_xaxes(axis).update_yaxes(axis)
