"""Her report: what is said of each breast, the findings text, and the exports."""

import time
from concurrent.futures import wait
from functools import partial

import streamlit as st

from breastfusion.analysis import patient as changes
from breastfusion.analysis.exam import Exam
from breastfusion.analysis.view_position import SIDES
from breastfusion.errors import BreastFusionError
from breastfusion.reporting.dicom.revisions import patient_version
from breastfusion.reporting.exports import patient_files, patient_stem, zipped
from breastfusion.reporting.header import is_filed
from breastfusion.reporting.patient import STALE, PatientSummary
from breastfusion.reporting.versions import History
from breastfusion.worklist.patients import StoredPatient
from breastfusion.worklist.reports import cases_history
from pages.components.archive import configured_archive
from pages.components.fields import choice, descriptor_fields, field, unconfirmed
from pages.components.markup import errors_shown, notice, small
from pages.components.patient.lesions import ASSESSMENTS
from pages.components.versions import own_versions, send
from pages.components.worklist.shared import current_reader, problem_kept

_MOST_LETTERS = 20_000
_EDIT_ARRIVES_S = 0.7
_UNSAVED = "patient-unsaved-text"


def show_report(
    exam: Exam, summary: PatientSummary, stored: StoredPatient | None, *, ready: bool
) -> None:
    """It is not `ready` while an image is being read or analysed."""
    # So that a choice made for one patient never carries over to the next.
    key = f"report-{id(exam)}"
    history = History(own=own_versions())
    if stored:
        numbers = [entry.number for entry in stored.entries.values()]
        history = cases_history(stored.store, numbers, history.own)
    left, right = st.columns([1, 2], gap="medium")
    with left:
        _show_breasts(exam, summary, key)
    with right:
        _show_text(exam, summary, key)
        with errors_shown():
            _offer_exports(exam, summary, history, key, ready=ready)


def _show_breasts(exam: Exam, summary: PatientSummary, key: str) -> None:
    hanging, notes = summary.hanging, summary.patient.notes

    def assess(side: str, category: str | None) -> None:
        exam.change(changes.assess(side, category, current_reader()))

    field(
        st.text_input,
        "Name in the worklist",
        key=f"{key}-name",
        saved=notes.name,
        save=lambda name: exam.change(lambda own: own.but(name=name.strip())),
        max_chars=120,
        placeholder="As in her files",
        autocomplete="off",
    )
    with st.container(horizontal=True, gap="xsmall"):
        for side, word in SIDES.items():
            choice(
                f"{word} breast",
                ASSESSMENTS,
                key=f"{key}-{side}",
                saved=notes.breasts[side].category if side in notes.breasts else None,
                save=partial(assess, side),
                placeholder="Your assessment",
                width=180,
            )

    def save(terms: dict[str, str | None]) -> None:
        exam.describe_breasts(hanging, terms)
        wait([view.review.work for view in hanging.described if view.review])

    descriptor_fields(hanging.descriptors, save, key=key, width=368)
    if proposed := unconfirmed(hanging.descriptors):
        st.button(f"Accept the {' and '.join(proposed)}", on_click=save, args=(proposed,))


def _show_text(exam: Exam, summary: PatientSummary, key: str) -> None:
    state = st.session_state

    def save(text: str | None) -> None:
        own = None if text is None or text == summary.draft or not text.strip() else text
        state.pop(_UNSAVED, None)
        try:
            exam.change(changes.write(summary.patient, own, summary.draft))
        except BreastFusionError:
            state[_UNSAVED] = key, text
            raise

    field(
        st.text_area,
        "Findings",
        key=f"{key}-text",
        saved=summary.text,
        save=save,
        height=260,
        max_chars=max(_MOST_LETTERS, len(summary.text)),
    )
    refused_for, refused = state.get(_UNSAVED, (None, None))
    if refused_for == key and refused:
        st.html(notice("Your text was not saved. Copy what you need.", strong=True))
        st.code(refused, None, wrap_lines=True)
    if summary.text_is_stale:
        st.html(notice(f"{STALE} Check it against the new draft.", strong=True))
    with st.container(horizontal=True, gap="xsmall"):
        with st.popover("Copy the text"):
            st.code(summary.text, None, wrap_lines=True)
        if summary.patient.notes.text is not None:
            with st.popover("The software's draft"):
                st.code(summary.draft, None, wrap_lines=True)
                st.button("Use it in place of my text", on_click=problem_kept()(save), args=(None,))
        if summary.text_is_stale:
            st.button("My text still holds", on_click=problem_kept()(save), args=(summary.text,))


def _offer_exports(
    exam: Exam, summary: PatientSummary, history: History, key: str, *, ready: bool
) -> None:
    def files(*, dicom: bool) -> dict[str, bytes]:
        """Her click may also end an edit of the text, which reaches the server by another way."""
        time.sleep(_EDIT_ARRIVES_S)
        exam.wait()
        latest = PatientSummary.of(exam, summary.calls)
        with history.issuing(patient_version(latest)) as version:
            return patient_files(
                latest, report=not dicom, dicom=dicom, identify=identify, version=version
            )

    stem = patient_stem(summary)
    analysed = any(result.segmentation is not None for result in summary.patient.images)
    identify = st.checkbox(
        "Name the patient in the report",
        key=f"{key}-identify",
        help="Prints her name, ID and birth date, the files' names and dates, and the images with "
        "all their text.",
    )
    with st.container(horizontal=True):
        st.download_button(
            "PDF report",
            lambda: files(dicom=False)["report"],
            f"{stem}.report.pdf",
            "application/pdf",
            on_click="ignore",
            icon=":material/description:",
            disabled=not ready,
        )
        st.download_button(
            "DICOM report",
            lambda: zipped(stem, files(dicom=True)),
            f"{stem}.dicom.zip",
            "application/zip",
            on_click="ignore",
            icon=":material/download:",
            disabled=not (ready and analysed),
        )
        archive = configured_archive()
        # Not for a patient whom the headers dispute, or whom the archive cannot know.
        if (
            archive
            and not summary.hanging.differing
            and any(map(is_filed, summary.headers.values()))
        ):
            icon = ":material/cloud_upload:"
            sending = st.button("Send to the archive", icon=icon, disabled=not (ready and analysed))
        else:
            sending = False
    st.html(
        small(
            "The DICOM files hold her name and ID, which an archive needs, and a copy of each "
            "non-DICOM image with a lesion, including any burned-in text."
        )
    )
    if archive and sending:
        # Imported here because highdicom takes a second to load.
        from breastfusion.reporting.dicom.patient import patient_objects

        objects = partial(patient_objects, summary, identify=identify)
        send(archive, history, patient_version(summary), objects, "report")
