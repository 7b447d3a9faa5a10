"""One model, down to its single cases."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import NamedTuple

import pandas as pd
import streamlit as st
from streamlit.delta_generator import DeltaGenerator

from breastfusion.evaluation import classifier
from breastfusion.evaluation.classifier import Classifier, Components, Group
from breastfusion.evaluation.metrics import THRESHOLD
from breastfusion.evaluation.paired_scores import PairedScores
from breastfusion.evaluation.paired_tests import MIN_RANKED
from breastfusion.evaluation.predictions import (
    SUBGROUPS,
    EvaluationSet,
    cohorts,
    places_marks,
    read_predictions,
)
from breastfusion.models.catalogue import title_of
from breastfusion.reporting.benchmarks import charts, descriptors, segmenter
from breastfusion.reporting.benchmarks import classifier as tables
from breastfusion.reporting.benchmarks.models import model_tables
from breastfusion.reporting.benchmarks.paired import ranking_table, size_in_words
from breastfusion.reporting.benchmarks.tables import (
    OUTLINE_NAMES,
    Table,
    as_spreadsheet,
    file_stem,
)
from breastfusion.words import listed
from pages.components.benchmarks.choices import chosen, chosen_view
from pages.components.benchmarks.errors import show_errors
from pages.components.figures import (
    show_chart,
    show_curves,
    show_headlines,
    show_note,
    show_table,
    show_title,
)
from pages.components.installed import Installed, remembered
from pages.components.markup import errors_shown

Views = dict[str, Callable[[], None]]
# The columns that the choice has named already.
_CHOSEN = ("Test set", "Outline")


class _Choice(NamedTuple):
    # The model, the test set and the outline, in words.
    about: str
    rows: pd.DataFrame
    # Those that show the chosen cases alone.
    views: Views


def show_model(models: Mapping[str, Installed]) -> None:
    first, *places = st.columns(3, gap="medium")
    with first:
        known_as = chosen("Model", models, key="benchmarked")
    model, name = models[known_as], title_of(known_as)
    with errors_shown():
        choose = {"classifier": _choose_group, "segmenter": _choose_outlines}
        choice = choose.get(model.card.kind, _choose_descriptors)(known_as, model, places)
        whole = _whole_model_views(name, model)
        views = choice.views | {"Every case": partial(_show_cases, name, model, choice)} | whole
        view = chosen_view("View", views, key=f"view-{model.folder}")
        if view in whole:
            show_note("This view is of the whole model, whichever test set is chosen above.")
        views[view]()
    show_note(model.card.split)


def _choose_group(name: str, model: Installed, places: Sequence[DeltaGenerator]) -> _Choice:
    """Asks for the test set and the outline in these two places, and shows the headlines."""
    stored = model.stored(classifier.read_classifier)
    if not stored.groups:
        return _Choice(title_of(name), stored.rows, {})
    cohort = _chosen_cohort(model, (group.cohort for group in stored.groups), places[0]).name
    groups = {g.outline.capitalize(): g for g in stored.groups if g.cohort.name == cohort}
    with places[1]:
        group = groups[chosen("Outline", groups, key=f"outline-{model.folder}-{cohort}")]
    show_headlines(
        [remembered(tables.headline, g, size_in_words(g.members)) for g in groups.values()]
    )
    show_note(f"{stored.task.name.capitalize()}. {tables.caveats(list(groups.values()))}")
    about = f"{title_of(name)} · {cohort} · {OUTLINE_NAMES[group.outline]}"
    return _Choice(about, group.rows, _group_views(name, stored, group, about))


def _choose_outlines(name: str, model: Installed, places: Sequence[DeltaGenerator]) -> _Choice:
    cohort = _chosen_cohort(model, model.stored(_test_sets), places[0])
    outlines = segmenter.outlines(cohort)
    with places[1]:
        outline = chosen("Outline", outlines, key=f"outline-{model.folder}-{cohort.name}")
    rows, given = outlines[outline]
    about = f"{name} · {cohort.name} · {outline}"
    show_headlines([segmenter.headline(model.card, rows, f"{cohort.name} · {outline}", given)])
    return _Choice(about, rows, {"Charts": partial(_show_segmenter, name, model, cohort)})


def _choose_descriptors(name: str, model: Installed, places: Sequence[DeltaGenerator]) -> _Choice:
    cohort = _chosen_cohort(model, model.stored(_test_sets), places[0])
    show_headlines(descriptors.headlines(model.card, cohort.rows))
    about = f"{name} · {cohort.name}"

    def show_agreement() -> None:
        for table in descriptors.tables(model.card, cohort.rows):
            show_table(table.without("Cases"), titled=True, about=about)

    return _Choice(about, cohort.rows, {"Agreement": show_agreement})


def _test_sets(folder: Path) -> list[EvaluationSet]:
    return list(cohorts(read_predictions(folder)))


def _chosen_cohort(
    model: Installed, test_sets: Iterable[EvaluationSet], place: DeltaGenerator
) -> EvaluationSet:
    named = {cohort.name: cohort for cohort in test_sets}
    with place:
        return named[chosen("Test set", named, key=f"cohort-{model.folder}")]


def _group_views(name: str, model: Classifier, group: Group, about: str) -> Views:
    """Those that the stored columns allow."""
    views: Views = {"Curves": partial(_show_curves, group, about)}
    if len(group.members.names) > 1:
        views["Ablation"] = partial(_show_ablation, group, about)
    if len(model.card.classes) > 2:
        classes = partial(remembered, tables.class_table, model, (group,))
        views["Classes"] = lambda: show_table(classes().without(*_CHOSEN), about=about)
    if (group.cases.filter(SUBGROUPS) != "").any(axis=None):
        views["Subgroups"] = lambda: show_table(_table(tables.subgroup_table, group), about=about)
    if both := group.against_readers():
        views["Radiologists"] = partial(_show_readers, group, both, about)
    return views | {"Worst errors": partial(show_errors, name, group, about)}


def _whole_model_views(name: str, model: Installed) -> Views:
    """Those that the folder has files for, and that have test sets of their own."""
    views: Views = {}
    if model.card.kind == "classifier":
        trained = f"{name} · {listed([source.name for source in model.card.sources])}"
        if (checked := model.stored(tables.explanation_table)).rows:
            views["Heat maps"] = partial(show_table, checked, about=f"{name} · held-out sample")
        if names := classifier.study_names(model.folder):
            stored = model.stored(classifier.read_classifier)
            views["Studies"] = partial(_show_studies, name, stored, names)
        if components := classifier.read_components(model.folder):
            views["Correlations"] = partial(_show_components, trained, components)
        if (history := classifier.read_history(model.folder)) is not None:
            views["Epochs"] = partial(_show_epochs, trained, history)
    return views | {"All tables": partial(_show_tables, name, model)}


def _table(table: tables.GroupTable, group: Group) -> Table:
    return remembered(table, (group,)).without(*_CHOSEN)


def _members(group: Group, threshold: float) -> Table:
    return Table(f"Every member at {threshold}", remembered(tables.member_rows, group, threshold))


def _show_curves(group: Group, about: str) -> None:
    show_curves(group.members, about=about)
    _show_threshold(group, about)
    show_table(_table(tables.calibration_table, group), titled=True, about=about)


@st.fragment
def _show_threshold(group: Group, about: str) -> None:
    left, right = st.columns([1, 3], gap="medium", vertical_alignment="bottom")
    with left:
        # It stops short of 0, where an image with no finding would be called malignant.
        threshold = st.slider("Call positive from a probability of", 0.01, 0.99, THRESHOLD)
        called = f"{about} · positive from {threshold}"
        show_chart(charts.confusion_chart(group.members, threshold), about=called)
    with right:
        show_table(_members(group, threshold), stacked=True, about=about)


def _show_ablation(group: Group, about: str) -> None:
    show = partial(show_table, titled=True, about=about)
    show(_members(group, THRESHOLD), stacked=True)
    show(_table(tables.ablation_table, group), stacked=True)
    show(remembered(ranking_table, group.members, "Member"))


def _show_readers(group: Group, both: PairedScores, about: str) -> None:
    left, right = st.columns([1, 2], gap="medium")
    with left:
        show_chart(charts.readers_chart(both), about=f"{about} · images with BI-RADS 1 to 5")
    with right:
        show_table(_table(tables.radiologist_table, group), stacked=True, about=about)


def _show_studies(name: str, model: Classifier, studies: Sequence[str]) -> None:
    titled = {tables.study_words(study)[0]: study for study in studies}
    with st.columns(3, gap="medium")[0]:
        study = titled[chosen("Study", titled, key=f"study-{model.folder}")]
    test_sets = remembered(classifier.read_study, model, study)
    about = f"{name} · {'; '.join(test_sets)}"
    if study == classifier.LEARNING_CURVE:
        with st.columns(2)[0]:
            show_chart(remembered(charts.learning_chart, tuple(test_sets.items())), about=about)
    show_table(remembered(tables.study_table, model, study), about=about)
    variants = max((len(each.names) for each in test_sets.values()), default=0)
    if variants >= MIN_RANKED and st.toggle("Rank the variants"):
        for test_set, paired in test_sets.items():
            table = remembered(ranking_table, paired, "Variant")
            table = replace(table, title=f"{table.title}: {test_set}")
            show_table(table, titled=True, about=f"{name} · {tables.study_words(study)[0]}")


def _show_components(trained: str, components: Components) -> None:
    row = (
        charts.correlation_chart("Deep features (a sample)", components.feature_correlation),
        charts.correlation_chart("The components kept", components.correlation),
        charts.p_value_chart(components.p_values),
    )
    for column, chart in zip(st.columns(3, gap="medium"), row, strict=True):
        with column:
            show_chart(chart, about=f"{trained}, training cases of one fold")
    show_note(
        "The heat maps show Pearson's correlation of each pair, before and after PCA. Each p-value "
        "is from Rao's score test of a logistic regression on one component, and is not adjusted."
    )


def _show_epochs(trained: str, history: pd.DataFrame) -> None:
    for protocol, epochs in history.groupby("protocol", sort=False):
        show_title(str(protocol).capitalize())
        about = f"{trained}, training and validation, {protocol}"
        for column, title in zip(st.columns(4), charts.EPOCH_CHARTS, strict=True):
            with column:
                chart = charts.epoch_chart(epochs, title)
                show_chart(chart, key=f"{protocol}-{title}", about=about)
    show_note(
        "A model keeps the weights of its best epoch, not its last: the one with the lowest "
        "validation loss or, if it stops on the AUC, the highest AUC."
    )


def _show_segmenter(name: str, model: Installed, cohort: EvaluationSet) -> None:
    chart = charts.froc_chart if places_marks(model.card) else charts.dice_chart
    about = f"{name} · {cohort.name} · every kind of outline"
    left, right = st.columns([1, 2], gap="medium")
    with left:
        show_chart(chart(cohort), about=f"{name} · every kind of outline")
    with right:
        table = segmenter.tables(model.card, cohort.rows)[0]
        own = [row for row in table.rows if row["Test set"] == cohort.name]
        show_table(replace(table, rows=own).without(*_CHOSEN), stacked=True, about=about)


def _show_tables(name: str, model: Installed) -> None:
    for table in model.stored(model_tables):
        show_table(table, titled=True, stacked=len(table.rows[0]) > 10, about=name)


def _show_cases(name: str, model: Installed, choice: _Choice) -> None:
    about, rows = choice.about, choice.rows
    if st.toggle("All test sets and outlines"):
        about, rows = f"{name} · all test sets and outlines", read_predictions(model.folder)
    labels = [f"{count:,} {label}" for label, count in rows.label.value_counts().items() if label]
    show_note(f"{about} · {len(rows):,} rows{': ' * bool(labels)}{listed(labels)}")
    filled = rows.columns[(rows.notna() & (rows != "")).any()]
    st.dataframe(rows, hide_index=True, column_order=list(filled))
    st.download_button(
        "Download as CSV",
        lambda: as_spreadsheet(rows),
        f"{file_stem(f'predictions {about}')}.csv",
        "text/csv",
        on_click="ignore",
    )
