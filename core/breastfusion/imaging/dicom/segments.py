"""The segments that a DICOM Segmentation has on one image."""

import io
from collections import Counter
from collections.abc import Iterator
from typing import Any, BinaryIO

import numpy as np
from numpy.typing import NDArray
from pydicom import Dataset

from breastfusion.errors import InputError, OtherFrameError
from breastfusion.imaging.dicom.decoding import decode_frame, read_pixel_element
from breastfusion.imaging.dicom.header import for_frame, items, number, numbers, text
from breastfusion.imaging.dicom.tags import key_of
from breastfusion.imaging.layers import ABNORMAL, MAX_SEGMENTS, ONLY_LESIONS, Layer
from breastfusion.imaging.scan import Scan

# The standard's Segmentation and its Label Map Segmentation.
_CLASSES = ("1.2.840.10008.5.1.4.1.1.66.4", "1.2.840.10008.5.1.4.1.1.66.7")
MAX_FRAMES = 1000


def is_segmentation(dataset: Dataset) -> bool:
    return text(dataset, "SOPClassUID") in _CLASSES


def segment_layers(
    dataset: Dataset, stream: BinaryIO, shape: tuple[int, int], scan: Scan | None
) -> Iterator[Layer]:
    """One for each of its frames that lies on the image. `stream` stands at the pixels."""
    size = int(number(dataset, "Rows")), int(number(dataset, "Columns"))
    if size != tuple(shape):
        raise InputError(
            f"The segmentation has {size[1]} × {size[0]} pixels and the image {shape[1]} × "
            f"{shape[0]}. Use one that was saved on this image's own pixels."
        )
    count, start = max(int(number(dataset, "NumberOfFrames")), 1), stream.tell()
    if count > MAX_FRAMES:
        raise InputError(
            f"The segmentation has {count:,} frames, and the limit is {MAX_FRAMES:,}. "
            "Export the outlines of this image alone."
        )
    kind = text(dataset, "SegmentationType")
    lesions, warnings = _lesions(dataset)
    for frame in _frames_on(dataset, count, scan):
        if kind != "LABELMAP" and _segment(dataset, frame) not in lesions:
            continue
        stream.seek(start)
        values = _values(dataset, stream, frame, count)
        if kind == "LABELMAP":
            values = values * np.isin(values, lesions)
        elif kind == "FRACTIONAL":
            values = values >= number(dataset, "MaximumFractionalValue", 255) / 2
        yield values.astype(np.int32), warnings


def _values(dataset: Dataset, stream: BinaryIO, frame: int, count: int) -> NDArray[Any]:
    if dataset.BitsAllocated != 1 or dataset.file_meta.TransferSyntaxUID.is_compressed:
        return decode_frame(dataset, stream, frame, count)[0]
    # One-bit frames follow each other in mid-byte, where pydicom cannot find them.
    read_pixel_element(stream, "<")
    size = dataset.Rows * dataset.Columns
    skipped, first = divmod(frame * size, 8)
    stream.seek(skipped, io.SEEK_CUR)
    bits = np.unpackbits(
        np.frombuffer(stream.read((first + size + 7) // 8), np.uint8), bitorder="little"
    )
    if len(bits) < first + size:
        raise EOFError
    return bits[first : first + size].reshape(dataset.Rows, dataset.Columns)


def _lesions(dataset: Dataset) -> tuple[list[int], tuple[str, ...]]:
    """The segments that it calls abnormal, or all of them where it calls none so."""
    background = number(dataset, "PixelPaddingValue")
    is_abnormal = {
        int(number(segment, "SegmentNumber")): any(
            text(code, "CodeValue") in ABNORMAL
            for code in items(segment, "SegmentedPropertyCategoryCodeSequence")
        )
        for segment in items(dataset, "SegmentSequence")
        if number(segment, "SegmentNumber") != background
    }
    if not 1 <= len(is_abnormal) <= MAX_SEGMENTS:
        raise InputError(
            f"The segmentation describes {len(is_abnormal)} segments, and from 1 to "
            f"{MAX_SEGMENTS} are read. Export those that are lesions."
        )
    chosen = [segment for segment, abnormal in is_abnormal.items() if abnormal] or [*is_abnormal]
    return chosen, (ONLY_LESIONS,) * (len(chosen) < len(is_abnormal))


def _frames_on(dataset: Dataset, count: int, scan: Scan | None) -> list[int]:
    sources = {frame: _sources(dataset, frame) for frame in range(count)}
    if scan is not None and scan.tags.instance_key and any(sources.values()):
        sources = _on_scan(sources, scan)
    places = {
        (text(source, "ReferencedSOPInstanceUID"), text(source, "ReferencedFrameNumber"))
        for each in sources.values()
        for source in each[:1]
    }
    if len(places) > 1 or max(Counter(_segment(dataset, f) for f in sources).values()) > 1:
        raise InputError(
            "The segmentation covers several images, frames or tiles, and it is unclear which of "
            "them is this image. Open the DICOM image that it was drawn on."
        )
    if any(
        text(source, "SpatialLocationsPreserved") in ("NO", "REORIENTED_ONLY")
        for each in sources.values()
        for source in each
    ):
        raise InputError(
            "The segmentation was turned or resampled, so its pixels are not the image's. "
            "Export it on the image's own pixels."
        )
    return list(sources)


def _on_scan(sources: dict[int, list[Any]], scan: Scan) -> dict[int, list[Any]]:
    own = [
        (frame, source)
        for frame, each in sources.items()
        for source in each
        if key_of(text(source, "ReferencedSOPInstanceUID")) == scan.tags.instance_key
    ]
    if not own:
        raise InputError(
            "The segmentation has no outline on this image: it was drawn on another. "
            "Open that image, or choose this image's segmentation."
        )
    shown = {
        frame: [source]
        for frame, source in own
        if scan.frame + 1 in (numbers(source, "ReferencedFrameNumber") or [scan.frame + 1])
    }
    if not shown:
        first = min(number(source, "ReferencedFrameNumber") for _, source in own)
        raise OtherFrameError(scan.frame, int(first) - 1)
    return shown


def _sources(dataset: Dataset, frame: int) -> list[Any]:
    return items(for_frame(dataset, "DerivationImageSequence", frame), "SourceImageSequence")


def _segment(dataset: Dataset, frame: int) -> int:
    identification = for_frame(dataset, "SegmentIdentificationSequence", frame)
    return int(number(identification, "ReferencedSegmentNumber", 1))
