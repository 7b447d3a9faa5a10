"""A learned segmenter beside the classical method."""

import pandas as pd
import plotly.graph_objects as go

from breastfusion.evaluation.mark_tables import froc
from breastfusion.evaluation.outline_tables import IN_BOX, UNAIDED, with_truth
from breastfusion.evaluation.predictions import Cohort
from pages.components.charts.style import UNIT, blank, colour, line


def dice_chart(cohort: Cohort) -> go.Figure:
    figure = blank(cohort.source, "", "Dice of each image")
    lesions = pd.concat([with_truth(cohort.rows, given) for given in (UNAIDED, IN_BOX)])
    for index, (method, rows) in enumerate(lesions.groupby("method", sort=False)):
        figure.add_box(
            x=rows.given.map({UNAIDED: "Unaided", IN_BOX: "Given a box"}),
            y=rows.dice,
            name=method,
            marker={"color": colour(index), "size": 3},
            line_width=1.4,
        )
    legend = {"orientation": "h", "x": 0.5, "xanchor": "center", "y": -0.12, "yanchor": "top"}
    figure.update_layout(boxmode="group", legend=legend, showlegend=True)
    return figure.update_yaxes(range=UNIT, hoverformat=".2f")


def froc_chart(cohort: Cohort) -> go.Figure:
    figure = blank(f"FROC: {cohort.name}", "False marks per image", "Masses found")
    for index, (method, rows) in enumerate(cohort.rows.groupby("method", sort=False)):
        x, y = froc(rows)
        figure.add_scatter(x=x, y=y, name=method, mode="lines", line=line(index))
        x, y = froc(rows.assign(confidence=rows.confidence.where(rows.shown)))
        dot = {"color": colour(index), "size": 10}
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
    return figure.update_yaxes(range=UNIT, tickformat=".0%")
