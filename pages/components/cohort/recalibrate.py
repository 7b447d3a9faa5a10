"""A model for her site, with thresholds at the sensitivity that she chooses."""

import streamlit as st

from breastfusion.cohorts.recalibration import SENSITIVITY, Recalibrated
from breastfusion.cohorts.store import Made, new_model_folder
from breastfusion.evaluation.classifier import read_classifier
from breastfusion.reporting.benchmarks import charts
from breastfusion.reporting.benchmarks.local_cases import local_cases_table
from pages.components.benchmarks.choices import chosen
from pages.components.cohort.shared import OpenCohort
from pages.components.cohort.train import show_made
from pages.components.cohort.validate import ask_for_protocol, show_cautions
from pages.components.figures import show_chart, show_note, show_table
from pages.components.installed import remembered
from pages.components.markup import errors_shown, notice
from pages.components.worklist.shared import problem_kept


def show_recalibrate(opened: OpenCohort) -> None:
    if not opened.offered:
        st.html(notice("No image has a label yet. Add labels under Cases."))
        return
    show_made(opened, recalibrated=True)
    with st.container(horizontal=True, vertical_alignment="bottom", gap="medium"):
        with st.container(width=260):
            name = chosen("Model to recalibrate", opened.offered, key=opened.key("base"))
        percent = st.slider(
            "Sensitivity (%)",
            80,
            99,
            round(100 * SENSITIVITY),
            key=opened.key("sensitivity"),
            help="The target, with intermediate and higher suspicion as positive.",
            persist_state="session",
            width=260,
        )
        ask_for_protocol(opened)
    if not opened.offer_to_score([name], "Score the cohort with it"):
        with errors_shown():
            _show_site(opened, name, percent / 100)
    if st.toggle("How many patients does it take?"):
        table = remembered(local_cases_table, opened.offered[name].stored(read_classifier))
        show_table(table)
        if not table.rows:
            show_note("This model has not been tested at a site outside its training data.")


def _show_site(opened: OpenCohort, name: str, sensitivity: float) -> None:
    validation = opened.validation([name])
    show_cautions(validation)
    site = opened.remembered(
        ("site", name, sensitivity),
        lambda: Recalibrated(opened.cohort, validation.models[0], sensitivity),
    )

    @problem_kept()
    def save() -> None:
        folder = new_model_folder(st.session_state[key])
        site.write(folder)
        opened.saved.change(lambda state: {"made": [*state.made, Made(str(folder))]})

    left, right = st.columns([3, 1], gap="medium")
    with left:
        st.html(
            notice(site.verdict()) + "".join(notice(each, strong=True) for each in site.limits())
        )
        show_table(opened.remembered((site, "table"), site.table), stacked=True)
        key = opened.key("site-name")
        form = st.form(f"{key}-form", clear_on_submit=True, border=False)
        with form.container(horizontal=True, vertical_alignment="bottom"):
            st.text_input("Name of your site's model", key=key, autocomplete="off", width=300)
            st.form_submit_button("Save the model", type="primary", on_click=save)
    with right:
        show_chart(
            charts.calibration_chart(site.validation.comparisons[0]).update_traces(showlegend=True)
        )
