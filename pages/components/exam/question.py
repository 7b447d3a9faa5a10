"""Asking before files from different patients are shown together."""

import streamlit as st

from breastfusion.analysis.exam import Exam
from breastfusion.analysis.hanging import Hanging
from pages.components.markup import notice, small


def ask_about_patients(exam: Exam, hanging: Hanging) -> None:
    st.subheader("Are these files from one patient?", anchor=False)
    words = f"Their {hanging.differing} give different patients, so they are not shown together."
    st.html(notice(words, strong=True))
    for patient, views in hanging.patients.items():
        with st.container(border=True, horizontal=True, vertical_alignment="center"):
            unknown = " (patient not stated)" if patient == (None, None) else ""
            st.html(small(", ".join(view.name for view in views) + unknown))
            st.button(
                "Keep only these",
                key=f"keep-{views[0].id}",
                on_click=exam.remove,
                args=tuple(view for view in hanging.views if view not in views),
                disabled=exam.reading,
            )
    st.button(
        "They are one patient: show them together",
        on_click=exam.declare_one_patient,
        args=(tuple(hanging.patients),),
        disabled=exam.reading,
    )
