"""The exam that is open: the ways to open one, and its files with their places and patients."""

from html import escape

import streamlit as st
from streamlit.runtime.uploaded_file_manager import UploadedFile

from breastfusion.analysis.exam import Exam, ExamView, Hanging
from breastfusion.analysis.view_position import STANDARD_VIEWS
from breastfusion.datasets.phantoms import PHANTOMS
from breastfusion.imaging.scan import Modality
from breastfusion.imaging.writing import png_bytes
from pages.components import unsaved
from pages.components.markup import notice, small
from pages.components.uploads import uploader

_CHOICES = {str(place): place for place in STANDARD_VIEWS} | {"Not placed": None}


def current_exam() -> Exam | None:
    if exam := unsaved.current("exam"):
        unsaved.hold("exam", exam)
    return exam


def welcome() -> None:
    with st.container(key="welcome"):
        st.header("Review a mammographic exam", anchor=False)
        st.caption(
            "Up to four views of one patient: right and left, CC and MLO. They are placed by "
            "their DICOM headers or by names such as R-CC.png, and you can correct that."
        )
        with st.container(key="image"):
            uploader("Open the views", _receive, key="views", several=True)
        unsaved.offer_others("exam", _open)
        st.button("Try a synthetic pair", on_click=_open_sample)


def openers() -> None:
    """The same, for the sidebar."""
    st.button("New exam", width="stretch", on_click=_close)
    uploader("Add views of this patient", _receive, key="views", several=True)


def _receive(files: list[UploadedFile]) -> None:
    exam = unsaved.current("exam")
    # A real image must not be forced, nor hang beside a drawn one.
    if exam is None or exam.synthetic:
        exam = _open(Exam())
    exam.add((file.name, file.getvalue()) for file in files)


def _open_sample() -> None:
    left = next(each for each in PHANTOMS if each.modality is Modality.MAMMOGRAM).draw()[0]
    views = {"Synthetic R-MLO": left[:, ::-1], "Synthetic L-MLO": left}
    _open(Exam(synthetic=True)).add((name, png_bytes(each)) for name, each in views.items())


def _open(exam: Exam) -> Exam:
    _close()
    st.session_state["exam"] = exam
    return exam


def _close() -> None:
    exam = unsaved.current("exam")
    if exam and not exam.edited:
        exam.close()
    unsaved.leave("exam")


def show_file(exam: Exam, view: ExamView) -> None:
    basis = f" · {view.placing.basis}" if view.place else ""
    st.html(f'<p class="bf-small bf-file"><b>{escape(view.name)}</b>{basis}</p>')
    flip, state = view.flip, st.session_state
    # Each key holds the present value, so that a widget follows a change made elsewhere.
    place, mirror = f"place-{view.id}-{view.place}", f"mirror-{view.id}-{view.place}-{flip.across}"
    turn = f"turn-{view.id}"
    with st.container(horizontal=True, gap="xsmall", wrap=False):
        st.selectbox(
            f"Place of `{view.name.replace('`', '')}`",
            _CHOICES,
            list(_CHOICES.values()).index(view.place),
            key=place,
            on_change=lambda: view.put(_CHOICES[state[place]]),
            label_visibility="collapsed",
        )
        with st.popover("More", key=f"more-{view.id}"):
            st.toggle(
                "Mirrored",
                flip.across,
                key=mirror,
                on_change=lambda: view.mirror(state[mirror]),
                disabled=view.place is None,
            )
            st.toggle(
                "Upside down",
                flip.down,
                key=turn,
                on_change=lambda: setattr(view, "upside_down", state[turn]),
            )
            st.button("Remove the file", key=f"drop-{view.id}", on_click=exam.remove, args=(view,))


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


def show_left_out(exam: Exam) -> None:
    reasons: dict[str, list[str]] = {}
    for name, reason in exam.left_out:
        reasons.setdefault(reason, []).append(name)
    for reason, names in reasons.items():
        st.html(notice(f"Left out: {', '.join(names)}. {reason}", strong=True))
    if reasons:
        st.button("Dismiss", type="tertiary", on_click=exam.left_out.clear)
