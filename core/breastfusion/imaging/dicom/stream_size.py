"""A compressed frame whose own size disagrees with the DICOM header's.

Scanners pad the picture to whole blocks, give their encoder the rows for the columns, or write the
wrong numbers into a sound stream. Each slip leaves one reading in which the rows line up.
"""

import struct
from collections.abc import Callable
from contextlib import suppress
from typing import Any

import numpy as np
from numpy.typing import NDArray

from breastfusion.errors import InputError

Shape = tuple[int, int]
Decoder = Callable[[bytes], NDArray[Any]]

# The most that an encoder pads a side with is one less.
_LARGEST_BLOCK = 32
_END = b"\xff\xd9"
_FILLER = bytes(range(1, 129))


def at_header_size(
    decode: Decoder, data: bytes, own: Shape, shape: Shape, *, size_at: int | None = None
) -> NDArray[Any]:
    """`own` is the size that the stream states, in a JPEG at the byte `size_at`."""
    if own == shape:
        return decode(data)
    readings = []
    if size_at is not None:
        mended = data[:size_at] + struct.pack(">HH", *shape) + data[size_at + 4 :]
        readings += _if_filled(decode, mended)
    # The limits were checked on the header's size, so nothing far larger is decoded.
    rearranged = own[0] * own[1] == shape[0] * shape[1]
    if rearranged or _is_padded(own, shape):
        for array in [decode(data)] if size_at is None else _if_filled(decode, data):
            readings += [array.reshape(*shape, *array.shape[2:]), array] if rearranged else [array]
    if not readings:
        raise _disagreement(own, shape)
    return trimmed(min(readings, key=_roughness), shape)


def trimmed(array: NDArray[Any], shape: Shape) -> NDArray[Any]:
    """Without an encoder's padding."""
    if not _is_padded(own := (array.shape[0], array.shape[1]), shape):
        raise _disagreement(own, shape)
    return np.ascontiguousarray(array[: shape[0], : shape[1]])


def _is_padded(own: Shape, shape: Shape) -> bool:
    return all(0 <= mine - stated < _LARGEST_BLOCK for mine, stated in zip(own, shape, strict=True))


def _if_filled(decode: Decoder, data: bytes) -> list[NDArray[Any]]:
    """The picture, if the data just fills the size that it states. libjpeg would make up what is
    lacking and ignore what is left over, so more data must not change it, and another end must."""

    def decoded(body: bytes) -> NDArray[Any] | None:
        with suppress(RuntimeError):  # the codecs' errors
            return decode(body + _END)
        return None

    body = data[: data.rindex(_END)]
    if (array := decoded(body)) is None:
        return []
    longer, altered = decoded(body + _FILLER), decoded(body[:-16] + _FILLER)
    lacks = longer is not None and not np.array_equal(longer, array)
    left_over = altered is not None and np.array_equal(altered, array)
    return [] if lacks or left_over else [array]


def _roughness(array: NDArray[Any]) -> float:
    return float(np.abs(np.diff(array.astype(np.float32), axis=0)).sum() / array.size)


def _disagreement(own: Shape, shape: Shape) -> InputError:
    return InputError(
        f"The DICOM header gives {shape[1]} × {shape[0]} pixels, and the compressed picture in the "
        f"file has {own[1]} × {own[0]}. It is unclear which is right. Export it uncompressed."
    )
