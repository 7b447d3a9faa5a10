"""The reader's labels, and how the models fare against them."""

from collections.abc import Mapping
from pathlib import Path

import pandas as pd
import streamlit as st

from breastfusion.analysis.comparing import Outcome
from breastfusion.datasets.manifest import Label
from breastfusion.reporting.benchmarks.own_images import TASK, own_paired_scores
from breastfusion.reporting.benchmarks.paired import metric_table, paired_table, ranking_table
from breastfusion.reporting.benchmarks.tables import INTERVALS
from pages.components.charts.curves import show_curves
from pages.components.charts.figures import show_note, show_table
from pages.components.compare.bench import Bench
from pages.components.markup import notice
from pages.components.uploads import uploader

# With fewer of either class, one image moves a rate by ten points or more.
_FEW = 10


def ask_for_labels(bench: Bench) -> None:
    left, right = st.columns([2, 1], gap="medium")
    key, images = f"labels-{bench.turn}", list(bench.images)
    if key not in st.session_state:
        bench.opening_labels = dict(bench.labels)
    sheet = pd.DataFrame(
        [(image, *bench.opening_labels.get(image, Label())) for image in images],
        columns=["Image", "Label", "Patient"],
        dtype="str",
    )
    choices = st.column_config.SelectboxColumn(options=[*TASK.positives, *TASK.negatives])
    edited = left.data_editor(
        sheet, key=key, hide_index=True, disabled=["Image"], column_config={"Label": choices}
    )
    bench.labels = {
        image: Label(label or None, patient.strip() or None)
        for image, label, patient in edited.fillna("").to_numpy()
    }
    with right:
        uploader("Or a table of labels", bench.add_labels, key="label-table")
        if bench.unread:
            st.html("".join(map(notice, bench.unread)))
        st.caption(
            "CSV or Excel, with the columns `image` and `label`, and `patient` where a patient has "
            "several images."
        )


def show_figures(
    bench: Bench, outcomes: Mapping[str, Mapping[str, Outcome]], folders: Mapping[str, Path]
) -> None:
    paired_scores, cautions = own_paired_scores(outcomes, bench.labels, folders)
    st.subheader("On your images", anchor=False)
    if paired_scores and min(paired_scores.truth.sum(), (~paired_scores.truth).sum()) < _FEW:
        cautions.append(f"With fewer than {_FEW} images of a class, these figures say very little.")
    if any(outcome.forced for each in outcomes.values() for outcome in each.values()):
        cautions.append("Some images were analysed on request, and their scores may mean nothing.")
    if cautions:
        st.html("".join(map(notice, cautions)))
    if paired_scores is None:
        return
    show_table(metric_table(paired_scores, "Model"), stacked=True)
    show_curves(paired_scores)
    show_table(paired_table(paired_scores.pairs(), "Model"), titled=True, stacked=True)
    show_table(ranking_table(paired_scores, "Model"), titled=True)
    show_note(
        f"{TASK.name.capitalize()}. An image in which nothing was found scores 0. {INTERVALS}"
    )
