"""The ways to open a case: an upload, a sample, a case of a data folder, or the archive."""

import os
from collections.abc import Callable, Mapping
from contextlib import suppress
from functools import partial
from itertools import chain, zip_longest
from pathlib import Path
from typing import TYPE_CHECKING

import streamlit as st

from breastfusion.analysis.illustrations import in_colour
from breastfusion.datasets.case import Case
from breastfusion.datasets.download import breast_folder
from breastfusion.datasets.loading import load_scan
from breastfusion.datasets.phantoms import SAMPLES, Phantom
from breastfusion.datasets.public.breast_usg import ATTRIBUTION, SOURCE
from breastfusion.errors import InputError
from breastfusion.imaging.formats import FORMAT_NAMES
from breastfusion.imaging.reading import read_scan
from breastfusion.imaging.scan import Scan
from breastfusion.imaging.writing import jpeg_bytes
from breastfusion.locations import DATA_VARIABLE, cache_root, code_digest, write_whole
from breastfusion.once import Memo
from pages.components import unsaved
from pages.components.access import check_place, is_demo, typed_path
from pages.components.archive import configured_archive, show_archive
from pages.components.markup import errors_shown, figure, notice, small
from pages.components.review.case import (
    close_case,
    open_case,
    open_listed,
    open_phantom,
    open_upload,
    phantom_file,
)
from pages.components.uploads import uploader
from pages.components.worklist.shared import concealed_images

if TYPE_CHECKING:
    from breastfusion.reporting.tour import Tour

# The images that were fetched from the archive, to open one at a time.
_STUDY = "study"
_ACROSS = 4


def welcome() -> None:
    with st.container(key="welcome"):
        st.header("Review a breast image", anchor=False)
        st.caption(
            f"A mammogram, an ultrasound image or an H&E field or slide, as {FORMAT_NAMES}. You "
            "can add your own outlines after opening it."
        )
        readiness = st.container()
        _image_uploader()
        unsaved.offer_others("case", open_case)
        sample_gallery(open_phantom, open_listed)
    with readiness:
        # Imported last, so that the rest of the page does not wait for the hub's client.
        from pages.components.readiness import show_readiness

        show_readiness(has_real_cases=any(case.source == SOURCE for case in _real_cases()))


def openers() -> None:
    """The same, for the sidebar."""
    _image_uploader()
    with st.container():
        unsaved.offer_others("case", open_case)
    sample_lists(open_phantom, open_listed)


def sample_gallery(on_phantom: Callable[[Phantom], None], on_case: Callable[[Case], None]) -> None:
    """Real cases come first, where there are any."""
    # A place for each, so that the folder's field stays open when its cases appear above it.
    real, folder = st.container(), st.container()
    if not is_demo():
        opened = DATA_VARIABLE in os.environ
        with folder, st.expander("Data folder", expanded=opened):
            _folder_cases(on_case)
    with real, errors_shown():
        _real_gallery(on_case)
        _downloaded_cases(on_case)
    st.markdown("Or try a synthetic sample")
    for column, phantom in zip(st.columns(len(SAMPLES)), SAMPLES, strict=True):
        with column:
            st.html(_phantom_thumbnail(phantom.name, phantom))
            st.button(phantom.name, width="stretch", on_click=on_phantom, args=(phantom,))


def sample_lists(on_phantom: Callable[[Phantom], None], on_case: Callable[[Case], None]) -> None:
    """The same, for the sidebar."""
    if breast_folder().exists():
        with st.expander("Real samples"):
            _downloaded_cases(on_case)
    elif not is_demo():
        from pages.components.readiness import offer_real_cases

        with st.expander("Real samples"):
            offer_real_cases()
    if not is_demo():
        with st.expander("Data folder"):
            _folder_cases(on_case)
    with st.expander("Synthetic samples"):
        for phantom in SAMPLES:
            st.button(phantom.name, width="stretch", on_click=on_phantom, args=(phantom,))


def offered_tours() -> list["Tour"]:
    """Through the downloaded cases and the data folder's public sets."""
    if not (cases := _real_cases()):
        return []
    # Imported here so that a first page with no real cases does not wait for pandas.
    from breastfusion.reporting.tour import find_tours

    withheld = frozenset() if is_demo() else concealed_images()
    found = st.session_state.setdefault("tours", Memo(size=1))
    return found.get((tuple(_places()), withheld), lambda: find_tours(cases, withheld=withheld))


def listed_cases() -> list[Case]:
    """For another page: the real samples and the data folder's cases. Raises `InputError`."""
    return [] if is_demo() else [case for place in _places() for case in _cases_at(place)[0]]


def _places() -> list[str]:
    """A demo offers the downloaded cases, which are public, and no other folder."""
    typed = "" if is_demo() else st.session_state.get("folder", os.environ.get(DATA_VARIABLE, ""))
    return list(filter(None, [str(breast_folder()) * breast_folder().exists(), typed_path(typed)]))


def _real_cases() -> list[Case]:
    """Without a folder that cannot be read, whose own field says so."""
    cases = []
    for place in _places():
        with suppress(InputError):
            cases += _cases_at(place)[0]
    return cases


def _image_uploader() -> None:
    uploader(
        "Open an image", lambda files: open_upload(files[0].name, files[0].getvalue()), key="image"
    )


@st.cache_resource(show_spinner=False)
def _phantom_thumbnail(name: str, _phantom: Phantom) -> str:
    """Kept on disk, since drawing the samples holds up the first page and the models' loading."""
    path = cache_root() / "thumbnails" / f"{code_digest('datasets')}-{name}.jpg"
    try:
        jpeg = path.read_bytes()
    except OSError:
        jpeg = _reduced(read_scan(phantom_file(name, _phantom)))
        with suppress(OSError):
            path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
            write_whole({path: jpeg})
    return _thumbnail(jpeg, f"Synthetic {_phantom.modality}")


@st.cache_resource(show_spinner=False, max_entries=16)
def _case_thumbnail(image: Path, _case: Case) -> str:
    return _thumbnail(_reduced(load_scan(_case)), f"Real {_case.modality}")


def _reduced(scan: Scan) -> bytes:
    return jpeg_bytes(in_colour(scan.pixels, 320))


def _thumbnail(jpeg: bytes, title: str) -> str:
    return f'<div class="bf-sample">{figure(jpeg, title)}</div>'


def _real_gallery(on_case: Callable[[Case], None]) -> None:
    if not (tours := offered_tours()):
        return
    with st.container(horizontal=True, vertical_alignment="center"):
        st.markdown("Or try a real case", width="stretch")
        if st.button("Take the guided tour", type="primary", icon=":material/play_arrow:"):
            st.switch_page("pages/tour.py")
    # The first tour of each modality, and from those in turn.
    leading = [t for t in tours if t is next(o for o in tours if o.modality is t.modality)]
    in_turn = chain(*zip_longest(*(tour.samples for tour in leading)))
    for column, case in zip(st.columns(_ACROSS), filter(None, in_turn), strict=False):
        with column, errors_shown():
            st.html(_case_thumbnail(case.image, case))
            label = f"{case.source}, {'a cancer' if case.label == 'malignant' else 'benign'}"
            key = f"real-{case.source}-{case.name}"
            st.button(label, key=key, width="stretch", on_click=on_case, args=(case,))
    st.html(small(" ".join(tour.credit for tour in leading)))


def _downloaded_cases(on_case: Callable[[Case], None]) -> None:
    if not breast_folder().exists():
        return
    with st.container(gap="xsmall"):
        try:
            cases = _cases_at(str(breast_folder()))[0]
            _case_chooser("Real ultrasound cases", cases, "sample", on_case)
        except InputError as error:
            st.html(notice(f"{error} To download anew, remove {breast_folder()}."))
        st.html(small(ATTRIBUTION))


@errors_shown()
def _folder_cases(on_case: Callable[[Case], None]) -> None:
    typed = st.text_input(
        "Folder or manifest",
        os.environ.get(DATA_VARIABLE, ""),
        key="folder",
        placeholder="A path on this computer",
        persist_state="session",
    )
    if not (place := typed_path(typed)):
        return
    cases, notes = _cases_at(place)
    for note in notes:
        st.html(notice(note))
    sources = list(dict.fromkeys(case.source for case in cases))
    source = st.selectbox("Data set", sources, key=f"source-{place}", persist_state="session")
    _case_chooser("Case", [case for case in cases if case.source == source], "listed", on_case)


def _case_chooser(label: str, cases: list[Case], key: str, on_case: Callable[[Case], None]) -> None:
    _chooser(label, {case.name: partial(on_case, case) for case in cases}, key)


def _chooser(label: str, openers: Mapping[str, Callable[[], None]], key: str) -> None:
    def open_chosen() -> None:
        if (chosen := st.session_state[key]) is not None:
            openers[chosen]()
        # Left empty, or it would still name this case after an upload.
        st.session_state[key] = None

    placeholder = f"{len(openers):,} to choose from"
    st.selectbox(label, openers, None, key=key, placeholder=placeholder, on_change=open_chosen)


def _cases_at(place: str) -> tuple[list[Case], list[str]]:
    """With what is to be said about their table."""
    # Imported here so that the first page does not wait for pandas.
    from breastfusion.datasets.discovery import find_cases

    listings = st.session_state.setdefault("listings", Memo(size=2))

    def listed() -> tuple[list[Case], list[str]]:
        notes: list[str] = []
        try:
            path = Path(place).expanduser()
            if path != breast_folder():
                check_place(path)
            cases = find_cases(path, tell=notes.append)
            present = [case for case in cases if case.image.is_file()]
        except (OSError, RuntimeError) as error:
            raise InputError(
                "The folder cannot be read. Check its name and permissions."
            ) from error
        if not present:
            raise InputError("There are no images in this folder. Choose another.")
        return present, notes

    return listings.get(place, listed)


def search_archive() -> None:
    # New in each run, so that a study replaces the one before.
    fetched: list[tuple[str, bytes]] = []

    def receive(name: str, content: bytes) -> None:
        fetched.append((name, content))
        st.session_state[_STUDY] = fetched

    with st.container(key="study-search"):
        show_archive(receive)
        _study_images()


def study_in_sidebar() -> None:
    if configured_archive():
        with st.expander("Archive"):
            _study_images()
            st.button("Search the archive", width="stretch", on_click=close_case)


def _study_images() -> None:
    if images := st.session_state.get(_STUDY):
        named = {name: partial(open_upload, name, content) for name, content in images}
        _chooser("Image of the study", named, "study-image")
