"""Four mammographic views, hung back to back, beside the masses of each breast."""

import streamlit as st

from pages.components import exam as parts
from pages.components.frame import header
from pages.components.markup import notice
from pages.components.progress import await_any, is_done

header("Exam", heading=False)

exam = parts.current_exam()
# A place of its own, so that nothing of it lingers beside the images.
instead = st.empty()
if exam is None:
    with instead.container():
        parts.welcome()
    st.stop()

parts.take_edits(exam, exam.hanging())
if pending := exam.pending():
    is_done(*pending)
# Taken before anything is drawn, so that whatever ends meanwhile brings another run.
pending, hanging = exam.pending(), exam.hanging()

with st.sidebar:
    parts.openers()
    pair = parts.choose_pair(hanging)
    for view in hanging.views:
        parts.show_file(exam, view)

if hanging.in_question or not hanging.views:
    with instead.container(key="welcome"):
        progress = st.container()
        if hanging.in_question:
            parts.ask_about_patients(exam, hanging)
        elif not pending:
            st.subheader("This exam has no views. Add some in the sidebar", anchor=False)
        parts.show_left_out(exam)
    # In the viewer's place, which would otherwise linger for as long as this run waits.
    st.empty()
else:
    chosen = exam.chosen(hanging)
    with st.container(key="first-screen", horizontal=True):
        with st.container(key="images"):
            parts.show_images(exam, hanging, chosen, pair)
        with st.container(key="exam-findings", width=340, gap="xsmall"):
            with st.container(gap="xsmall"):
                parts.show_left_out(exam)
                if notes := exam.notes(hanging):
                    st.html("".join(map(notice, notes)))
            with st.container(gap="xsmall"):
                parts.show_findings(exam, hanging, chosen)
            progress = st.container()
            with st.empty().container(gap="xsmall"):
                if chosen:
                    parts.show_verdict(hanging, chosen)
    if not pending:
        parts.show_screening(hanging)

if pending:
    with progress:
        await_any(pending, "Reading the files" if exam.reading else "Analysing")
    st.rerun()
