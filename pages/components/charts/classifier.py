"""A classifier's curves, and its confusion matrix."""

from collections.abc import Callable

import numpy as np
import pandas as pd
import plotly.graph_objects as go

from breastfusion.evaluation import curves
from breastfusion.evaluation.classification import confusion, truth_of
from breastfusion.evaluation.predictions import members_of
from breastfusion.learning.ensemble import ENSEMBLE
from pages.components.charts.style import MUTED, UNIT, blank, line


def roc_chart(lesions: pd.DataFrame) -> go.Figure:
    figure = blank("ROC", "1 − specificity", "Sensitivity")
    return _with_members(figure, lesions, curves.roc, guide=(0, 1))


def precision_recall_chart(lesions: pd.DataFrame) -> go.Figure:
    figure = blank("Precision and recall", "Sensitivity (recall)", "Precision")
    prevalence = truth_of(lesions).mean()
    _with_members(figure, lesions, curves.precision_recall, guide=(prevalence, prevalence))
    return figure.update_traces(line_shape="hv", showlegend=False)


def calibration_chart(lesions: pd.DataFrame) -> go.Figure:
    figure = blank("Calibration", "Predicted probability", "Share that was malignant")
    _with_members(figure, lesions, curves.calibration, guide=(0, 1))
    return figure.update_traces(mode="lines+markers", marker_size=5, showlegend=False)


def confusion_chart(lesions: pd.DataFrame, threshold: float) -> go.Figure:
    scores, once = lesions[ENSEMBLE].to_numpy(), np.ones(len(lesions))
    counts = confusion(truth_of(lesions), scores, once, threshold=threshold)
    figure = blank("The ensemble's calls", "", "", height=230)
    figure.add_heatmap(
        x=["Called malignant", "Not called malignant"],
        y=["Malignant", "Benign"],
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


def _with_members(
    figure: go.Figure,
    lesions: pd.DataFrame,
    curve_of: Callable[[pd.DataFrame, str], curves.Curve],
    *,
    guide: tuple[float, float],
) -> go.Figure:
    figure.add_shape(
        type="line", x0=0, x1=1, y0=guide[0], y1=guide[1], line={"color": MUTED, "width": 1}
    )
    for index, member in enumerate(members_of(lesions)):
        x, y = curve_of(lesions, member)
        figure.add_scatter(
            x=x, y=y, name=member.capitalize(), mode="lines", line=line(index), zorder=-index
        )
    axis = {"range": UNIT, "dtick": 0.2, "hoverformat": ".2f"}
    return figure.update_xaxes(axis).update_yaxes(axis)
