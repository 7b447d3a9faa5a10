"""What she takes away: the table of radiomics, and the files for a paper."""

import json
from collections.abc import Callable
from typing import Literal

import pandas as pd
import streamlit as st

from breastfusion.cohorts import paper, tables
from breastfusion.cohorts.methods import TO_ADD, methods
from breastfusion.cohorts.radiomics import GRADES, SETTINGS, STABILITY
from breastfusion.cohorts.store import RadiomicsStep
from breastfusion.cohorts.worker import RADIOMICS
from breastfusion.reporting.benchmarks.tables import Table, as_spreadsheet
from pages.components.cohort.shared import OpenCohort
from pages.components.figures import show_note, show_table, show_title
from pages.components.markup import notice, small


def show_radiomics(opened: OpenCohort) -> None:
    files = {
        end: opened.saved.folder / f"{RADIOMICS}{end}" for end in (".csv", STABILITY, SETTINGS)
    }
    key = opened.saved.folder / f"{RADIOMICS}.key"
    current = key.exists() and key.read_text() == opened.cohort.digest
    st.markdown(
        "One table for the cohort, with a row for each outline, and how stable each feature is "
        "under small changes to the outline."
    )
    if not current and not any(isinstance(step, RadiomicsStep) for step in opened.state.steps):
        st.button("Measure", type="primary", on_click=opened.start, args=(RadiomicsStep(),))
    if not current:
        if key.exists():
            st.html(notice("The cohort has changed since it was measured, so measure it again."))
        return
    settings = json.loads(files[SETTINGS].read_bytes())
    unit = "millimetres" if settings["unit"] == "mm" else "pixels"
    done = f"{settings['features']:,} features of {settings['measured']:,} outlines, in {unit}."
    st.html("".join(map(notice, [done, *settings["warnings"]])))
    with st.container(horizontal=True):
        for label, (end, path) in zip(
            ("Table", "Stability", "Settings"), files.items(), strict=True
        ):
            _offer(
                f"{label} ({path.suffix[1:].upper()})",
                path.read_bytes,
                f"{opened.file_stem}-radiomics{end}",
            )
    st.html(small("The table holds your file names, patient ids and other columns."))
    stability = pd.read_csv(files[STABILITY])
    left, right = st.columns([1, 2], gap="large")
    with left:
        counts = stability.stability.value_counts()
        rows = [
            {
                "Stability": grade,
                "ICC from": f"{max(least, 0):g}",
                "Features": int(counts.get(grade, 0)),
            }
            for grade, least in reversed(GRADES.items())
        ]
        show_table(Table("Stability", rows, settings["stability"]))  # type: ignore[arg-type]
    right.dataframe(stability.round(3), hide_index=True)


def show_export(opened: OpenCohort) -> None:
    unscored = opened.offer_to_score(opened.models, "Validate")
    validation = opened.validation(opened.models)
    if unscored or not validation.tested:
        show_note("Score the cohort under Validate first. The export covers those models.")
        return
    all_tables = opened.figures(tables.all_tables, validation)
    with st.container(horizontal=True):
        _offer(
            "ZIP for a paper",
            lambda: paper.zipped(paper.paper_files(validation, all_tables)),
            f"{opened.file_stem}.zip",
            primary=True,
        )
        _offer(
            "Predictions, with names",
            lambda: as_spreadsheet(paper.predictions(validation, named=True)),
            f"{opened.file_stem}-{paper.NAMED}",
        )
    st.html(
        small(
            "The ZIP has light figures as SVG and PNG, every table, each case's predictions and "
            "the methods. It has codes for images and patients, and of your other columns only "
            "the subgroups. The predictions with names have all your columns, and are the key to "
            "the codes."
        )
    )
    left, right = st.columns(2, gap="large")
    with left:
        show_table(all_tables["cohort"], titled=True)
    with right:
        show_title("Methods")
        st.text(methods(validation, all_tables))
        show_note(TO_ADD)


def _offer(label: str, content: Callable[[], bytes], name: str, *, primary: bool = False) -> None:
    kind: Literal["primary", "secondary"] = "primary" if primary else "secondary"
    st.download_button(
        label, content, name, on_click="ignore", type=kind, icon=":material/download:"
    )
