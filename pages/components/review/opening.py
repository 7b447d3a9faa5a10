"""The ways to open a case: an upload, a phantom, or a case of a data folder."""

import os
from pathlib import Path

import streamlit as st

from breastfusion.analysis.illustrations import in_colour
from breastfusion.datasets.case import Case
from breastfusion.datasets.phantoms import PHANTOMS, Phantom
from breastfusion.errors import InputError
from breastfusion.imaging.reading import read_scan
from breastfusion.locations import DATA_VARIABLE
from pages.components.markup import figure, notice
from pages.components.review.case import open_listed, open_phantom, open_upload, phantom_file
from pages.components.uploads import uploader


def welcome() -> None:
    with st.container(key="welcome"):
        st.header("Review a breast image", anchor=False)
        st.caption(
            "A mammogram, an ultrasound image or an H&E field, as DICOM, PNG, JPEG, TIFF, BMP or "
            "PGM. Masks can be added once it is open."
        )
        _image_uploader()
        st.markdown("Or try a synthetic sample")
        columns = st.columns(len(PHANTOMS))
        with st.expander("Cases of a data folder", expanded=DATA_VARIABLE in os.environ):
            _folder_cases()
        for column, phantom in zip(columns, PHANTOMS, strict=True):
            with column:
                st.html(f'<div class="bf-sample">{_thumbnail(phantom.name, phantom)}</div>')
                st.button(phantom.name, width="stretch", on_click=open_phantom, args=(phantom,))


def openers() -> None:
    """The same, for the sidebar."""
    _image_uploader()
    with st.expander("Synthetic samples"):
        for phantom in PHANTOMS:
            st.button(phantom.name, width="stretch", on_click=open_phantom, args=(phantom,))
    with st.expander("Data folder"):
        _folder_cases()


def _image_uploader() -> None:
    uploader(
        "Open an image", lambda files: open_upload(files[0].name, files[0].getvalue()), key="image"
    )


@st.cache_resource(show_spinner=False)
def _thumbnail(name: str, _phantom: Phantom) -> str:
    picture = in_colour(read_scan(phantom_file(name, _phantom)).pixels, 320)
    return figure(picture, f"Synthetic {_phantom.modality}")


def _folder_cases() -> None:
    typed = st.text_input(
        "Folder or manifest",
        os.environ.get(DATA_VARIABLE, ""),
        key="folder",
        placeholder="A path on this computer",
        persist_state="session",
    )
    # A path copied from a file manager comes in quotes.
    place = typed.strip().strip("\"'")
    if not place:
        return
    try:
        cases = _cases_at(place)
    except InputError as error:
        st.html(notice(str(error), strong=True))
        return
    sources = list(dict.fromkeys(case.source for case in cases))
    source = st.selectbox("Data set", sources, key=f"source-{place}", persist_state="session")
    named = {case.name: case for case in cases if case.source == source}

    def open_chosen() -> None:
        if name := st.session_state["listed"]:
            open_listed(named[name])
        # Left empty, or it would still name this case after an upload.
        st.session_state["listed"] = None

    st.selectbox(
        "Case",
        named,
        index=None,
        key="listed",
        placeholder=f"{len(named):,} to choose from",
        on_change=open_chosen,
    )


def _cases_at(place: str) -> list[Case]:
    # Imported here so that the first page does not wait for pandas.
    from breastfusion.datasets.discovery import find_cases

    if st.session_state.get("listing", (None,))[0] != place:
        try:
            cases = find_cases(Path(place).expanduser())
        except (OSError, RuntimeError) as error:
            raise InputError("The folder cannot be read. Check its name and rights.") from error
        if not cases:
            raise InputError("There are no images in this folder. Choose another.")
        st.session_state["listing"] = (place, cases)
    return st.session_state["listing"][1]
