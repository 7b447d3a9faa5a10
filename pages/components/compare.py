"""The Compare page's parts. A visitor's images and labels live in memory, in no shared cache."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from html import escape
from pathlib import Path
from statistics import median
from typing import Any
from uuid import uuid4

import pandas as pd
import streamlit as st
from streamlit.runtime.uploaded_file_manager import UploadedFile

from breastfusion.analysis.comparing import Comparison, Outcome, Preview
from breastfusion.datasets.class_folders import images_and_masks
from breastfusion.datasets.manifest import Label, read_labels
from breastfusion.errors import InputError
from breastfusion.records.result import Status
from breastfusion.reporting.benchmarks.own_images import TASK, own_paired_scores, reservations
from breastfusion.reporting.benchmarks.paired import metric_table, paired_table, ranking_table
from breastfusion.reporting.benchmarks.tables import INTERVALS, Row
from breastfusion.reporting.summary import Summary
from pages.components import markup, unsaved
from pages.components.figures import show_curves, show_note, show_table
from pages.components.markup import estimate, facts, figure, gallery, notice, parameters, small
from pages.components.uploads import uploader

KIND = "comparison"


@dataclass(eq=False)
class OpenComparison:
    comparison: Comparison = field(default_factory=Comparison)
    # What the reader has chosen in the sidebar, by name.
    choices: dict[str, Any] = field(default_factory=dict)
    labels: dict[str, Label] = field(default_factory=dict)
    # The labels that the editor was opened with, and how often it was opened anew.
    opening_labels: dict[str, Label] = field(default_factory=dict)
    turn: int = 0
    # Part of every widget's key.
    id: str = field(default_factory=lambda: uuid4().hex)
    # How often images were added.
    changes: int = 0
    # Why the last upload came to nothing.
    problem: str | None = None
    # What the last table of labels held that was not read.
    unread: list[str] = field(default_factory=list)

    @property
    def images(self) -> dict[str, tuple[str, ...]]:
        """Each with its masks."""
        return images_and_masks(self.comparison.files)

    @property
    def label(self) -> str:
        return f"Images to compare: {len(self.images):,}"

    @property
    def edited(self) -> bool:
        return any(map(any, self.labels.values()))

    @property
    def nbytes(self) -> int:
        return sum(map(len, self.comparison.files.values()))

    def key(self, name: str, default: Any = None) -> str:
        return unsaved.widget_key(self.choices, name, f"{name}-{self.id}", default)

    def add_images(self, files: list[UploadedFile]) -> None:
        self.problem, self.turn, self.changes = None, self.turn + 1, self.changes + 1
        try:
            self.comparison.add([(file.name, file.getvalue()) for file in files])
        except InputError as error:
            self.problem = str(error)

    def add_labels(self, files: list[UploadedFile]) -> None:
        self.problem, self.unread, self.turn = None, [], self.turn + 1
        try:
            self.labels |= read_labels(files[0].getvalue(), self.images, tell=self.unread.append)
        except InputError as error:
            self.problem = str(error)


def current_comparison() -> OpenComparison:
    opened = unsaved.current(KIND) or open_comparison(OpenComparison())
    if opened.comparison.files:
        unsaved.hold(KIND, opened)
    return opened


def open_comparison(opened: OpenComparison, *, forget_last: bool = False) -> OpenComparison:
    unsaved.leave(KIND, forget=forget_last)
    st.session_state[KIND] = opened
    return opened


def remove_images(opened: OpenComparison) -> None:
    """Her choice of models stays, and forcing ends."""
    open_comparison(
        OpenComparison(choices=opened.choices, changes=opened.changes + 1), forget_last=True
    )


def ask_for_labels(opened: OpenComparison) -> None:
    left, right = st.columns([2, 1], gap="medium")
    key, images = f"labels-{opened.id}-{opened.turn}", list(opened.images)
    if key not in st.session_state:
        opened.opening_labels = dict(opened.labels)
    sheet = pd.DataFrame(
        [(image, *opened.opening_labels.get(image, Label())) for image in images],
        columns=["Image", "Label", "Patient"],
        dtype="str",
    )
    choices = st.column_config.SelectboxColumn(options=[*TASK.positives, *TASK.negatives])
    edited = left.data_editor(
        sheet, key=key, hide_index=True, disabled=["Image"], column_config={"Label": choices}
    )
    opened.labels = {
        image: Label(label or None, patient.strip() or None)
        for image, label, patient in edited.fillna("").to_numpy()
    }
    with right:
        uploader("Or a table of labels", opened.add_labels, key="label-table")
        if opened.unread:
            st.html("".join(map(notice, opened.unread)))
        st.caption(
            "CSV or Excel, with the columns `image` and `label`, and `patient` where a patient has "
            "several images."
        )


def show_figures(
    opened: OpenComparison,
    outcomes: Mapping[str, Mapping[str, Outcome]],
    folders: Mapping[str, Path],
) -> None:
    paired_scores, cautions = own_paired_scores(outcomes, opened.labels, folders)
    st.subheader("On your images", anchor=False)
    cautions += reservations(paired_scores, outcomes)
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


def outcome_column(model: str, outcome: Outcome) -> str:
    """Three parts, which line up with those of the columns beside it."""
    summary = Summary(outcome.result)
    cautions = "".join(map(notice, summary.cautions))
    steps = f"<h4>Preprocessing</h4>{_gallery(outcome.steps, 'steps')}" * bool(outcome.steps)
    return (
        f"<article>{_verdict(model, summary)}"
        f"<div>{_gallery(outcome.pictures)}{cautions}</div><div>{steps}</div></article>"
    )


def overview_rows(outcomes: Mapping[str, Mapping[str, Outcome]]) -> list[Row]:
    """`outcomes` holds each image's, by model."""
    rows: list[Row] = [
        {"Image": image, **{model: _in_brief(Summary(each.result)) for model, each in own.items()}}
        for image, own in outcomes.items()
    ]
    times: Row = {"Image": "Median time of those scored"}
    for model in next(iter(outcomes.values())):
        scored = [own[model].result for own in outcomes.values() if own[model].result.findings]
        times[model] = f"{median(each.seconds for each in scored):.2f} s" if scored else "–"
    return [*rows, times]


def _in_brief(summary: Summary) -> str:
    if summary.finding is None:
        return summary.headline.lower()
    forced = ", forced" * summary.result.forced
    if summary.suspicion:
        answer = summary.headline.lower().removesuffix(" suspicion")
        return f"{summary.probability}, {answer}{forced}"
    name, probability = next(iter(summary.ranked_classes.items()))
    return f"{probability} {name}{forced}"


def _verdict(model: str, summary: Summary) -> str:
    result, classes = summary.result, summary.classes
    if summary.finding is None:
        body = f"<p>{escape(markup.without_paths(result.reason or ''))}</p>"
    elif summary.suspicion is None:
        body = small("No malignancy score") + facts(classes)
    else:
        body = estimate(summary.probability, "of malignancy")
        if len(classes) > 2:
            body += small(" · ".join(f"{name} {share}" for name, share in classes.items()))
    if result.status is not Status.ERROR:
        body += small(f"{result.seconds:.2f} s")
    return (
        f'<section class="bf-verdict {summary.suspicion or ""}" aria-label="{escape(model)}">'
        f"<header>{escape(model)}{'<em>Forced</em>' * result.forced}</header>"
        f"<h2>{escape(summary.headline)}</h2>{body}</section>"
    )


def _gallery(thumbnails: Sequence[Preview], kind: str = "") -> str:
    figures = (figure(each.jpeg, each.title, parameters(each.parameters)) for each in thumbnails)
    return gallery(figures, kind=kind)
