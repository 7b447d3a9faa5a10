"""Searching the operator's archive, and opening one of its studies."""

from collections import Counter
from collections.abc import Callable
from typing import TYPE_CHECKING
from uuid import uuid4

import streamlit as st

from breastfusion.archive.settings import archive_settings
from breastfusion.archive.studies import Query, Study
from breastfusion.errors import BreastFusionError
from pages.components.access import is_demo
from pages.components.markup import errors_shown, notice, small

if TYPE_CHECKING:
    from breastfusion.archive.client import Archive, Page
    from breastfusion.archive.contents import Skipped

Receiver = Callable[[str, bytes], None]
Teller = Callable[[Counter[str]], None]

_SEARCH, _OPENED = "archive-search", "archive-opened"
# So many failures in a row are the archive's, and not those of single images.
_FAILURES_IN_A_ROW = 2


def configured_archive() -> "Archive | None":
    """None where the operator set none up. A wrong setting is shown, and gives None too."""
    with errors_shown():
        if not is_demo() and (settings := archive_settings()):
            from breastfusion.archive.client import Archive

            return Archive(settings)
    return None


def show_archive(receive: Receiver, tell: Teller = lambda _: None) -> None:
    """`receive` gets each image of an opened study: a name that identifies nobody, and the file.
    If any came, `tell` then gets a count of what did not, for a page that moves on from here."""
    archive = configured_archive()
    if archive is None:
        return
    # With a state of its own, or a rerun may close it over what became of the study.
    with st.expander(
        "Open a study from the archive",
        icon=":material/database:",
        key="archive",
        on_change="rerun",
    ):
        with errors_shown():
            if (query := _asked()) is not None:
                _search(archive, query, 0)
            if _SEARCH in st.session_state:
                _show_studies(archive, receive, tell)
        if outcome := st.session_state.get(_OPENED):
            st.html(outcome)


def _asked() -> Query | None:
    with st.form("archive-query", border=False):
        with st.container(horizontal=True):
            name = st.text_input("Name", placeholder="Family name first", autocomplete="off")
            patient_id = st.text_input("Patient ID", autocomplete="off")
            accession = st.text_input("Accession number", autocomplete="off")
        with st.container(horizontal=True, vertical_alignment="bottom"):
            since, until = (
                st.date_input(label, None, "1980-01-01", "today", format="YYYY-MM-DD")
                for label in ("From", "To")
            )
            if not st.form_submit_button("Search", icon=":material/search:"):
                return None
    return Query(name=name, patient_id=patient_id, accession=accession, since=since, until=until)


def _search(archive: "Archive", query: Query, number: int) -> None:
    # First, so that a failed search does not leave the last one's patients on show.
    st.session_state.pop(_SEARCH, None)
    st.session_state.pop(_OPENED, None)
    with st.spinner("Searching the archive"):
        st.session_state[_SEARCH] = query, number, archive.search(query, page=number), uuid4().hex


def _show_studies(archive: "Archive", receive: Receiver, tell: Teller) -> None:
    page: Page
    query, number, page, turn = st.session_state[_SEARCH]
    if not page.studies:
        st.html(small("No study matches."))
        return
    rows = st.dataframe(
        [_row(study) for study in page.studies],
        hide_index=True,
        on_select="rerun",
        selection_mode="single-row",
        # A new key for each search, or the chosen row would carry over to another patient.
        key=f"archive-studies-{turn}",
    ).selection["rows"]
    if len(page.studies) == 1:
        rows = [0]
    with st.container(horizontal=True, vertical_alignment="center"):
        opening = st.button("Open the study", type="primary", disabled=not rows)
        refused_too = st.checkbox(
            "With raw images and tomosynthesis",
            key=f"archive-refused-{turn}",
            help="They are large, and are shown but not analysed.",
        )
        back = (number > 0 or page.more) and st.button("Previous page", disabled=number == 0)
        on = (number > 0 or page.more) and st.button("Next page", disabled=not page.more)
    if back or on:
        _search(archive, query, number + on - back)
        st.rerun()
    if opening and rows:
        st.session_state.pop(_OPENED, None)
        st.session_state[_OPENED] = _open(
            archive, page.studies[rows[0]], refused_too, receive, tell
        )
        st.rerun()


def _row(study: Study) -> dict[str, str]:
    return {
        "Patient": study.patient,
        "Patient ID": study.patient_id,
        "Born": study.born,
        "Study date": study.date,
        "Accession": study.accession,
        "Modalities": study.modalities,
        "Description": study.description,
        "Opens as": f"Study {study.reference}",
    }


def _open(
    archive: "Archive", study: Study, refused_too: bool, receive: Receiver, tell: Teller
) -> str:
    """What came of it, as HTML."""
    skipped: Counter[Skipped] = Counter()
    with st.spinner("Listing the study"):
        images = archive.images(study, refused_too=refused_too, tell=skipped.update)
    progress, opened, in_a_row, failures = st.progress(0.0), 0, 0, []
    for done, image in enumerate(images):
        progress.progress(done / len(images), f"Fetching image {done + 1} of {len(images)}")
        try:
            receive(image.name, archive.fetch(image))
            opened, in_a_row = opened + 1, 0
        except BreastFusionError as error:
            failures.append(notice(f"{image.name} was not opened. {error}", strong=True))
            if (in_a_row := in_a_row + 1) == _FAILURES_IN_A_ROW:
                break
    if opened:
        lost = Counter({"images that the archive did not deliver": len(images) - opened})
        tell(sum((Counter({why.kind: count}) for why, count in skipped.items()), +lost))
    said = f"Opened {opened} of {len(images)} images as Study {study.reference}."
    if not images:
        said = f"Study {study.reference} holds no image that a model here supports."
    left = (f"Not downloaded: {why.kind} ({n:,}). {why.reason}" for why, n in skipped.items())
    return (small if opened and not failures else notice)(said) + "".join(
        [*failures, *map(small, left)]
    )
