"""Two models on exactly the same cases: hers by its held-out scores, against any other."""

from pathlib import Path

import streamlit as st

from breastfusion.cohorts import tables
from breastfusion.cohorts.validation import Validation
from breastfusion.models.catalogue import title_of
from breastfusion.reporting.benchmarks.tables import INTERVALS
from pages.components.cohort.shared import OpenCohort, go_to
from pages.components.cohort.validate import (
    ask_for_protocol,
    show_cautions,
    show_shared_curves,
    show_tables,
)
from pages.components.fields import choice
from pages.components.figures import show_note
from pages.components.markup import notice
from pages.components.worklist.shared import problem_kept


def name_of(opened: OpenCohort, folder: str) -> str | None:
    """Under which a model that she made is offered, if it still is."""
    return next(
        (n for n, own in opened.offered.items() if own.folder == Path(folder).resolve()), None
    )


@problem_kept()
def compare(opened: OpenCohort, *pair: str) -> None:
    opened.put_first(*pair)
    opened.score(pair)
    go_to("Compare")


def show_compare(opened: OpenCohort) -> None:
    made = (name_of(opened, each.folder) for each in reversed(opened.state.made))
    chosen = opened.models if len(opened.models) > 1 else []
    ranked = [n for n in dict.fromkeys([*chosen, *made, *opened.offered]) if n in opened.offered]
    if not ranked:
        st.html(notice("No image has a label yet. Add labels under Cases."))
        return
    first = ranked[0]
    rivals = [
        n
        for n in ranked[1:]
        if opened.offered[n].card.modality == opened.offered[first].card.modality
    ]
    if not rivals:
        st.html(notice("There is only one model for these images. Train or recalibrate another."))
        return

    pair = first, rivals[0]
    with st.container(horizontal=True, vertical_alignment="bottom"):
        for label, names, saved, save in (
            ("Model", ranked, first, lambda name: opened.put_first(name, *pair[::-1])),
            ("Against", rivals, rivals[0], lambda name: opened.put_first(first, name)),
        ):
            key = opened.key(f"{label}-{hash(tuple(names))}")
            choice(
                label,
                {n: title_of(n) for n in sorted(names)},
                key=key,
                saved=saved,
                save=save,
                clearable=False,
            )
        ask_for_protocol(opened)
    if opened.offer_to_score(pair, "Compare them", lambda: compare(opened, *pair)):
        return
    both = opened.validation(pair)
    show_cautions(both)
    shared = opened.figures(Validation.on_shared_cases, both)
    if not opened.figures(tables.paired_table, shared).rows:
        st.html(
            notice("These two models have different tasks, or share no images of both classes.")
        )
        return
    show_tables(opened, shared, tables.paired_table)
    show_shared_curves(opened, shared)
    show_tables(
        opened,
        shared,
        tables.discrimination_table,
        tables.threshold_table,
        tables.calibration_table,
    )
    show_note(f"Every figure here is for the images included for both models. {INTERVALS}")
