"""Any models on her cases."""

from collections.abc import Callable
from html import escape

import msgspec
import streamlit as st

from breastfusion.cohorts import tables
from breastfusion.cohorts.tables import ModelTable
from breastfusion.cohorts.validation import Validated, Validation
from breastfusion.evaluation.predictions import ENSEMBLE, NO_FINDING
from breastfusion.models.catalogue import title_of
from breastfusion.reporting.benchmarks.paired import size_in_words
from breastfusion.reporting.benchmarks.tables import INTERVALS
from breastfusion.reporting.wording import percent
from pages.components.benchmarks.choices import chosen, chosen_view
from pages.components.cohort.shared import OpenCohort, several_of
from pages.components.fields import choice, field
from pages.components.figures import show_chart, show_curves, show_note, show_table, show_title
from pages.components.markup import notice
from pages.components.review.case import open_listed
from pages.components.review.settings import as_tested


def show_validate(opened: OpenCohort) -> None:
    if opened.cohort.included.empty:
        st.html(notice("No image has a label yet. Add labels under Cases."))
        return
    with st.container(horizontal=True, vertical_alignment="bottom"):
        several_of(
            "Models",
            list(opened.offered),
            key=opened.key("models"),
            saved=opened.models,
            save=lambda names: opened.saved.update(models=names),
            format_func=title_of,
            help="The first is compared with each of the others.",
        )
        ask_for_protocol(opened)
    opened.offer_to_score(opened.models, "Validate")
    validation = opened.validation(opened.models)
    if not validation.models:
        return
    show_cautions(validation)
    views: dict[str, Callable[[OpenCohort, Validation], None]] = {}
    if validation.tested:
        views = {"Results": _show_results, "Calibration and net benefit": _show_calibration}
        if opened.figures(tables.outline_table, validation).rows:
            views["Outlines"] = _show_outlines
        views |= {"Subgroups": _show_subgroups, "Worst errors": _show_errors}
    views["Left out"] = _show_left_out
    views[chosen_view("View", views, key=f"cohort-view-{len(views)}")](opened, validation)
    show_note(INTERVALS)


def ask_for_protocol(opened: OpenCohort) -> None:
    protocol = opened.state.protocol

    def save(**changes: bool) -> None:
        opened.saved.update(protocol=msgspec.structs.replace(protocol, **changes))

    if protocol.use_outlines or opened.cohort.table.outline.isin(["mask", "box"]).any():
        choice(
            "Lesions",
            {False: "Found by the model", True: "As you outlined them"},
            key=opened.key("outlines"),
            saved=protocol.use_outlines,
            save=lambda use: save(use_outlines=use),
            clearable=False,
            width=220,
        )
    label, key = "Score refused images too", opened.key("force")
    field(st.checkbox, label, key=key, saved=protocol.force, save=lambda force: save(force=force))


def show_cautions(validation: Validation) -> None:
    if cautions := "".join(map(notice, tables.cautions(validation))):
        st.html(cautions)


def show_tables(opened: OpenCohort, validation: Validation, *makers: ModelTable) -> None:
    for make in makers:
        show_table(opened.figures(make, validation), titled=True)


def show_shared_curves(opened: OpenCohort, validation: Validation) -> None:
    for shared in opened.figures(tables.shared_cases, validation):
        show_curves(shared, about=size_in_words(shared))


def _show_results(opened: OpenCohort, validation: Validation) -> None:
    show_tables(opened, validation, tables.discrimination_table, tables.threshold_table)
    show_shared_curves(opened, validation)
    others = tables.lesion_table, tables.patient_table, tables.radiologist_table
    show_tables(opened, validation, tables.paired_table, *others, tables.halfway_table)


def _show_calibration(opened: OpenCohort, validation: Validation) -> None:
    show_tables(opened, validation, tables.calibration_table, tables.net_benefit_table)


def _show_outlines(opened: OpenCohort, validation: Validation) -> None:
    show_tables(opened, validation, tables.outline_table)
    if chart := tables.dice_chart(validation):
        with st.columns(2)[0]:
            show_chart(chart)


def _show_subgroups(opened: OpenCohort, validation: Validation) -> None:
    table = opened.figures(tables.subgroup_table, validation)
    if not table.rows:
        show_note("Subgroups come from your table's other columns. Choose them under Cases.")
    left, right = st.columns([3, 2], gap="large")
    with left:
        show_table(table if len(validation.tested) > 1 else table.without("Model"))
    if chart := tables.subgroup_chart(table):
        with right:
            show_chart(chart)


def _show_errors(opened: OpenCohort, validation: Validation) -> None:
    models = {each.name: each for each in validation.tested}
    with st.columns(3)[0]:
        model = models[chosen("Errors of", models, key=f"errors-{'-'.join(models)}")]
    task = model.scores.task
    titles = {True: f"{task.positive}, scored lowest", False: f"{task.negative}, scored highest"}
    for column, (positive, title) in zip(st.columns(2, gap="large"), titles.items(), strict=True):
        with column, st.container(gap="xsmall"):
            show_title(title.capitalize())
            errors = tables.worst_errors(model, positive=positive)
            for row in errors.index:
                _show_error(opened, model, row)
            if errors.empty:
                show_note("None.")


def _show_error(opened: OpenCohort, model: Validated, row: int) -> None:
    case = model.cases.loc[row]
    score = "nothing found" if case.answer == NO_FINDING else percent(case[ENSEMBLE])
    with st.container(horizontal=True, vertical_alignment="center"):
        if st.button("Review", key=f"error-{row}", disabled=model.name not in opened.offered):
            open_listed(opened.cohort.cases[row], as_tested(model.name, case.outline))
            st.switch_page("pages/case_review.py")
        about = " · ".join(filter(None, (score, "held out" * bool(case.held_out))))
        st.html(f'{escape(case.image)} <span style="opacity:0.65">· {escape(about)}</span>')


def _show_left_out(opened: OpenCohort, validation: Validation) -> None:
    names = {"image": "Image", "label": "Label", "left_out": "Reason", "note": "Note"}
    for model in validation.models:
        show_title(title_of(model.name))
        if model.excluded.empty:
            show_note("No image was left out.")
            continue
        with st.container(key=f"cohort-grid-{hash(model.name)}"):
            st.dataframe(model.excluded[list(names)].rename(columns=names), hide_index=True)
