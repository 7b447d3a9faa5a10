"""A user's labelled images: validate, recalibrate, train, compare, measure, and export."""

import streamlit as st

from pages.components.access import is_demo
from pages.components.cohort.cases import show_cases
from pages.components.cohort.choosing import ask_for_files, chosen_cohort, show_welcome
from pages.components.cohort.compare import show_compare
from pages.components.cohort.downloads import show_export, show_radiomics
from pages.components.cohort.recalibrate import show_recalibrate
from pages.components.cohort.shared import TAB, OpenCohort, show_steps
from pages.components.cohort.train import show_train
from pages.components.cohort.validate import show_validate
from pages.components.frame import header
from pages.components.markup import errors_shown, notice
from pages.components.worklist.shared import show_problem

STEPS = {
    "Cases": show_cases,
    "Validate": show_validate,
    "Recalibrate": show_recalibrate,
    "Train": show_train,
    "Compare": show_compare,
    "Radiomics": show_radiomics,
    "Export": show_export,
}


def show_cohort(opened: OpenCohort) -> None:
    if not opened.has_files:
        st.markdown("Add the images with their table, or a folder that holds them.")
        ask_for_files(opened.saved)
        return
    with st.container():
        show_steps(opened)
    tabs = st.tabs(list(STEPS), key=TAB, on_change="rerun", bind="query-params")
    for tab, show in zip(tabs, STEPS.values(), strict=True):
        if tab.open:
            with tab, errors_shown():
                if show is not show_cases and opened.cohort.listed.problem:
                    st.html(notice("First confirm the labels and settings under Cases."))
                elif show is show_cases or opened.cohort.is_checked:
                    show(opened)
                else:
                    st.html(notice("This step opens once the images have been checked."))


header("Cohort", heading=False)
if is_demo():
    st.info("The demo stores nothing, so it has no cohorts.")
    st.stop()

with errors_shown():
    saved = chosen_cohort()
    with st.container():
        show_problem()
    if saved:
        opened = OpenCohort(saved)
        st.html(opened.title)
        show_cohort(opened)
    else:
        show_welcome()
