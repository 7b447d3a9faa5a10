"""What the reader has to know about the exam as a whole."""

import streamlit as st

from breastfusion.analysis.exam import Exam
from breastfusion.analysis.hanging import Hanging
from pages.components.markup import notice

_SYNTHETIC = "These images are synthetic. Their scores show how the software works, and no more."


def show_notes(exam: Exam, hanging: Hanging) -> None:
    notes = [_SYNTHETIC] * exam.synthetic
    if hanging.views and hanging.missing and not exam.reading:
        notes.append(f"Missing: {', '.join(map(str, hanging.missing))}.")
    if notes := notes + hanging.notes():
        st.html("".join(map(notice, notes)))


def show_left_out(exam: Exam) -> None:
    reasons: dict[str, list[str]] = {}
    for name, reason in exam.left_out:
        reasons.setdefault(reason, []).append(name)
    for reason, names in reasons.items():
        st.html(notice(f"Left out: {', '.join(names)}. {reason}", strong=True))
    if reasons:
        st.button("Dismiss", type="tertiary", on_click=exam.left_out.clear)
