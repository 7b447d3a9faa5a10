"""A classifier's side studies, and a fine-tuned network's epochs."""

from collections.abc import Callable
from functools import partial

import pandas as pd
import streamlit as st

from breastfusion.evaluation import studies
from breastfusion.evaluation.groups import Classifier
from breastfusion.evaluation.intervals import Estimate
from breastfusion.evaluation.paired_tables import ranking_table
from breastfusion.evaluation.ranking import MIN_CONTESTANTS
from breastfusion.evaluation.tables import Table
from pages.components.benchmarks.choices import chosen
from pages.components.charts import training
from pages.components.charts.figures import show_note, show_table, show_title
from pages.components.charts.stored import remembered
from pages.components.charts.style import show_chart


def study_views(model: Classifier) -> dict[str, Callable[[], None]]:
    """Those that the folder has files for."""
    views: dict[str, Callable[[], None]] = {}
    if studies.study_names(model.folder):
        views["Studies"] = partial(_show_studies, model)
    if components := studies.read_components(model.folder):
        views["Correlations"] = partial(_show_components, components)
    if (history := studies.read_history(model.folder)) is not None:
        views["Epochs"] = partial(_show_epochs, history)
    return views


def _show_studies(model: Classifier) -> None:
    titled = {studies.title_of(name): name for name in studies.study_names(model.folder)}
    with st.columns(3, gap="medium")[0]:
        name = titled[chosen("Study", titled, key=f"study-{model.folder}")]
    if name == studies.LEARNING_CURVE:
        with st.columns(2)[0]:
            show_chart(training.learning_chart(remembered(_aucs, model, name)))
    show_table(remembered(studies.study_table, model, name))
    variants = [len(each.names) for each in remembered(studies.read_study, model, name).values()]
    if max(variants, default=0) >= MIN_CONTESTANTS and st.toggle("Rank the variants"):
        for table in remembered(_rankings, model, name):
            show_table(table, titled=True)


def _show_components(components: studies.Components) -> None:
    charts = (
        training.correlation_chart("Deep features (a sample)", components.feature_correlation),
        training.correlation_chart("The components kept", components.correlation),
        training.p_value_chart(components.p_values),
    )
    for column, chart in zip(st.columns(3, gap="medium"), charts, strict=True):
        with column:
            show_chart(chart)
    show_note("The heat maps show Pearson's correlation of each pair, before and after PCA.")


def _show_epochs(history: pd.DataFrame) -> None:
    charts = {
        "Validation errors": training.ERRORS,
        "Loss": training.LOSSES,
        "Validation accuracy": training.ACCURACY,
        "Learning rate": training.LEARNING_RATE,
    }
    for protocol, epochs in history.groupby("protocol", sort=False):
        show_title(str(protocol).capitalize())
        for column, (title, columns) in zip(st.columns(4), charts.items(), strict=True):
            with column:
                show_chart(training.epoch_chart(epochs, title, columns), key=f"{protocol}-{title}")


def _aucs(model: Classifier, name: str) -> dict[str, dict[str, Estimate]]:
    shared_tables = studies.read_study(model, name)
    return {test_set: each.between(each.names).aucs() for test_set, each in shared_tables.items()}


def _rankings(model: Classifier, name: str) -> list[Table]:
    return [
        Table(f"{table.title}: {test_set}", table.rows, table.note)
        for test_set, paired_scores in studies.read_study(model, name).items()
        for table in [ranking_table(paired_scores.between(paired_scores.names), "Variant")]
    ]
