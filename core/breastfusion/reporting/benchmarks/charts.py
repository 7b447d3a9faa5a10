"""The charts of measured performance, all in one look."""

import html
from collections.abc import Callable, Iterable, Mapping

import numpy as np
import pandas as pd
import plotly.graph_objects as go

from breastfusion.evaluation import metrics
from breastfusion.evaluation.classifier import READERS
from breastfusion.evaluation.intervals import Estimate, Floats, Truth
from breastfusion.evaluation.paired_scores import PairedScores
from breastfusion.evaluation.predictions import ENSEMBLE, EvaluationSet
from breastfusion.evaluation.segmentation import IN_BOX, UNAIDED, froc, with_truth
from breastfusion.models.catalogue import title_of
from breastfusion.reporting.benchmarks.physicians import Comparison
from breastfusion.reporting.benchmarks.tables import GIVEN_NAMES, capitalised

# Okabe and Ito's colours, which colour-blind readers can tell apart. The first is the model in use.
_COLOURS = ("#56B4E9", "#E69F00", "#009E73", "#CC79A7", "#F0E442", "#D55E00", "#DDE3EA")
_PRINTED_COLOURS = ("#0072B2", "#C98200", "#00875F", "#B8578F", "#6B5B00", "#C23B00", "#222222")
_DASHES = ("solid", "dash", "dot", "dashdot", "longdash")
_MUTED = "rgba(160, 170, 180, 0.45)"
_PANEL, _EMPTY_CELL, _FULL_CELL = "#171D25", "#1B2733", "#1F6FA5"
# What each colour of the dark page becomes in print.
ON_WHITE = {
    **dict(zip(_COLOURS, _PRINTED_COLOURS, strict=True)),
    _MUTED: "#8C8C8C",
    _PANEL: "#FFFFFF",
    _EMPTY_CELL: "#F2F6FA",
}
_UNIT = (-0.02, 1.02)
# For a legend that would hide the lines.
_BELOW = {"orientation": "h", "x": 0, "xanchor": "left", "y": 0, "yref": "container"}
_ERRORS = {"false_positives": "False positives", "false_negatives": "False negatives"}
# The title of each chart of a network's epochs, with its columns and their names.
EPOCH_CHARTS = {
    "Validation errors": _ERRORS,
    "Loss": {"loss": "Training", "validation_loss": "Validation"},
    "Validation accuracy and AUC": {"validation_accuracy": "Accuracy", "validation_auc": "AUC"},
    "Learning rate": {"learning_rate": "Learning rate"},
}


def roc_chart(paired: PairedScores) -> go.Figure:
    figure = _blank("ROC", "1 − specificity", "Sensitivity")
    return _in_unit_square(_with_curves(figure, paired, metrics.roc), guide=(0, 1))


def precision_recall_chart(paired: PairedScores) -> go.Figure:
    figure = _blank("Precision and recall", "Sensitivity (recall)", "Precision")
    prevalence = paired.truth.mean()
    _with_curves(figure, paired, metrics.precision_recall)
    _in_unit_square(figure, guide=(prevalence, prevalence))
    return figure.update_traces(line_shape="hv", showlegend=False)


def calibration_chart(paired: PairedScores) -> go.Figure:
    observed = f"Share that was {escape(paired.task.positive)}"
    figure = _blank("Calibration", "Predicted probability", observed)
    _in_unit_square(_with_curves(figure, paired, metrics.calibration), guide=(0, 1))
    return figure.update_traces(mode="lines+markers", marker_size=5, showlegend=False)


def decision_chart(paired: PairedScores) -> go.Figure:
    figure = _blank("Decision curve", "Risk from which one would act", "Net benefit")
    _with_curves(figure, paired, metrics.net_benefit).update_traces(showlegend=False)
    truth = paired.truth
    for name, score, dash in (("Act on all", 1.0, "solid"), ("Act on none", 0.0, "dot")):
        x, y = metrics.net_benefit(truth, np.full(len(truth), score))
        figure.add_scatter(x=x, y=y, name=name, line={"color": _MUTED, "dash": dash, "width": 1.4})
    figure.update_layout(legend={"y": 1, "yanchor": "top"})
    figure.update_xaxes(range=(0, 0.9), dtick=0.2, hoverformat=".2f")
    return figure.update_yaxes(range=(-0.1 * truth.mean(), 1.1 * truth.mean()), hoverformat=".3f")


def readers_chart(paired: PairedScores) -> go.Figure:
    """The scores are the ensemble's and the radiologists', who have a point for each category."""
    figure = roc_chart(paired)
    figure.update_traces({"name": "Model"}, selector={"name": ENSEMBLE})
    return figure.update_traces({"name": "BI-RADS", "mode": "lines+markers"}, {"name": READERS})


def physicians_chart(comparison: Comparison) -> go.Figure:
    """The model at every threshold and at its own two, beside each reader's calls."""
    title = f"Beside the physicians: {escape(comparison.cohort.source)}"
    figure = _blank(title, "Benign lesions cleared, of 100", "Cancers missed, of 100")
    alarms, caught = metrics.roc(comparison.paired.truth, comparison.paired.of(ENSEMBLE))
    figure.add_scatter(
        x=100 * (1 - alarms),
        y=100 * (1 - caught),
        name="Model, at any threshold",
        mode="lines",
        line={"color": _MUTED, "width": 1.4},
        hoverinfo="skip",
    )
    for reader, colour, symbol in (
        (comparison.model, 0, "circle"),
        (comparison.bolder_model, 0, "circle-open"),
        (comparison.together, 1, "diamond"),
    ):
        figure.add_scatter(
            x=[reader.cleared.value],
            y=[reader.missed.value],
            error_x=_error_bars([reader.cleared]),
            error_y=_error_bars([reader.missed]),
            name=reader.name,
            mode="markers",
            marker={"color": _colour(colour), "symbol": symbol, "size": 9},
        )
    if comparison.each:
        figure.add_scatter(
            x=[reader.cleared.value for reader in comparison.each],
            y=[reader.missed.value for reader in comparison.each],
            name="Each physician",
            mode="markers",
            marker={"color": _colour(1), "size": 5},
        )
    axis = {"range": (-2, 102), "dtick": 20, "hoverformat": ".0f"}
    figure.update_layout(legend={"x": 0.01, "xanchor": "left", "y": 1, "yanchor": "top"})
    return figure.update_xaxes(axis).update_yaxes(axis)


def confusion_chart(paired: PairedScores, threshold: float) -> go.Figure:
    truth = paired.truth
    counts = metrics.confusion(truth, paired.of(ENSEMBLE), np.ones(len(truth)), threshold=threshold)
    positive, negative = escape(paired.task.positive), escape(paired.task.negative)
    figure = _blank("The ensemble's calls", "", "", height=230)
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
        colorscale=[_EMPTY_CELL, _FULL_CELL],
        showscale=False,
        xgap=3,
        ygap=3,
    )
    return figure.update_yaxes(autorange="reversed", showgrid=False)


def dice_chart(cohort: EvaluationSet) -> go.Figure:
    figure = _blank(f"Dice: {escape(cohort.name)}", "", "Dice of each image")
    lesions = pd.concat([with_truth(cohort.rows, given) for given in (UNAIDED, IN_BOX)])
    for index, (method, rows) in enumerate(lesions.groupby("method", sort=False)):
        figure.add_box(
            x=rows.given.map(GIVEN_NAMES).map(capitalised),
            y=rows.dice,
            name=escape(method),
            marker={"color": _colour(index), "size": 3},
            line_width=1.4,
        )
    legend = {"orientation": "h", "x": 0.5, "xanchor": "center", "y": -0.12, "yanchor": "top"}
    figure.update_layout(boxmode="group", legend=legend, showlegend=True)
    return figure.update_yaxes(range=_UNIT, hoverformat=".2f")


def spread_chart(title: str, axis: str, values: Mapping[str, pd.Series]) -> go.Figure:
    """A box for each name, of values from 0 to 1."""
    figure = _blank(title, "", axis)
    for index, (name, own) in enumerate(values.items()):
        marker = {"color": _colour(index), "size": 3}
        figure.add_box(y=own, name=escape(title_of(name)), marker=marker, line_width=1.4)
    return figure.update_layout(showlegend=False).update_yaxes(range=_UNIT, hoverformat=".2f")


def forest_chart(title: str, axis: str, series: Mapping[str, Mapping[str, Estimate]]) -> go.Figure:
    """A row for each of the things that every series has an estimate of."""
    rows = max(map(len, series.values()))
    figure = _blank(title, axis, "", height=130 + rows * (12 + 10 * len(series)))
    for index, (name, points) in enumerate(series.items()):
        value, low, high = np.array([(p.value, p.low, p.high) for p in points.values()]).T
        figure.add_scatter(
            x=value,
            y=[escape(row) for row in points],
            error_x={"array": high - value, "arrayminus": value - low, "thickness": 1, "width": 3},
            name=escape(title_of(name)),
            mode="markers",
            orientation="h",
            offsetgroup=str(index),
            marker_color=_colour(index),
        )
    figure.update_layout(legend=_BELOW, showlegend=True, scattermode="group", scattergap=0.5)
    figure.update_xaxes(range=_UNIT, dtick=0.2, hoverformat=".3f")
    return figure.update_yaxes(type="category", autorange="reversed")


def froc_chart(cohort: EvaluationSet) -> go.Figure:
    figure = _blank(f"FROC: {escape(cohort.name)}", "False marks per image", "Masses found")
    for index, (method, rows) in enumerate(cohort.rows.groupby("method", sort=False)):
        x, y = froc(rows)
        figure.add_scatter(x=x, y=y, name=escape(method), mode="lines", line=_line(index))
        x, y = froc(rows.assign(confidence=rows.confidence.where(rows.shown)))
        dot = {"color": _colour(index), "size": 10}
        figure.add_scatter(
            x=x[-1:],
            y=y[-1:],
            name="Threshold in use",
            mode="markers",
            marker=dot,
            showlegend=index == 0,
            legendrank=2000,
        )
    figure.update_xaxes(rangemode="tozero", hoverformat=".2f")
    return figure.update_yaxes(range=_UNIT, tickformat=".0%")


def epoch_chart(epochs: pd.DataFrame, title: str) -> go.Figure:
    figure = _blank(title, "Epoch", "", height=270)
    recorded = {column: name for column, name in EPOCH_CHARTS[title].items() if column in epochs}
    for index, (column, name) in enumerate(recorded.items()):
        figure.add_scatter(
            x=epochs.epoch, y=epochs[column], name=name, mode="lines+markers", line=_line(index)
        )
    figure.update_layout(legend=_BELOW).update_traces(marker_size=5)
    figure.update_xaxes(dtick=max(1, len(epochs) // 6))
    return figure.update_yaxes(rangemode="tozero", exponentformat="e")


def learning_chart(test_sets: Iterable[tuple[str, PairedScores]]) -> go.Figure:
    """Each has a score for each share of the training patients."""
    aucs = {name: paired.between(paired.names).aucs() for name, paired in test_sets}
    figure = _blank("Learning curve", "Share of the training patients", "AUC")
    for index, (test_set, points) in enumerate(aucs.items()):
        figure.add_scatter(
            x=[escape(share) for share in points],
            y=[point.value for point in points.values()],
            error_y=_error_bars(points.values()),
            name=escape(test_set),
            offsetgroup=str(index),
            line=_line(index),
        )
    figure.update_layout(legend=_BELOW, showlegend=True, scattermode="group", scattergap=0.85)
    lowest = np.nanmin([0.5, *(p.low for points in aucs.values() for p in points.values())])
    figure.update_yaxes(range=(lowest - 0.02, 1.02))
    return figure.update_xaxes(type="category").update_yaxes(hoverformat=".3f")


def correlation_chart(title: str, matrix: Floats) -> go.Figure:
    figure = _blank(title, "", "")
    figure.add_heatmap(
        z=matrix,
        x0=1,
        y0=1,
        zmin=-1,
        zmax=1,
        colorscale=[_colour(0), _PANEL, _colour(1)],
        colorbar={"thickness": 8, "outlinewidth": 0},
        hovertemplate="%{x} and %{y}: %{z:.2f}<extra></extra>",
    )
    return figure.update_yaxes(autorange="reversed", showgrid=False)


def p_value_chart(p_values: Floats) -> go.Figure:
    figure = _blank("Components' p-values", "p of Rao's score test", "Components")
    counts, edges = np.histogram(p_values, bins=20, range=(0, 1))
    figure.add_bar(x=edges[:-1], y=counts, width=0.047, offset=0, marker_color=_colour(0))
    return figure.update_xaxes(range=(0, 1))


def captioned(figure: go.Figure, about: str) -> go.Figure:
    """A copy that says under its title which model and test set it is of."""
    return go.Figure(figure).update_layout(title_subtitle_text=escape(about))


def escape(name: str) -> str:
    """Plotly would show an escaped quotation mark as &quot;."""
    return html.escape(name, quote=False)


def _blank(title: str, x: str, y: str, *, height: int = 330) -> go.Figure:
    corner = {"x": 0.99, "y": 0.03, "xanchor": "right", "yanchor": "bottom"}
    layout = {
        "title": {"text": title, "font_size": 15, "y": 0.98, "yanchor": "top"},
        "height": height,
        "margin": {"l": 0, "r": 8, "t": 36, "b": 0},
        "xaxis": {"title": x, "fixedrange": True, "zeroline": False},
        "yaxis": {"title": y, "fixedrange": True, "zeroline": False},
        "legend": corner | {"bgcolor": "rgba(0, 0, 0, 0)"},
    }
    return go.Figure(layout=layout)


def _colour(index: int) -> str:
    return _COLOURS[index % len(_COLOURS)]


def _line(index: int) -> dict[str, object]:
    dash = _DASHES[index % len(_DASHES)]
    return {"color": _colour(index), "dash": dash, "width": 1.4 if index else 2.6}


def _error_bars(estimates: Iterable[Estimate]) -> dict[str, object]:
    value, low, high = np.array([(each.value, each.low, each.high) for each in estimates]).T
    return {"array": high - value, "arrayminus": value - low, "thickness": 1, "width": 3}


def _with_curves(
    figure: go.Figure, paired: PairedScores, curve: Callable[[Truth, Floats], metrics.Curve]
) -> go.Figure:
    for index, name in enumerate(paired.names):
        x, y = curve(paired.truth, paired.of(name))
        figure.add_scatter(
            x=x, y=y, name=escape(title_of(name)), mode="lines", line=_line(index), zorder=-index
        )
    return figure.update_layout(showlegend=True)


def _in_unit_square(figure: go.Figure, *, guide: tuple[float, float]) -> go.Figure:
    figure.add_shape(
        type="line", x0=0, x1=1, y0=guide[0], y1=guide[1], line={"color": _MUTED, "width": 1}
    )
    axis = {"range": _UNIT, "dtick": 0.2, "hoverformat": ".2f"}
    return figure.update_xaxes(axis).update_yaxes(axis)
