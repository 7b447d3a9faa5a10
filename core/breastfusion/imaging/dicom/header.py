"""Finding the data set in a file, and values in the data set."""

import contextlib
import io
import math
import struct
import zlib
from typing import Any, BinaryIO, cast

import pydicom
from pydicom import Dataset, uid
from pydicom.filereader import read_dataset, read_preamble
from pydicom.multival import MultiValue

from breastfusion.errors import InputError
from breastfusion.imaging import limits

PREAMBLE = 128
MAGIC = b"DICM"


def is_dicom(stream: BinaryIO) -> bool:
    head = stream.read(PREAMBLE + len(MAGIC))
    stream.seek(0)
    if MAGIC in (head[PREAMBLE:], head[: len(MAGIC)]):
        return True
    # With no preamble, a file starts at an early element of the meta or the identifying group.
    return len(head) >= 8 and any(
        group in (2, 8) and element <= 0x60
        for group, element in (struct.unpack_from(order, head) for order in ("<HH", ">HH"))
    )


def read_header(stream: BinaryIO) -> tuple[Dataset, BinaryIO]:
    """Everything before the pixels, and a stream that stands at their element."""
    if stream.read(len(MAGIC)) == MAGIC:
        stream = io.BytesIO(bytes(PREAMBLE) + MAGIC + stream.read())
    stream.seek(0)
    _check_inflated_size(stream)
    stream.seek(0)
    dataset = pydicom.dcmread(stream, stop_before_pixels=True, force=True)
    if not dataset.file_meta.get("TransferSyntaxUID"):
        little_endian = dataset.original_encoding[1]
        dataset.file_meta.TransferSyntaxUID = (
            uid.ExplicitVRLittleEndian if little_endian else uid.ExplicitVRBigEndian
        )
    if dataset.file_meta.TransferSyntaxUID == uid.DeflatedExplicitVRLittleEndian:
        return dataset, cast(BinaryIO, dataset.buffer)
    return dataset, stream


def _check_inflated_size(stream: BinaryIO) -> None:
    """pydicom inflates a deflated file whole, however large it turns out to be."""
    read_preamble(stream, force=True)
    meta = read_dataset(stream, False, True, stop_when=lambda tag, *_: tag >> 16 != 2)
    if meta.get("TransferSyntaxUID") != uid.DeflatedExplicitVRLittleEndian:
        return
    inflater, size = zlib.decompressobj(-zlib.MAX_WBITS), 0
    while not inflater.eof and (chunk := stream.read(2**14)):
        size += len(inflater.decompress(chunk))
        if size > limits.MAX_INFLATED_BYTES:
            raise InputError(
                f"This deflated DICOM file unpacks to over {limits.MAX_INFLATED_BYTES // 10**6} "
                "MB, which is the limit. Export it uncompressed."
            )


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
