"""Measured performance, computed from each model's stored predictions."""

from pathlib import Path

import pandas as pd
import streamlit as st

from breastfusion.cards import Card
from breastfusion.errors import ModelError
from breastfusion.evaluation import classifier_figures as figures
from breastfusion.evaluation import predictions
from breastfusion.evaluation.classification import THRESHOLD
from breastfusion.evaluation.report import INTERVALS, has_figures
from pages.components.charts import classifier, segmenter
from pages.components.charts.figures import show_headlines, show_note, show_rows, show_table
from pages.components.charts.stored import installed_cards, stored_headlines, stored_tables
from pages.components.charts.style import show_chart
from pages.components.frame import header


def show_classifier(rows: pd.DataFrame) -> None:
    cohorts = {each.name: each for each in predictions.cohorts_of(rows) if figures.groups_of(each)}
    groups = figures.groups_of(cohorts[choices[1].selectbox("Test set", cohorts)])
    outlines = {group.outline.capitalize(): group for group in groups}
    outline = choices[2].segmented_control(
        "Outline", outlines, default=next(iter(outlines)), required=True
    )
    group = outlines[outline]

    show_headlines([figures.headline_of(each, each.size) for each in groups])
    if caveats := figures.caveats_of(groups):
        st.caption(caveats)
    if group.has_both_classes:
        charts = (
            classifier.roc_chart,
            classifier.precision_recall_chart,
            classifier.calibration_chart,
        )
        for column, chart in zip(st.columns(3, gap="medium"), charts, strict=True):
            with column:
                show_chart(chart(group.lesions))
    else:
        st.info("These lesions are all of one class, so they give no curves.")
    show_threshold(group)


@st.fragment
def show_threshold(group: figures.Group) -> None:
    left, right = st.columns([1, 2], gap="medium", vertical_alignment="bottom")
    with left:
        # It stops short of 0, where an image with no finding would be called malignant.
        threshold = st.slider("Call malignant from a probability of", 0.01, 0.99, THRESHOLD)
        show_chart(classifier.confusion_chart(group.lesions, threshold))
    with right:
        members = predictions.members_of(group.lesions)
        show_rows(figures.member_rows(group, members, threshold), stacked=True)


def show_segmenter(folder: Path, card: Card, rows: pd.DataFrame) -> None:
    show_headlines(stored_headlines(folder))
    chart = segmenter.froc_chart if predictions.places_marks(card) else segmenter.dice_chart
    cohorts = list(predictions.cohorts_of(rows))
    for column, cohort in zip(st.columns(max(len(cohorts), 2)), cohorts, strict=False):
        with column:
            show_chart(chart(cohort))


def show_tables(folder: Path, rows: pd.DataFrame) -> None:
    tables = stored_tables(folder)
    st.subheader("All test sets", anchor=False)
    *tabs, cases = st.tabs([*(table.title for table in tables), "Every case"])
    for tab, table in zip(tabs, tables, strict=True):
        with tab:
            show_table(table)
    cases.dataframe(rows, hide_index=True)
    cases.download_button(
        "Download as CSV",
        lambda: predictions.as_spreadsheet(rows),
        f"{folder.name}-predictions.csv",
        "text/csv",
        on_click="ignore",
    )


header("Benchmarks", "Measured on held-out cases, with 95% intervals in brackets.")
cards = {folder: card for folder, card in installed_cards().items() if has_figures(card)}
if cards:
    choices = st.columns(3, gap="medium")
    folder = choices[0].selectbox("Model", cards, format_func=lambda each: each.name)
    try:
        rows = predictions.read_predictions(folder)
    except ModelError as error:
        st.error(str(error))
    else:
        if cards[folder].kind == "classifier":
            show_classifier(rows)
        else:
            show_segmenter(folder, cards[folder], rows)
        show_tables(folder, rows)
        show_note(f"{cards[folder].split} {INTERVALS}")
else:
    st.info("No trained model is installed. `breastfusion train` makes one.")
