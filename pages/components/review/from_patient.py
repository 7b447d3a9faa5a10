"""The sidebar of an image that was opened from a patient who is not stored."""

from functools import partial

import streamlit as st

from breastfusion.analysis.exam import Exam
from breastfusion.analysis.review import Review
from breastfusion.analysis.views import ExamImage
from breastfusion.imaging.reading import read_scan
from breastfusion.imaging.scan import Scan
from breastfusion.imaging.source import stream_of
from pages.components.patient import opening
from pages.components.review import settings
from pages.components.review.case import OpenCase, copy_of, open_case, scale_choices


def patient_controls(case: OpenCase, exam: Exam, image: ExamImage) -> tuple[Review, Scan]:
    assert image.review is not None
    if st.button("Back to the patient", type="primary", width="stretch"):
        opening.open_exam(exam).chosen = image.id
        st.switch_page(opening.PAGE)
    scan = settings.scaled(case, image.scan)
    image.rescale(() if scan is image.scan else scan.spacings)
    settings.earlier_image(case)
    st.button(
        "Open a copy",
        type="tertiary",
        help="Analyse a copy with any model. The patient's image is not changed.",
        on_click=_open_copy,
        args=(case, image),
    )
    return image.review, scan


def _open_copy(case: OpenCase, image: ExamImage) -> None:
    open_case(
        OpenCase(
            case.label,
            (lambda frame: image.scan) if image.scan.slide else partial(read_scan, case.source),
            case.source,
            choices=scale_choices(image.spacings),
            caution=case.caution,
            masks=tuple(stream_of(mask).read() for mask in image.file.masks),
            copied_edits=copy_of(image.review if image.review and image.review.state else None),
        )
    )
