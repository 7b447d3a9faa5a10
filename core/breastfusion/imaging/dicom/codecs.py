"""The JPEG family of compressions.

All go through imagecodecs, which raises on damaged data. Of pydicom's plug-ins, GDCM can abort the
process and lacks 12-bit JPEG, and pylibjpeg-libjpeg is under the GPL.
"""

import struct
from typing import Any

import imagecodecs
from numpy.typing import NDArray

END_OF_IMAGE = b"\xff\xd9"
JPEG_2000_START = b"\xff\x4f\xff\x51"
LOSSY_FRAMES = (0xC0, 0xC1, 0xC2, 0xC9, 0xCA)
LOSSLESS_FRAME, JPEG_LS_FRAME, START_OF_SCAN = 0xC3, 0xF7, 0xDA
JFIF, ADOBE = 0xE0, 0xEE


def decode_jpeg(data: bytes, shape: tuple[int, int], space: str) -> tuple[NDArray[Any], str]:
    """A frame and its colour space. The codec is told from the data, as headers get it wrong."""
    # libjpeg would fill the missing part with grey.
    if END_OF_IMAGE not in data.rstrip(b"\0\xff")[-64:]:
        raise EOFError
    if not data.startswith(b"\xff\xd8"):
        return _decode_jpeg_2000(data, shape, space)
    segments = _segments(data)
    marker = next(m for m in segments if m in (*LOSSY_FRAMES, LOSSLESS_FRAME, JPEG_LS_FRAME))
    _, rows, columns, channels = struct.unpack_from(">BHHB", segments[marker])
    _check_size((rows, columns), channels, shape)
    if marker == JPEG_LS_FRAME:
        array = imagecodecs.jpegls_decode(data)
        return (array if array.shape[:2] == shape else array.transpose(1, 2, 0)), space
    if channels == 1:
        return imagecodecs.jpeg8_decode(data), space
    if marker == LOSSLESS_FRAME:
        return imagecodecs.jpeg8_decode(data, colorspace="RGB", outcolorspace="RGB"), space
    # Lossy colour: what the JPEG says of itself outranks the header.
    if segments[marker][6::3].upper() == b"RGB":
        is_rgb = True
    elif segments.get(ADOBE, b"").startswith(b"Adobe"):
        is_rgb = not any(segments[ADOBE][11:12])
    else:
        is_rgb = space == "RGB" and JFIF not in segments
    stored = "RGB" if is_rgb else "YCbCr"
    return imagecodecs.jpeg8_decode(data, colorspace=stored, outcolorspace="RGB"), "RGB"


def _decode_jpeg_2000(data: bytes, shape: tuple[int, int], space: str) -> tuple[NDArray[Any], str]:
    # Without any JP2 wrapper, whose colour space would be applied a second time.
    data = data[data.index(JPEG_2000_START) :]
    right, bottom, left, top, channels = struct.unpack_from(">IIII16xH", data, 8)
    _check_size((bottom - top, right - left), channels, shape)
    # The decoder undoes the codestream's own colour transform, whatever the header calls it.
    coding_style = data.index(b"\xff\x52", 42)
    transformed = channels == 3 and (data[coding_style + 8] or space in ("YBR_RCT", "YBR_ICT"))
    return imagecodecs.jpeg2k_decode(data), "RGB" if transformed else space


def _segments(data: bytes) -> dict[int, bytes]:
    """The JPEG marker segments before the first scan."""
    segments, position = {}, 2
    while (marker := data[position + 1]) != START_OF_SCAN:
        if marker == 0xFF:  # a fill byte
            position += 1
            continue
        end = position + 2 + int.from_bytes(data[position + 2 : position + 4])
        segments[marker] = data[position + 4 : end]
        position = end
    return segments


def _check_size(found: tuple[int, int], channels: int, expected: tuple[int, int]) -> None:
    """The limits were checked on the header's size, so the codestream may not claim another."""
    if found != expected or channels not in (1, 3):
        raise ValueError("the codestream's size is not the header's")
