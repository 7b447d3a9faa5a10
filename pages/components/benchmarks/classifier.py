"""One classifier, on one test set with one kind of outline."""

from collections.abc import Callable, Sequence
from functools import partial

import streamlit as st
from streamlit.delta_generator import DeltaGenerator

from breastfusion.evaluation import classifier_tables as figures
from breastfusion.evaluation.class_tables import class_table
from breastfusion.evaluation.classification import THRESHOLD
from breastfusion.evaluation.explanation_tables import explanation_table
from breastfusion.evaluation.groups import Classifier, Group
from breastfusion.evaluation.paired_tables import ranking_table
from breastfusion.evaluation.predictions import SUBGROUPS
from breastfusion.evaluation.radiologists import against_readers, radiologist_table
from breastfusion.evaluation.tables import Headline, Table
from pages.components.benchmarks.choices import chosen
from pages.components.benchmarks.errors import show_errors
from pages.components.charts import classifier
from pages.components.charts.curves import show_curves
from pages.components.charts.figures import (
    show_headlines,
    show_note,
    show_rows,
    show_table,
)
from pages.components.charts.stored import remembered
from pages.components.charts.style import show_chart

# The choice of group has named these already.
_NAMES = ("Test set", "Outline")


def chosen_group(model: Classifier, places: Sequence[DeltaGenerator]) -> Group:
    """Asks for the test set and the outline in these two places, and shows the headlines."""
    with places[0]:
        names = dict.fromkeys(group.cohort.name for group in model.groups)
        cohort = chosen("Test set", names, key=f"cohort-{model.folder}")
    groups = {g.outline.capitalize(): g for g in model.groups if g.cohort.name == cohort}
    with places[1]:
        group = groups[chosen("Outline", groups, key=f"outline-{model.folder}-{cohort}")]
    show_headlines([remembered(_headline, each) for each in groups.values()])
    show_note(f"{model.task.name.capitalize()}. {figures.caveats_of(list(groups.values()))}")
    return group


def group_views(name: str, model: Classifier, group: Group) -> dict[str, Callable[[], None]]:
    """Those that the stored columns allow."""
    views: dict[str, Callable[[], None]] = {"Curves": partial(_show_curves, group)}
    if len(group.members.names) > 1:
        views["Ablation"] = partial(_show_ablation, group)
    if len(model.card.classes) > 2:
        views["Classes"] = lambda: show_table(remembered(class_table, model))
    if (group.cases.filter(SUBGROUPS) != "").any(axis=None):
        views["Subgroups"] = lambda: show_table(remembered(_of, figures.subgroup_table, group))
    if against_readers(group):
        views["Radiologists"] = partial(_show_readers, group)
    if (checked := explanation_table(model.folder)).rows:
        views["Heat maps"] = partial(show_table, checked)
    return views | {"Worst errors": partial(show_errors, name, group)}


def _show_curves(group: Group) -> None:
    show_curves(group.members)
    _show_threshold(group)
    show_table(remembered(_of, figures.calibration_table, group), titled=True)


@st.fragment
def _show_threshold(group: Group) -> None:
    left, right = st.columns([1, 3], gap="medium", vertical_alignment="bottom")
    with left:
        # It stops short of 0, where an image with no finding would be called malignant.
        threshold = st.slider("Call positive from a probability of", 0.01, 0.99, THRESHOLD)
        show_chart(classifier.confusion_chart(group.members, threshold))
    with right:
        show_rows(remembered(figures.member_rows, group.members, threshold), stacked=True)


def _show_ablation(group: Group) -> None:
    show_rows(remembered(figures.member_rows, group.members, THRESHOLD), stacked=True)
    show_table(remembered(_of, figures.ablation_table, group), titled=True, stacked=True)
    show_table(remembered(ranking_table, group.members, "Member"), titled=True)


def _show_readers(group: Group) -> None:
    both = against_readers(group)
    assert both is not None
    left, right = st.columns([1, 2], gap="medium")
    with left:
        show_chart(classifier.readers_chart(both))
    with right:
        show_table(remembered(_of, radiologist_table, group), stacked=True)


def _headline(group: Group) -> Headline:
    return figures.headline_of(group, group.members.size)


def _of(table_of: Callable[[list[Group]], Table], group: Group) -> Table:
    return table_of([group]).without(*_NAMES)
