"""One patient: all her images, her lesions across them, her pathology, and one report."""

import time
from html import escape

import streamlit as st

from breastfusion.analysis.patient import Patient
from breastfusion.errors import StoreError
from breastfusion.records.patient import PatientNotes
from breastfusion.reporting.patient import PatientSummary
from pages.components.access import is_demo
from pages.components.frame import header
from pages.components.markup import notice, working
from pages.components.patient import images, lesions, opening, rows
from pages.components.patient.blind import show_calls
from pages.components.patient.opening import OpenPatient
from pages.components.patient.pathology import show_pathology
from pages.components.patient.report import show_report
from pages.components.patient.screening import show_screening
from pages.components.progress import await_any, is_done
from pages.components.worklist.shared import (
    ask_for_reader,
    current_reader,
    my_listing,
    problem_kept,
    shared_worker,
    show_problem,
    show_stop,
)

_STORED_ALREADY = (
    "This patient is already in the worklist. Press Store now to continue her record, with any new "
    "images. Editing an already stored image first creates a second record."
)


def show_bar(opened: OpenPatient, sections: list[str], *, ready: bool) -> None:
    exam, stored = opened.exam, opened.stored
    links = "".join(f'<a href="#{rows.anchor_of(each)}">{each}</a>' for each in sections)
    with st.container(key="patient-bar", horizontal=True, vertical_alignment="center", wrap=False):
        kept = "Stored" if stored else "Not stored"
        st.html(f'<nav class="bf-bar"><b>{escape(opened.name)}</b><i>{kept}</i>{links}</nav>')
        if not (is_demo() or opened.concealed):
            with st.popover("Reader" if current_reader() else "Your name"):
                ask_for_reader()
        if not (stored or is_demo() or exam.synthetic):
            st.button(
                "Store",
                type="primary",
                help="Keeps her images and your work in this computer's worklist.",
                disabled=not ready,
                on_click=problem_kept()(opening.store),
                args=(exam,),
            )
        st.button("Close", on_click=opening.close_patient)


def show_panel(opened: OpenPatient, patient: Patient, summary: PatientSummary) -> None:
    exam, hanging = opened.exam, patient.hanging
    with st.container(gap="xsmall"):
        with st.container(key="patient-problem"):
            show_problem()
        if opened.is_stored_already:
            st.html(notice(_STORED_ALREADY, strong=True))
        opening.show_left_out(opened)
        images.show_problems(opened, patient)
        flags = "".join(notice(flag, strong=True) for flag in summary.flags)
        if said := flags + "".join(map(notice, exam.cautions(hanging))):
            st.html(said)
    with st.container(gap="xsmall"):
        if opened.stored and opened.concealed:
            ask_for_reader()
            show_calls(opened.stored, hanging)
    lesion = lesions.chosen_lesion(patient, chosen)
    with st.container(gap="xsmall"):
        if not opened.hidden:
            lesions.show_lesions(exam, patient, lesion)
    with st.container(gap="xsmall", key="lesion"):
        if chosen and lesion and not opened.concealed:
            lesions.show_lesion(exam, patient, lesion, chosen)
    with st.container(gap="xsmall"):
        if chosen:
            images.show_verdict(opened, patient, chosen)


def wait_for_worker(opened: OpenPatient) -> None:
    """Until one more of her cases is analysed."""
    assert opened.stored is not None
    hers = {entry.number for entry in opened.stored.entries.values() if entry.status == "waiting"}
    slot = st.empty()
    shared_worker().wake()
    while hers <= set(my_listing().waiting()) and not shared_worker().problem:
        # Each update is also Streamlit's chance to stop this run for a newer one.
        slot.html(working(f"Analysing: {len(hers)} to go"))
        time.sleep(0.3)


header("Patient", heading=False)

# A place of its own, so that nothing of it lingers beside the images.
instead = st.empty()
try:
    opened = opening.current_patient()
except StoreError as error:
    with instead.container():
        st.html(notice(str(error), strong=True))
        st.button("Open another patient", on_click=opening.close_patient)
    st.stop()
if opened is None:
    with instead.container():
        show_problem()
        opening.welcome()
    st.stop()

exam, stored = opened.exam, opened.stored
rows.take_edits(exam, stored.changed_elsewhere if stored else ())
if pending := exam.pending():
    is_done(*pending)
# Taken before anything is drawn, so that whatever ends meanwhile brings another run.
pending, reading, hanging = exam.pending(), exam.reading, exam.hanging()
# An image that was read since this run began has yet to be stored, or to get its stored result.
behind = not opening.is_up_to_date(opened, hanging)
waiting = stored is not None and stored.waiting

if hanging.in_question or not hanging.views or not (exam.analysed or stored):
    with instead.container(key="welcome"):
        progress = st.container()
        show_problem()
        if hanging.in_question:
            opening.ask_about_patients(opened, hanging)
        elif not (pending or behind):
            st.subheader("There is no image yet", anchor=False)
            for caution in exam.cautions(hanging):
                st.html(notice(caution))
        opening.show_left_out(opened)
        opening.openers()
        st.button("Close", on_click=opening.close_patient)
    # In the viewer's place, which would otherwise linger for as long as this run waits.
    st.empty()
else:
    patient = Patient(hanging, PatientNotes() if opened.concealed else exam.notes)
    summary = PatientSummary.of(exam, stored.calls if stored else {}, patient)
    chosen, ready = lesions.chosen_view(exam, patient), not (pending or waiting or behind)
    if ready:
        exam.settled = {view.id for view in hanging.views}
    below = ["Images"] if opened.concealed else ["Pathology", "Report", "Images"]
    with st.container(key="patient", gap="xsmall"):
        show_bar(opened, [*list(rows.rows_of(hanging))[1:], *below], ready=ready)
        with st.container(key="first-screen", horizontal=True):
            with st.container(key="images"):
                rows.show_rows(patient, chosen, reading=reading)
            with st.container(key="patient-panel", width=364, gap="xsmall"):
                progress = st.container()
                show_panel(opened, patient, summary)
        with st.container(key="below"):
            with st.empty().container():
                if not opened.concealed:
                    st.subheader("Pathology", anchor=rows.anchor_of("Pathology"))
                    show_pathology(exam, patient)
                    st.subheader("Report", anchor=rows.anchor_of("Report"))
                    show_report(exam, summary, stored, ready=ready)
            st.subheader("Images", anchor=rows.anchor_of("Images"))
            with st.container(gap="xsmall"):
                images.show_images(opened, patient)
            opening.openers()
            if ready and not opened.hidden:
                show_screening(hanging)

with progress:
    if pending:
        await_any(pending, "Reading the files" if reading else "Analysing")
    elif waiting and not behind:
        if show_stop():
            st.stop()
        wait_for_worker(opened)
if pending or waiting or behind:
    st.rerun()
