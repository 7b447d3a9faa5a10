"""All the DICOM objects of one result."""

import io
import logging
from collections.abc import Sequence

from pydicom import Dataset

from breastfusion.errors import InputError
from breastfusion.imaging.source import Source
from breastfusion.records.calls import ReaderCall
from breastfusion.records.result import Result, Status
from breastfusion.reporting.dicom.capture import heat_map_of, source_of
from breastfusion.reporting.dicom.measurements import structured_report
from breastfusion.reporting.dicom.segmentation import segmentation_of
from breastfusion.reporting.dicom.subject import subject_of
from breastfusion.reporting.header import header_of

# Below this level it logs the source's UID.
logging.getLogger("highdicom").setLevel(logging.WARNING)


def dicom_objects(
    result: Result, *, source: Source | None, calls: Sequence[ReaderCall] = ()
) -> dict[str, Dataset]:
    """`sr`; with findings, `seg` and `sc`; for a picture file, `source`. Each comes after those
    that it refers to."""
    if result.status in (Status.REFUSED, Status.ERROR):
        raise InputError("The image was not analysed, so there is no result to save as DICOM.")
    subject = subject_of(result, header_of(source))
    made: dict[str, Dataset] = {} if subject.is_dicom else {"source": source_of(subject)}
    segmentation = segmentation_of(subject) if result.findings else None
    if segmentation is not None:
        made["seg"] = segmentation
    if not all(finding.heat_map.empty for finding in result.findings):
        made["sc"] = heat_map_of(subject)
    made["sr"] = structured_report(subject, segmentation, calls)
    for each in made.values():
        subject.file_under_patient(each)
    return made


def encoded(dataset: Dataset) -> bytes:
    buffer = io.BytesIO()
    dataset.save_as(buffer, enforce_file_format=True)
    return buffer.getvalue()
