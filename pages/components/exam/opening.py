"""The exam that is open, and the ways to open one."""

import streamlit as st
from streamlit.runtime.uploaded_file_manager import UploadedFile

from breastfusion.analysis.exam import Exam
from breastfusion.datasets.phantoms import PHANTOMS
from breastfusion.imaging.scan import Modality
from breastfusion.imaging.writing import png_bytes
from pages.components import unsaved
from pages.components.uploads import uploader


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
