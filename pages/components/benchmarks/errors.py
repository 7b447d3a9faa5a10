"""The cases that a classifier got most wrong, which open in Case review."""

from html import escape
from typing import Any

import streamlit as st

from breastfusion.datasets.case import Case
from breastfusion.datasets.pseudonyms import listed_as
from breastfusion.errors import InputError
from breastfusion.evaluation.classifier import Group
from breastfusion.evaluation.predictions import NO_FINDING
from breastfusion.reporting.wording import percent
from pages.components.access import is_demo
from pages.components.figures import show_note, show_title
from pages.components.markup import notice
from pages.components.review.case import open_listed
from pages.components.review.opening import listed_cases
from pages.components.review.settings import as_tested


def show_errors(model: str, group: Group, about: str) -> None:
    show_note(about)
    listed = [] if is_demo() else _listed()
    present = any(case.source == group.cohort.source for case in listed)
    task = group.members.task
    titles = {True: f"{task.positive}, scored lowest", False: f"{task.negative}, scored highest"}
    for column, (positive, title) in zip(st.columns(2, gap="large"), titles.items(), strict=True):
        with column:
            show_title(title.capitalize())
            errors = group.worst_errors(positive=positive)
            with st.container(gap="xsmall"):
                for index, row in errors.iterrows():
                    case = listed_as(row.source, row.case, listed)
                    present |= case is not None
                    _show_error(model, row, case, key=f"error-{index}")
            if errors.empty:
                show_note("None was misclassified.")
    if present:
        show_note(
            "These are the held-out scores. Case review analyses the image afresh, with the final "
            "model, which may have been trained on it."
        )
    elif not is_demo():
        show_note(
            f"To open these, name a data folder that holds {group.cohort.source} in Case review, "
            "or start the dashboard with --data."
        )


def _listed() -> list[Case]:
    try:
        return listed_cases()
    except InputError as error:
        st.html(notice(str(error), strong=True))
        return []


def _show_error(model: str, row: Any, case: Case | None, *, key: str) -> None:
    score = "nothing found" if row.answer == NO_FINDING else percent(row.ensemble)
    about = " · ".join(filter(None, (score, row.get("subtype"))))
    name = case.name if case and not row.case.startswith(case.name) else row.case
    with st.container(horizontal=True, vertical_alignment="center"):
        if st.button("Review", key=key, disabled=case is None) and case:
            open_listed(case, as_tested(model, row.outline))
            st.switch_page("pages/case_review.py")
        st.html(f'{escape(name)} <span style="opacity:0.65">· {escape(about)}</span>')
