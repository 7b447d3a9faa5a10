"""Which patient is open, and the ways to open one or to add to her images."""

import re
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from uuid import uuid4
from weakref import WeakKeyDictionary

import streamlit as st
from streamlit.runtime.uploaded_file_manager import UploadedFile

from breastfusion.analysis.exam import MAX_PIXELS, Exam
from breastfusion.analysis.hanging import Hanging
from breastfusion.analysis.patient import keep_letters
from breastfusion.analysis.patient_files import PatientFile, files_at
from breastfusion.analysis.views import ExamImage
from breastfusion.datasets.phantoms import SAMPLES, draw_mammogram
from breastfusion.datasets.sorting import why_left_out
from breastfusion.errors import BreastFusionError, InputError, StoreError
from breastfusion.imaging.writing import png_bytes
from breastfusion.reporting.header import person_in
from breastfusion.worklist.patients import StoredPatient, record_of, store_patient
from breastfusion.worklist.reports import keep_versions
from breastfusion.worklist.store import store_folder
from pages.components import unsaved
from pages.components.access import check_place, is_demo, typed_path
from pages.components.archive import show_archive
from pages.components.markup import heading, notice, small
from pages.components.uploads import uploader
from pages.components.versions import own_versions
from pages.components.worklist.shared import my_listing, problem_kept, shared_store, shared_worker

PAGE = "pages/patient.py"
# The address names a stored patient, so that she is still open after a restart.
ADDRESS = "patient"
_UNSAVED, _STORED, _BLIND = "exam", "stored-patient", "patient-blind"
# Changes with the patient, so that a file which is still on its way reaches no other.
_TURN = "patient-turn"
_DEMO_PIXELS = 120_000_000
_people: WeakKeyDictionary[ExamImage, str] = WeakKeyDictionary()


@dataclass(frozen=True)
class OpenPatient:
    exam: Exam
    stored: StoredPatient | None = None

    @property
    def hidden(self) -> bool:
        return self.stored is not None and self.stored.listed.hidden

    @property
    def concealed(self) -> bool:
        return self.stored is not None and self.stored.listed.concealed

    @property
    def name(self) -> str:
        if self.stored:
            return self.stored.listed.name
        people = filter(None, map(_person, self.exam.images))
        return self.exam.notes.name or next(people, "New patient")

    @property
    def is_stored_already(self) -> bool:
        """Whether her headers name a patient of the worklist, who is not the one that is open."""
        if self.stored or is_demo() or not store_folder().exists():
            return False
        with suppress(StoreError):
            return record_of(shared_store(), self.exam) is not None
        return False

    def remove(self, *images: str) -> None:
        (self.stored or self.exam).remove(*images)


def current_patient() -> OpenPatient | None:
    """The stored one that the address names, or else the one that is open."""
    state, asked = st.session_state, st.query_params.get(ADDRESS, "")
    stored = state.get(_STORED)
    if re.fullmatch("[0-9a-f]{32}", asked) and asked != (stored and stored.record):
        close_patient()
        state[_TURN] = asked
        stored = state[_STORED] = StoredPatient(my_listing(), asked)
    if exam := None if stored else unsaved.current(_UNSAVED):
        unsaved.hold(_UNSAVED, exam)
        settled = exam.images and not exam.reading and not exam.hanging().in_question
        if exam.analysed or not settled:
            return OpenPatient(exam)
        store(exam, blind=True)
        stored = state[_STORED]
    if stored is None:
        return None
    if asked != stored.record:
        st.query_params[ADDRESS] = stored.record
    if stored.take_in():
        shared_worker().wake()
    stored.refresh(my_listing())
    with problem_kept():
        if stored.refusal:
            raise stored.refusal
    return OpenPatient(stored.exam, stored)


def is_up_to_date(opened: OpenPatient, hanging: Hanging) -> bool:
    """Whether another run would find nothing to store, and no stored result to take up."""
    if hanging.in_question or opened.exam.analysed:
        return True
    return opened.stored.has_seen(hanging) if opened.stored else not hanging.views


def store(exam: Exam, *, blind: bool = False) -> None:
    exam.wait()
    stored = StoredPatient(my_listing(), store_patient(shared_store(), exam, blind=blind))
    keep_versions(stored.store, own_versions().copy().values())
    stored.exam.left_out, stored.exam.passed_over = exam.left_out, exam.passed_over
    unsaved.leave(_UNSAVED, forget=True)
    st.session_state[_STORED] = stored
    shared_worker().wake()


def open_exam(exam: Exam) -> Exam:
    if exam is not st.session_state.get(_UNSAVED):
        close_patient()
    st.session_state[_UNSAVED] = exam
    return exam


def close_patient() -> None:
    stored, exam = st.session_state.pop(_STORED, None), st.session_state.get(_UNSAVED)
    if stored or exam:
        st.session_state[_TURN] = uuid4().hex
    if stored:
        stored.exam.close()
    elif exam and not exam.edited:
        exam.close()
    unsaved.leave(_UNSAVED)
    st.query_params.pop(ADDRESS, None)


def welcome() -> None:
    with st.container(key="welcome"):
        st.header("Review a patient", anchor=False)
        st.caption(
            "All her mammograms, ultrasound images and H&E images, of any date. Side and view are "
            "read from DICOM headers or file names such as R-CC.png, and can be corrected."
        )
        if not is_demo():
            st.checkbox(
                "Read blind",
                key=_BLIND,
                help="Tick this before you choose the files. They are stored in the worklist, and "
                "each reader sees the model's answers only after recording her own call.",
                persist_state="session",
            )
        openers()
        unsaved.offer_others(_UNSAVED, open_exam)
        st.button("Try a synthetic patient", on_click=_open_sample)


def openers() -> None:
    owner = st.session_state.get(_TURN, "")
    columns = st.columns(2 if is_demo() else 3)
    with columns[0]:
        uploader("Images or a ZIP", _receive, key="views", several=True, owner=owner)
    with columns[1]:
        uploader(
            "A folder or a hospital CD", _receive, key="folder", several="directory", owner=owner
        )
    if not is_demo():
        with columns[2]:
            st.text_input(
                "Or its path on this computer", key="patient-place", on_change=_open_typed
            )
    show_archive(
        lambda name, content: _receiver().add([(name, content)]),
        lambda kinds: _receiver().passed_over.update(kinds),
    )


def ask_about_patients(patient: OpenPatient, hanging: Hanging) -> None:
    """No answer passes her notes on to another patient."""
    exam, stored = patient.exam, patient.stored
    hers = set(stored.entries) if stored else exam.settled if exam.edited else set()
    new = [view.id for view in hanging.views if view.id not in hers]
    st.subheader("Are these files from one patient?", anchor=False)
    words = (
        f"The files' {hanging.differing} indicate different patients, so they are not shown "
        "together."
    )
    st.html(notice(words, strong=True))
    answer = partial(st.button, disabled=exam.reading)
    for views in hanging.patients.values():
        with st.container(border=True, horizontal=True, vertical_alignment="center"):
            name = "" if patient.concealed else _person(views[0].image) or "No name in the files"
            files = ", ".join(
                view.name + " (new)" * bool(hers and view.id in new) for view in views
            )
            st.html(heading(name) * bool(name) + small(files))
            if not hers:
                others = tuple(view.id for view in hanging.views if view not in views)
                answer("Keep only these", f"keep-{views[0].id}", on_click=exam.remove, args=others)
    if hers and new:
        answer("Leave the new files out", type="primary", on_click=exam.remove, args=tuple(new))
    elif stored:
        part = problem_kept()(stored.part)
        answer("They are different patients: part them", on_click=part, args=(hanging,))
    declare = problem_kept()(exam.declare_one_patient)
    answer("They are one patient: show them together", on_click=declare, args=(hanging,))


def _person(image: ExamImage) -> str:
    if image not in _people:
        _people[image] = ""
        with suppress(InputError):
            _people[image] = person_in(image.source) if image.scan.tags.patient_key else ""
    return _people[image]


def show_left_out(patient: OpenPatient) -> None:
    files = [("a file" if patient.concealed else name, why) for name, why in patient.exam.left_out]
    for sentence in why_left_out(files):
        st.html(notice(sentence, strong=True))
    if files:
        st.button("Dismiss", type="tertiary", on_click=patient.exam.left_out.clear)


def _receiver() -> Exam:
    stored = st.session_state.get(_STORED)
    exam = stored.exam if stored else unsaved.current(_UNSAVED)
    # A real image must not be forced, nor hang beside a drawn one.
    if exam is None or exam.synthetic:
        blind = st.session_state.get(_BLIND, False) and not is_demo() and exam is None
        pixels = _DEMO_PIXELS if is_demo() else MAX_PIXELS
        return open_exam(Exam(analysed=not blind, max_pixels=pixels))
    if (stored or exam.edited) and not (exam.pending() or (stored and stored.listed.concealed)):
        with suppress(BreastFusionError):
            exam.change(keep_letters(exam.patient()))
    return exam


def _receive(files: list[UploadedFile]) -> None:
    _receiver().add(PatientFile(f.name, f.getvalue(), inner="/" in f.name) for f in files)


@problem_kept()
def _open_typed() -> None:
    if not (typed := typed_path(st.session_state["patient-place"])):
        return
    try:
        check_place(place := Path(typed).expanduser())
        if not place.exists():
            raise InputError("There is no such file or folder. Check its name.")
    except (OSError, RuntimeError, ValueError) as error:
        raise InputError("The folder cannot be read. Check its name and permissions.") from error
    files = files_at([place])
    _receiver().add(files)
    st.session_state["patient-place"] = ""


def _open_sample() -> None:
    _, irregular, spiculated, carcinoma = (sample.draw()[0] for sample in SAMPLES)
    views = {
        "Synthetic R-MLO": draw_mammogram(None)[0][:, ::-1],
        "Synthetic L-MLO": spiculated,
        "Synthetic ultrasound left": irregular,
        "Synthetic H&E left": carcinoma,
    }
    open_exam(Exam(synthetic=True)).add((name, png_bytes(each)) for name, each in views.items())
