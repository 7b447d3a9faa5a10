"""A source file's DICOM header, read only for an export. A Scan holds no identifier."""

from pydicom import Dataset

from breastfusion.imaging.dicom.header import items, read_header
from breastfusion.imaging.formats import DICOM
from breastfusion.imaging.source import Source, opened

UIDS = ("SOPClassUID", "SOPInstanceUID", "SeriesInstanceUID", "StudyInstanceUID")


def header_of(source: Source | None) -> Dataset | None:
    """None for a picture file."""
    if source is None:
        return None
    with opened(source) as stream:
        return read_header(stream)[0] if DICOM.recognises(stream) else None


def is_filed(header: Dataset | None) -> bool:
    """Whether it says which study, series and image it is."""
    return header is not None and all(stated(header, keyword) for keyword in UIDS)


def stated(header: Dataset, keyword: str) -> str:
    """A value as the file has it, valid or not."""
    return "\\".join(map(str, items(header, keyword)))


def person(name: str) -> str:
    """A DICOM name, for reading."""
    spellings = (" ".join(each.replace("^", " ").split()) for each in name.split("="))
    return " / ".join(filter(None, spellings))


def person_in(source: Source) -> str:
    """The name and ID in its header, if it has one."""
    header = header_of(source) or Dataset()
    return f"{person(stated(header, 'PatientName'))} {stated(header, 'PatientID')}".strip()
