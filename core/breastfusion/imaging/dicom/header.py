"""Finding the data set in a file, and values in the data set."""

import contextlib
import io
import math
import zlib
from typing import Any, BinaryIO, cast

import pydicom
from pydicom import Dataset, uid
from pydicom.dataset import FileMetaDataset
from pydicom.filereader import read_dataset, read_partial, read_preamble
from pydicom.multival import MultiValue

from breastfusion.errors import InputError
from breastfusion.imaging import limits

MAGIC = b"DICM"
# The magic word, after a preamble or not. With neither, a file starts at an early element of the
# meta or the identifying group, in either byte order.
SIGNATURE = rb"(.{128})?DICM|([\x02\x08]\0[\0-\x60]\0|\0[\x02\x08]\0[\0-\x60]).{4}"
_PIXEL_TAGS = (0x7FE00008, 0x7FE00009, 0x7FE00010)
# After this, a slide's header holds a colour profile and lists each of its tiles.
_SLIDE_SIZE = 0x00480007
# A larger value is an embedded document or a vendor's private data, and is skipped.
_LARGEST_VALUE = 32_000_000


def read_header(stream: BinaryIO) -> tuple[Dataset, BinaryIO]:
    """Everything before the pixels, and a stream that stands at their element."""
    # Some files have the magic word without the preamble, and pydicom takes both or neither.
    stream.seek(len(MAGIC) if stream.read(len(MAGIC)) == MAGIC else 0)
    header = limits.bounded(stream)
    read_preamble(header, force=True)
    meta = read_dataset(header, False, True, stop_when=lambda tag, *_: tag >> 16 != 2)
    if meta.get("TransferSyntaxUID") == uid.DeflatedExplicitVRLittleEndian:
        return _read_deflated(stream, meta)
    if meta.get("MediaStorageSOPClassUID") == uid.VLWholeSlideMicroscopyImageStorage:
        header.seek(0)
        dataset = read_partial(header, lambda tag, *_: tag > _SLIDE_SIZE, force=True)
        if is_slide_label(dataset) or number(dataset, "NumberOfFrames") > 1:
            return dataset, stream
    header.seek(0)
    try:
        dataset = pydicom.dcmread(header, _LARGEST_VALUE, stop_before_pixels=True, force=True)
    except (InputError, OSError):  # the bound was reached, which pydicom passes on as either
        raise InputError(limits.LONG_HEADER) from None
    if not dataset.file_meta.get("TransferSyntaxUID"):
        little_endian = dataset.original_encoding[1]
        dataset.file_meta.TransferSyntaxUID = (
            uid.ExplicitVRLittleEndian if little_endian else uid.ExplicitVRBigEndian
        )
    return dataset, stream


def is_slide_label(dataset: Dataset) -> bool:
    """Or the photograph of the whole glass, which shows the label too."""
    is_of_slide = text(dataset, "SOPClassUID") == uid.VLWholeSlideMicroscopyImageStorage
    return is_of_slide and not {"LABEL", "OVERVIEW"}.isdisjoint(text(dataset, "ImageType").split())


def frame_bytes(dataset: Dataset) -> float:
    """The size of one frame once decoded, by the header's word."""
    sizes = ("Rows", "Columns", "SamplesPerPixel", "BitsAllocated")
    return math.prod(number(dataset, keyword, 1) for keyword in sizes) / 8


def _read_deflated(stream: BinaryIO, meta: Dataset) -> tuple[Dataset, BinaryIO]:
    """pydicom would inflate the file whole, however large it turned out to be."""
    inflater, inflated = zlib.decompressobj(-zlib.MAX_WBITS), io.BytesIO()

    def inflate_to(size: int) -> None:
        position = inflated.tell()
        inflated.seek(0, io.SEEK_END)
        while inflated.tell() <= size and not inflater.eof:
            if not (chunk := stream.read(2**14)):
                raise EOFError
            inflated.write(inflater.decompress(chunk))
        limits.check_inflated_size(inflated.tell())
        inflated.seek(position)

    inflate_to(_LARGEST_VALUE)
    dataset = read_dataset(
        limits.bounded(inflated), False, True, stop_when=lambda tag, *_: tag in _PIXEL_TAGS
    )
    dataset.file_meta = FileMetaDataset(meta)
    limits.check_inflated_size(frame_bytes(dataset) * number(dataset, "NumberOfFrames", 1))
    inflate_to(limits.MAX_INFLATED_BYTES)
    return dataset, inflated


def items(dataset: Dataset, keyword: str) -> list[Any]:
    """An attribute's values. One that is absent or malformed has none: the image still counts."""
    value = None
    with contextlib.suppress(Exception):
        value = dataset.get(keyword)
    if value is None or value == "":
        return []
    return list(value) if isinstance(value, MultiValue | pydicom.Sequence | list) else [value]


def numbers(dataset: Dataset, keyword: str) -> list[float]:
    try:
        # Some exports write the decimal comma of their locale.
        found = [float(str(value).replace(",", ".")) for value in items(dataset, keyword)]
    except ValueError:
        return []
    return found if all(map(math.isfinite, found)) else []


def number(dataset: Dataset, keyword: str, default: float = 0) -> float:
    return next(iter(numbers(dataset, keyword)), default)


def text(dataset: Dataset, keyword: str) -> str:
    """In capitals, with several values joined by spaces."""
    return " ".join(map(str, items(dataset, keyword))).strip().upper()


def for_frame(dataset: Dataset, macro: str, frame: int) -> Dataset:
    """Where a frame's attributes stand: its own functional group, the shared one, or the top."""
    own = items(dataset, "PerFrameFunctionalGroupsSequence")[frame : frame + 1]
    for group in own + items(dataset, "SharedFunctionalGroupsSequence"):
        if found := items(group, macro):
            return cast(Dataset, found[0])
    return dataset


def shown_date(date: str) -> str:
    """A DICOM date, for reading."""
    return f"{date[:4]}-{date[4:6]}-{date[6:]}" if len(date) == 8 and date.isdigit() else date
