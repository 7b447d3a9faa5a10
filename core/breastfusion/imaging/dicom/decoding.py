"""One frame's stored values. The rest of a long file is never read.

The JPEG family goes through imagecodecs, which raises on damaged data. Of pydicom's plug-ins, GDCM
can abort the process and lacks 12-bit JPEG, and pylibjpeg-libjpeg is under the GPL.
"""

import io
import struct
from collections.abc import Callable
from functools import partial
from typing import Any, BinaryIO

import imagecodecs
from numpy.typing import NDArray
from pydicom import Dataset, uid
from pydicom.encaps import generate_fragments, get_frame, parse_basic_offsets
from pydicom.pixels import as_pixel_options, get_decoder

from breastfusion.errors import InputError
from breastfusion.imaging.dicom.header import number, text
from breastfusion.imaging.dicom.stream_size import at_header_size
from breastfusion.imaging.video import Video

PIXEL_KEYWORDS = {0x0010: "PixelData", 0x0008: "FloatPixelData", 0x0009: "DoubleFloatPixelData"}
PIXEL_VRS = (b"OB", b"OW", b"OF", b"OD", b"UN")
# pydicom unpacks only the full-range spaces; the range is put right afterwards.
UNCONVERTED = {"YBR_PARTIAL_422": "YBR_FULL_422", "YBR_PARTIAL_420": "YBR_FULL"}
UNDEFINED_LENGTH = 0xFFFFFFFF
JPEG_FAMILY = (
    *uid.JPEGTransferSyntaxes,
    *uid.JPEGLSTransferSyntaxes,
    *uid.JPEG2000TransferSyntaxes,
    "1.2.840.10008.1.2.4.55",  # progressive JPEG, retired
)
STILL_SYNTAXES = (*JPEG_FAMILY, *uid.UncompressedTransferSyntaxes, uid.RLELossless)

END_OF_IMAGE = b"\xff\xd9"
JPEG_2000_START = b"\xff\x4f\xff\x51"
LOSSY_FRAMES = (0xC0, 0xC1, 0xC2, 0xC9, 0xCA)
LOSSLESS_FRAME, JPEG_LS_FRAME, START_OF_SCAN = 0xC3, 0xF7, 0xDA
JFIF, ADOBE = 0xE0, 0xEE


def decode_frame(
    dataset: Dataset, stream: BinaryIO, frame: int, count: int
) -> tuple[NDArray[Any], str]:
    """The frame, and the photometric interpretation that holds for it once decoded."""
    syntax = dataset.file_meta.TransferSyntaxUID
    if syntax not in STILL_SYNTAXES:
        raise InputError(
            "This DICOM file uses an unsupported compression. Export the frame uncompressed."
        )
    rows, columns, channels = dataset.Rows, dataset.Columns, number(dataset, "SamplesPerPixel", 1)
    if channels not in (1, 3):
        raise InputError(
            f"This DICOM image has {channels:g} samples a pixel, and only grey and "
            "three-colour images are read. Export it as RGB."
        )
    space = text(dataset, "PhotometricInterpretation") or ("RGB" if channels > 1 else "MONOCHROME2")
    keyword, vr, length = read_pixel_element(stream, ">" if not syntax.is_little_endian else "<")

    if syntax in JPEG_FAMILY and length == UNDEFINED_LENGTH:
        data = get_frame(stream, frame, number_of_frames=count)
        array, space = _decode_jpeg(data, (rows, columns), space)
        return _stored_bits(array, dataset), space
    if length != UNDEFINED_LENGTH:
        start = stream.tell()
        if stream.seek(0, io.SEEK_END) < start + length:
            raise EOFError
        stream.seek(start)
        if syntax.is_compressed:  # a converter unpacked the pixels and left the label
            syntax = uid.ExplicitVRLittleEndian
        if space == "YBR_FULL_422" and length >= count * rows * columns * 3:
            space = "YBR_FULL"
    options: dict[str, Any] = {
        "bits_stored": dataset.BitsAllocated,
        "pixel_representation": 0,
        "planar_configuration": 0,
        **{key: value for key, value in as_pixel_options(dataset).items() if value is not None},
        "samples_per_pixel": int(channels),
        "photometric_interpretation": UNCONVERTED.get(space, space),
        "number_of_frames": count,
        "pixel_keyword": keyword,
        "pixel_vr": vr,
        "correct_unused_bits": False,
    }
    array, _ = get_decoder(syntax).as_array(
        stream,
        index=frame,
        raw=True,
        decoding_plugin="pydicom" if syntax == uid.RLELossless else "",
        **options,
    )
    array = array.astype(array.dtype.newbyteorder("="), copy=False)
    return _stored_bits(array, dataset, high_bit=int(number(dataset, "HighBit"))), space


def video_in(stream: BinaryIO) -> Video:
    """That of an MPEG file. `stream` stands at the pixels."""
    read_pixel_element(stream, "<")
    parse_basic_offsets(stream)
    return Video(io.BytesIO(b"".join(generate_fragments(stream))), as_stored=True)


def read_pixel_element(stream: BinaryIO, order: str) -> tuple[str, str, int]:
    """Its keyword, VR and length. Leaves the stream at the value."""
    head = stream.read(8)
    if len(head) < 8:
        raise InputError(
            "This DICOM file describes an image but has no pixel data: it is cut short, or was "
            "saved without pixels. Export it again."
        )
    keyword = PIXEL_KEYWORDS[struct.unpack_from(order + "H", head, 2)[0]]
    if head[4:6] in PIXEL_VRS and head[6:] == b"\0\0":
        return keyword, head[4:6].decode(), struct.unpack(order + "I", stream.read(4))[0]
    return keyword, "OW", struct.unpack(order + "I", head[4:])[0]


def _stored_bits(array: NDArray[Any], dataset: Dataset, *, high_bit: int = 0) -> NDArray[Any]:
    """Drop the unused bits, which may hold an overlay or rubbish, and extend the sign."""
    if array.dtype.kind == "f":
        return array
    width = array.itemsize * 8
    bits = min(int(number(dataset, "BitsStored")) or width, width)
    kind = "i" if number(dataset, "PixelRepresentation") else "u"
    array = array.view(f"{kind}{array.itemsize}")
    if bits == width:
        return array
    # Old files keep their bits at the top of the word; more files only say that they do.
    top_aligned = bits <= high_bit < width and not (array & (2 ** (high_bit + 1 - bits) - 1)).any()
    used = high_bit + 1 if top_aligned else bits
    return (array << (width - used)) >> (width - bits)


def _decode_jpeg(data: bytes, shape: tuple[int, int], space: str) -> tuple[NDArray[Any], str]:
    """A frame and its colour space. The codec is told from the data, as headers get it wrong."""
    # libjpeg would fill the missing part with grey.
    if END_OF_IMAGE not in data.rstrip(b"\0\xff")[-64:]:
        raise EOFError
    if not data.startswith(b"\xff\xd8"):
        return _decode_jpeg_2000(data, shape, space)
    segments, places = _segments(data)
    marker = next(m for m in segments if m in (*LOSSY_FRAMES, LOSSLESS_FRAME, JPEG_LS_FRAME))
    _, rows, columns, channels = struct.unpack_from(">BHHB", segments[marker])
    _check_channels(channels)
    decode: Callable[[bytes], NDArray[Any]] = imagecodecs.jpeg8_decode
    if marker == JPEG_LS_FRAME:
        decode = partial(_decode_jpeg_ls, channels=channels)
    elif channels == 3:
        stored = "RGB"
        if marker != LOSSLESS_FRAME:
            stored, space = "RGB" if _is_rgb(segments, marker, space) else "YCbCr", "RGB"
        decode = partial(imagecodecs.jpeg8_decode, colorspace=stored, outcolorspace="RGB")
    return at_header_size(decode, data, (rows, columns), shape, size_at=places[marker] + 1), space


def _decode_jpeg_ls(data: bytes, channels: int) -> NDArray[Any]:
    array = imagecodecs.jpegls_decode(data)
    return array.transpose(1, 2, 0) if channels == 3 and array.shape[2] != 3 else array


def _is_rgb(segments: dict[int, bytes], marker: int, space: str) -> bool:
    """Of lossy colour: what the JPEG says of itself outranks the header."""
    if segments[marker][6::3].upper() == b"RGB":
        return True
    if segments.get(ADOBE, b"").startswith(b"Adobe"):
        return not any(segments[ADOBE][11:12])
    return space == "RGB" and JFIF not in segments


def _decode_jpeg_2000(data: bytes, shape: tuple[int, int], space: str) -> tuple[NDArray[Any], str]:
    # Without any JP2 wrapper, whose colour space would be applied a second time.
    data = data[data.index(JPEG_2000_START) :]
    right, bottom, left, top, channels = struct.unpack_from(">IIII16xH", data, 8)
    _check_channels(channels)
    # The decoder undoes the codestream's own colour transform, whatever the header calls it.
    coding_style = data.index(b"\xff\x52", 42)
    transformed = channels == 3 and (data[coding_style + 8] or space in ("YBR_RCT", "YBR_ICT"))
    array = at_header_size(imagecodecs.jpeg2k_decode, data, (bottom - top, right - left), shape)
    return array, "RGB" if transformed else space


def _segments(data: bytes) -> tuple[dict[int, bytes], dict[int, int]]:
    """The JPEG marker segments before the first scan, and where each starts."""
    segments, places, position = {}, {}, 2
    while (marker := data[position + 1]) != START_OF_SCAN:
        if marker == 0xFF:  # a fill byte
            position += 1
            continue
        end = position + 2 + int.from_bytes(data[position + 2 : position + 4])
        segments[marker], places[marker] = data[position + 4 : end], position + 4
        position = end
    return segments, places


def _check_channels(channels: int) -> None:
    if channels not in (1, 3):
        raise ValueError("the codestream is neither grey nor three-colour")
