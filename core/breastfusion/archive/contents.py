"""Which of a study's objects are worth downloading, by what the archive says of them."""

from contextlib import suppress
from typing import NamedTuple

from pydicom import Dataset, FileMetaDataset

from breastfusion.archive.studies import Match, value
from breastfusion.errors import InputError
from breastfusion.imaging.dicom.header import number, text
from breastfusion.imaging.dicom.kinds import other_object, other_scanner
from breastfusion.imaging.dicom.reading import check_is_readable_image
from breastfusion.imaging.dicom.tags import read_tags

# Azure gives little but the UID unless it is asked.
SERIES_FIELDS = ("Modality", "SeriesNumber", "SeriesDescription", "NumberOfSeriesRelatedInstances")
INSTANCE_FIELDS = (
    *("SOPClassUID", "InstanceNumber", "Rows", "Columns", "NumberOfFrames"),
    *("ImageType", "PresentationIntentType"),
)


class Skipped(NamedTuple):
    # What such objects are called.
    kind: str
    reason: str
    # Whether a reader could still look at them, and force a result.
    can_be_shown: bool = False


RAW = Skipped('raw "for processing" images', "The model reads processed mammograms only.", True)
TOMOSYNTHESIS = Skipped("tomosynthesis images", "The model reads 2D views only.", True)
_OWN = Skipped("BreastFusion's results", "They were made from these images.")
_TOO_LARGE = Skipped("whole slides or other very large images", "They cannot be read whole.")


def is_own(series: Match) -> bool:
    description = value(series, "SeriesDescription")
    return description.startswith("RESEARCH ONLY") and "BreastFusion" in description


def why_skipped(series: Match, instance: Match) -> Skipped | None:
    """An object of which too little is known is downloaded."""
    header = _header(series, instance)
    if is_own(series):
        return _OWN
    if kind := other_object(header):
        return Skipped(kind, "They are not images.")
    if kind := other_scanner(text(header, "Modality")):
        return Skipped(kind, "No model here supports them.")
    if number(header, "Rows") and number(header, "Columns"):
        try:
            check_is_readable_image(header)
        except InputError:
            return _TOO_LARGE
    tags = read_tags(header, 0, int(number(header, "NumberOfFrames", 1)))
    return TOMOSYNTHESIS if tags.tomosynthesis else RAW if tags.for_processing else None


def needs_header(series: Match, instance: Match) -> bool:
    """Only its type tells a slice from a 2D view, and not every archive's search gives that."""
    is_mammogram = value(series, "Modality") == "MG"
    return not value(instance, "SOPClassUID") or (is_mammogram and not value(instance, "ImageType"))


def _header(series: Match, instance: Match) -> Dataset:
    header = Dataset()
    header.file_meta = FileMetaDataset()
    for keyword in ("Modality", *INSTANCE_FIELDS):
        if stated := value(instance, keyword) or value(series, keyword):
            with suppress(ValueError, TypeError):
                is_size = keyword in ("Rows", "Columns")
                setattr(header, keyword, int(stated) if is_size else stated.replace(", ", "\\"))
    return header
