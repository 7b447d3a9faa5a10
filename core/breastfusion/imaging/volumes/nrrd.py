"""NRRD, and 3D Slicer's segmentations in it.

pynrrd reads the header alone. For the samples it would open any file that the header names, and
unpack without a bound.
"""

import bz2
import gzip
import io
import math
import re
from collections.abc import Mapping
from typing import Any, BinaryIO

import numpy as np

from breastfusion.errors import InputError
from breastfusion.imaging import limits
from breastfusion.imaging.grid import RAS, Affine, affine_of
from breastfusion.imaging.layers import ABNORMAL, are_lesions
from breastfusion.imaging.volumes.detached import NO_DATA
from breastfusion.imaging.volumes.volume import Crop, Segment, Volume, from_text, skip, volume_of

Header = Mapping[str, Any]

SIGNATURE = rb"NRRD000\d"
_END_OF_HEADER = re.compile(rb"\n\r?\n|\Z")
_SPATIAL_KINDS = ("domain", "space", "time", "???", "none")
_UNITS_MM = {"m": 1e3, "cm": 10, "um": 1e-3, "micron": 1e-3, "micrometer": 1e-3, "nm": 1e-6}
_UNITS_MM |= {"meter": 1e3, "centimeter": 10, "micrometre": 1e-3}
_REFERENCE = re.compile(r"Reference image geometry\|([^|&]+)")


def read_nrrd(stream: BinaryIO) -> Volume:
    import nrrd

    start = stream.read(limits.MAX_TEXT_HEADER_BYTES)
    text = _END_OF_HEADER.split(start, maxsplit=1)[0]
    if len(text) == limits.MAX_TEXT_HEADER_BYTES:
        raise InputError(limits.LONG_HEADER)
    # pynrrd drops what is not ASCII, which would make metres of micrometres.
    lines = re.sub(rb"\xc2?\xb5|\xce\xbc", b"u", text).splitlines()
    header = {_field(key): value for key, value in nrrd.read_header(lines).items()}
    if "datafile" in header:
        raise InputError(NO_DATA)
    one_sample = {"dimension": 1, "sizes": np.array([1]), "encoding": "raw", "type": header["type"]}
    one_sample["endian"] = header.get("endian", "little")
    dtype = nrrd.read_data(one_sample, io.BytesIO(bytes(8))).dtype
    sizes = [int(size) for size in header["sizes"]]

    def data() -> BinaryIO:
        stream.seek(start.index(b"\n", len(text) + 1) + 1)
        return _samples(stream, header, math.prod(sizes), dtype)

    channel_axis = _channel_axis(header)
    axes = [axis for axis in range(len(sizes)) if axis != channel_axis]
    affine = _affine(header, axes)
    units = header.get("spaceunits") or header.get("units", [])[axes[0] :] or [""]
    return volume_of(
        sizes,
        affine,
        dtype,
        data,
        channel_axis=channel_axis,
        unit_mm=_UNITS_MM.get(units[0].lower().removesuffix("s"), 1),
        segments=_segments(header),
        crop=_crop(header, affine),
    )


def _field(key: str) -> str:
    """The format allows a field with or without its space."""
    return key.replace(" ", "")


def _samples(stream: BinaryIO, header: Header, count: int, dtype: np.dtype) -> BinaryIO:
    lines = limits.bounded(stream)
    for _ in range(header.get("lineskip", 0)):
        lines.readline()
    encoding, skipped = header["encoding"].lower(), header.get("byteskip", 0)
    if encoding == "raw" and skipped == -1:
        stream.seek(-count * dtype.itemsize, io.SEEK_END)
        return stream
    source: Any = stream
    if encoding in ("gz", "gzip"):
        source = gzip.GzipFile(fileobj=stream, mode="rb")
    elif encoding in ("bz2", "bzip2"):
        # It unpacks ten times more slowly.
        limits.check_frame_bytes(count * dtype.itemsize)
        source = bz2.BZ2File(stream)
    elif encoding in ("ascii", "text", "txt"):
        return from_text(skip(stream, skipped), count, dtype)
    if skipped < 0 or (source is stream and encoding != "raw"):
        raise InputError("This NRRD file has an unsupported encoding. Save it as raw or with gzip.")
    return skip(source, skipped)


def _channel_axis(header: Header) -> int | None:
    if kinds := header.get("kinds"):
        others = [axis for axis, kind in enumerate(kinds) if kind.lower() not in _SPATIAL_KINDS]
    else:
        vectors = header.get("spacedirections", ())
        others = [axis for axis, vector in enumerate(vectors) if np.isnan(vector).all()]
    return others[0] if others else None


def _affine(header: Header, axes: list[int]) -> Affine:
    if "spacedirections" in header:
        vectors = np.nan_to_num(header["spacedirections"][axes])
    else:
        spacings = np.nan_to_num(header.get("spacings", np.ones(len(header["sizes"]))), nan=1)
        vectors = np.diag([*spacings[axes], 1][:3])
    affine = affine_of(vectors, np.nan_to_num(header.get("spaceorigin", ())))
    space = header.get("space", "").lower()
    if space.startswith(("right-anterior", "ras")):
        return RAS @ affine
    return np.diag([1, -1, 1, 1]) @ affine if space.startswith(("left-anterior", "las")) else affine


def _segments(header: Header) -> tuple[Segment, ...]:
    """Those coded as abnormal are the lesions. Where none is, their names decide."""
    found = (re.fullmatch(r"Segment(\d+)_(?:ID|Name|LabelValue)", key) for key in header)
    numbers = sorted({int(each[1]) for each in found if each})

    def stated(number: int, name: str) -> str:
        return header.get(f"Segment{number}_{name}", "")

    coded = [any(f"^{code}^" in stated(n, "Tags") for code in ABNORMAL) for n in numbers]
    lesions = coded if any(coded) else are_lesions([stated(n, "Name") for n in numbers])
    # Before 2020, each segment had a layer to itself.
    return tuple(
        Segment(int(stated(n, "Layer") or 0), int(label), is_lesion)
        if (label := stated(n, "LabelValue"))
        else Segment(n, None, is_lesion)
        for n, is_lesion in zip(numbers, lesions, strict=True)
    )


def _crop(header: Header, affine: Affine) -> Crop | None:
    stated = _REFERENCE.search(header.get("Segmentation_ConversionParameters", ""))
    if stated and len(numbers := np.array(re.findall(r"[^;\s]+", stated[1]), float)) == 22:
        to_image = np.linalg.pinv(RAS @ numbers[:16].reshape(4, 4)) @ affine
        first, last = numbers[16:].reshape(3, 2).T
        # It is out of date once the segmentation has been moved or resampled.
        if np.allclose(to_image[:3, :3], np.eye(3), atol=1e-4) and (last >= first).all():
            corner = tuple(round(each) for each in to_image[:3, 3] - first)
            return Crop(corner, tuple(int(size) for size in last - first + 1))
    offset = tuple(map(int, header.get("Segmentation_ReferenceImageExtentOffset", "").split()))
    # Other programs write zeros whatever they have cropped.
    return Crop(offset, None) if len(offset) == 3 and any(offset) else None
