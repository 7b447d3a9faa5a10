"""The nearest confirmed cases from the reader's data folder, beside hers."""

from concurrent.futures import wait
from functools import partial
from html import escape
from typing import TYPE_CHECKING

import streamlit as st

from breastfusion.analysis import illustrations as draw
from breastfusion.analysis.review import Review
from breastfusion.datasets.case import Case
from breastfusion.errors import InputError
from breastfusion.imaging.scan import Modality
from breastfusion.records.result import Finding, Result
from pages.components.markup import errors_shown, figure, gallery, small
from pages.components.progress import awaited
from pages.components.review.case import current_case
from pages.components.review.opening import listed_cases
from pages.components.worklist.shared import concealed_images

if TYPE_CHECKING:
    from breastfusion.analysis.similar import SimilarCases

_SIDE = 224
_NOTE = (
    "The closest matches by the default model's deep features, one per patient. Benign and "
    "malignant cases are always both shown, so this is not a second opinion. Cases that you are "
    "reading blind are left out, as is this patient if a folder, DICOM header or duplicate image "
    "identifies her."
)


@st.fragment
@errors_shown()
def show_similar(review: Review, result: Result, finding: Finding) -> None:
    scan, modality, opened = result.scan, result.modality, current_case()
    assert scan is not None and modality is not None
    cases = _cases(modality)
    if not any(case.label in ("benign", "malignant") for case in cases):
        return
    st.subheader("Similar cases", anchor=False)
    label = f"Search the {len(cases):,} images of your folder. The first search takes minutes"
    if not st.toggle(label, key="similar", persist_state="session"):
        return
    library, slot = _library(hash(cases), cases, modality), st.empty()
    while not wait([library.work], timeout=0.5).done:
        slot.progress(
            library.done / library.total, f"Measuring: {library.done:,} of {library.total:,}"
        )
    slot.empty()
    listed, withheld = opened.listed if opened else None, concealed_images()
    search = partial(library.nearest, scan, finding.region, listed=listed, withheld=withheld)
    found = awaited(review.detail((library, finding, withheld), search), "Searching")
    figures = [figure(draw.in_colour(finding.model_input.picture, _SIDE), "This finding")]
    for name, neighbours in found.items():
        for each in neighbours:
            caption = (
                f"<span>{escape(each.case.name)}</span><span>likeness {each.likeness:.2f}</span>"
            )
            picture = draw.in_colour(each.model_input.picture, _SIDE)
            figures.append(figure(picture, name.capitalize(), caption))
    st.html(gallery(figures) + small(_NOTE))


def _cases(modality: Modality) -> tuple[Case, ...]:
    """With those whose modality the folder does not name, which the search recognises."""
    try:
        return tuple(case for case in listed_cases() if case.modality in (None, modality))
    # The sidebar has said what is wrong with the folder.
    except InputError:
        return ()


@st.cache_resource(show_spinner=False, max_entries=3, on_release=lambda library: library.close())
def _library(key: int, _cases: tuple[Case, ...], modality: Modality) -> "SimilarCases":
    # Imported here because it loads scikit-learn.
    from breastfusion.analysis.similar import SimilarCases

    return SimilarCases(_cases, modality)
