"""Exporting a result: as a PDF, as DICOM files, as outlines, or to the archive.

Each is built on its click.
"""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Literal

import streamlit as st

from breastfusion.imaging.source import Source
from breastfusion.once import Memo
from breastfusion.records.calls import ReaderCall
from breastfusion.records.cautions import BURNED_IN
from breastfusion.records.result import Result, Status
from breastfusion.reporting.burned_in import has_burned_in_text
from breastfusion.reporting.dicom.revisions import image_version
from breastfusion.reporting.exports import dicom_zip, file_name, file_stem
from breastfusion.reporting.header import header_of, is_filed
from breastfusion.reporting.outlines import outline_writers
from breastfusion.reporting.pdf.report import report_pdf
from breastfusion.reporting.versions import History
from pages.components.archive import configured_archive
from pages.components.markup import errors_shown, notice, small
from pages.components.versions import send


@st.fragment
def offer_exports(
    result: Result,
    *,
    source: Source | None,
    calls: Callable[[], Sequence[ReaderCall]],
    history: History,
    key: str,
) -> None:
    """`source` is the image's file, if there is one. Only DICOM results can go to the archive."""
    if result.scan is None:
        return
    stem, analysed = file_stem(result), result.status is not Status.REFUSED
    filed = is_filed(header_of(source))
    # So that a choice made for one patient never carries over to the next.
    key = f"exports-{key}-{stem}"
    searched = st.session_state.setdefault("burned-in", Memo(size=32))
    seen = (result.scan.digest, result.modality, filed)
    if searched.get(seen, lambda: has_burned_in_text(result, source)):
        st.html(notice(BURNED_IN))
    identify = st.checkbox(
        "Name the patient in the report",
        key=f"{key}-identify",
        help="Prints the name, ID, birth date and file name, and the image with all its text.",
    )

    def export(make: Callable[..., bytes]) -> bytes:
        now = calls()
        with history.issuing(image_version(result, source=source, calls=now)) as version:
            return make(result, source=source, calls=now, version=version)

    with st.container(horizontal=True):
        st.download_button(
            "PDF report",
            lambda: export(partial(report_pdf, identify=identify)),
            f"{stem}.report.pdf",
            "application/pdf",
            key=f"{key}-report",
            on_click="ignore",
            icon=":material/description:",
        )
        if not analysed:
            return
        st.download_button(
            "DICOM results",
            lambda: export(dicom_zip),
            f"{stem}.dicom.zip",
            "application/zip",
            key=f"{key}-dicom",
            on_click="ignore",
            icon=":material/download:",
        )
        if result.findings:
            offer_outlines(result, key=key)
        archive = configured_archive() if filed else None
        sending = archive and st.button(
            "Send to the archive", key=f"{key}-send", icon=":material/cloud_upload:"
        )
    held = "the patient's name and ID, which an archive needs, and " if filed else ""
    st.html(small(f"DICOM results hold {held}the image with any burned-in text."))
    if archive and sending:
        # Imported here because highdicom takes a second to load.
        from breastfusion.reporting.dicom.objects import dicom_objects

        with errors_shown():
            now = calls()
            objects = partial(dicom_objects, result, source=source, calls=now)
            first = image_version(result, source=source, calls=now)
            send(archive, history, first, objects, "results")


def offer_outlines(
    result: Result, *, key: str, look: Literal["secondary", "tertiary"] = "secondary"
) -> None:
    for kind, (program, write) in outline_writers(result).items():
        st.download_button(
            f"Outlines for {program}",
            partial(write, result),
            file_name(file_stem(result), kind),
            "application/octet-stream",
            key=f"{key}-{kind}",
            on_click="ignore",
            icon=":material/download:",
            type=look,
        )
