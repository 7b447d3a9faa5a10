"""One model, down to its single cases."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import partial

import pandas as pd
import streamlit as st
from streamlit.delta_generator import DeltaGenerator

from breastfusion.evaluation import classifier
from breastfusion.evaluation.classifier import Classifier, Components, Group
from breastfusion.evaluation.metrics import THRESHOLD
from breastfusion.evaluation.paired_scores import PairedScores
from breastfusion.evaluation.paired_tests import MIN_RANKED
from breastfusion.evaluation.predictions import SUBGROUPS, cohorts, places_marks, read_predictions
from breastfusion.reporting.benchmarks import charts
from breastfusion.reporting.benchmarks import classifier as tables
from breastfusion.reporting.benchmarks.models import headlines, model_tables
from breastfusion.reporting.benchmarks.paired import ranking_table, size_in_words
from breastfusion.reporting.benchmarks.tables import Table, as_spreadsheet
from pages.components.benchmarks.choices import chosen, chosen_view
from pages.components.benchmarks.errors import show_errors
from pages.components.figures import (
    show_chart,
    show_curves,
    show_headlines,
    show_note,
    show_rows,
    show_table,
    show_title,
)
from pages.components.installed import Installed, remembered
from pages.components.markup import errors_shown

Views = dict[str, Callable[[], None]]


def show_model(models: Mapping[str, Installed]) -> None:
    first, *places = st.columns(3, gap="medium")
    with first:
        name = chosen("Model", models, key="benchmarked")
    model = models[name]
    views: Views = {}
    with errors_shown():
        if model.card.kind == "classifier":
            stored = model.stored(classifier.read_classifier)
            if stored.groups:
                views = _group_views(name, stored, _chosen_group(stored, places))
            views |= _study_views(stored)
        else:
            show_headlines(model.stored(headlines))
            if model.card.kind == "segmenter":
                views["Charts"] = partial(_show_segmenter, model)
        views["All tables"] = partial(_show_tables, model)
        views["Every case"] = partial(_show_cases, model)
        views[chosen_view("View", views, key=f"view-{model.folder}")]()
    show_note(model.card.split)


def _chosen_group(model: Classifier, places: Sequence[DeltaGenerator]) -> Group:
    """Asks for the test set and the outline in these two places, and shows the headlines."""
    with places[0]:
        names = dict.fromkeys(group.cohort.name for group in model.groups)
        cohort = chosen("Test set", names, key=f"cohort-{model.folder}")
    groups = {g.outline.capitalize(): g for g in model.groups if g.cohort.name == cohort}
    with places[1]:
        group = groups[chosen("Outline", groups, key=f"outline-{model.folder}-{cohort}")]
    show_headlines(
        [remembered(tables.headline, g, size_in_words(g.members)) for g in groups.values()]
    )
    show_note(f"{model.task.name.capitalize()}. {tables.caveats(list(groups.values()))}")
    return group


def _group_views(name: str, model: Classifier, group: Group) -> Views:
    """Those that the stored columns allow."""
    views: Views = {"Curves": partial(_show_curves, group)}
    if len(group.members.names) > 1:
        views["Ablation"] = partial(_show_ablation, group)
    if len(model.card.classes) > 2:
        views["Classes"] = lambda: show_table(remembered(tables.class_table, model))
    if (group.cases.filter(SUBGROUPS) != "").any(axis=None):
        views["Subgroups"] = lambda: show_table(_table(tables.subgroup_table, group))
    if both := group.against_readers():
        views["Radiologists"] = partial(_show_readers, group, both)
    if (checked := tables.explanation_table(model.folder)).rows:
        views["Heat maps"] = partial(show_table, checked)
    return views | {"Worst errors": partial(show_errors, name, group)}


def _study_views(model: Classifier) -> Views:
    """Those that the folder has files for."""
    views: Views = {}
    if names := classifier.study_names(model.folder):
        views["Studies"] = partial(_show_studies, model, names)
    if components := classifier.read_components(model.folder):
        views["Correlations"] = partial(_show_components, components)
    if (history := classifier.read_history(model.folder)) is not None:
        views["Epochs"] = partial(_show_epochs, history)
    return views


def _table(table: tables.GroupTable, group: Group) -> Table:
    """Without the columns that the choice of group has named already."""
    return remembered(table, (group,)).without("Test set", "Outline")


def _show_curves(group: Group) -> None:
    show_curves(group.members)
    _show_threshold(group)
    show_table(_table(tables.calibration_table, group), titled=True)


@st.fragment
def _show_threshold(group: Group) -> None:
    left, right = st.columns([1, 3], gap="medium", vertical_alignment="bottom")
    with left:
        # It stops short of 0, where an image with no finding would be called malignant.
        threshold = st.slider("Call positive from a probability of", 0.01, 0.99, THRESHOLD)
        show_chart(charts.confusion_chart(group.members, threshold))
    with right:
        show_rows(remembered(tables.member_rows, group, threshold), stacked=True)


def _show_ablation(group: Group) -> None:
    show_rows(remembered(tables.member_rows, group, THRESHOLD), stacked=True)
    show_table(_table(tables.ablation_table, group), titled=True, stacked=True)
    show_table(remembered(ranking_table, group.members, "Member"), titled=True)


def _show_readers(group: Group, both: PairedScores) -> None:
    left, right = st.columns([1, 2], gap="medium")
    with left:
        show_chart(charts.readers_chart(both))
    with right:
        show_table(_table(tables.radiologist_table, group), stacked=True)


def _show_studies(model: Classifier, names: Sequence[str]) -> None:
    titled = {tables.study_words(name)[0]: name for name in names}
    with st.columns(3, gap="medium")[0]:
        name = titled[chosen("Study", titled, key=f"study-{model.folder}")]
    study = remembered(classifier.read_study, model, name)
    if name == classifier.LEARNING_CURVE:
        with st.columns(2)[0]:
            show_chart(remembered(charts.learning_chart, tuple(study.items())))
    show_table(remembered(tables.study_table, model, name))
    variants = max((len(each.names) for each in study.values()), default=0)
    if variants >= MIN_RANKED and st.toggle("Rank the variants"):
        for test_set, paired in study.items():
            table = remembered(ranking_table, paired, "Variant")
            show_table(replace(table, title=f"{table.title}: {test_set}"), titled=True)


def _show_components(components: Components) -> None:
    row = (
        charts.correlation_chart("Deep features (a sample)", components.feature_correlation),
        charts.correlation_chart("The components kept", components.correlation),
        charts.p_value_chart(components.p_values),
    )
    for column, chart in zip(st.columns(3, gap="medium"), row, strict=True):
        with column:
            show_chart(chart)
    show_note("The heat maps show Pearson's correlation of each pair, before and after PCA.")


def _show_epochs(history: pd.DataFrame) -> None:
    for protocol, epochs in history.groupby("protocol", sort=False):
        show_title(str(protocol).capitalize())
        for column, title in zip(st.columns(4), charts.EPOCH_CHARTS, strict=True):
            with column:
                show_chart(charts.epoch_chart(epochs, title), key=f"{protocol}-{title}")


def _show_segmenter(model: Installed) -> None:
    chart = charts.froc_chart if places_marks(model.card) else charts.dice_chart
    test_sets = list(cohorts(read_predictions(model.folder)))
    for column, cohort in zip(st.columns(max(len(test_sets), 2)), test_sets, strict=False):
        with column:
            show_chart(chart(cohort))
    for table in model.stored(model_tables)[:1]:
        show_table(table)


def _show_tables(model: Installed) -> None:
    for table in model.stored(model_tables):
        show_table(table, titled=True, stacked=len(table.rows[0]) > 10)


def _show_cases(model: Installed) -> None:
    rows = read_predictions(model.folder)
    st.dataframe(rows, hide_index=True)
    st.download_button(
        "Download as CSV",
        lambda: as_spreadsheet(rows),
        f"{model.folder.name}-predictions.csv",
        "text/csv",
        on_click="ignore",
    )
