"""Pictures and masks as PNG and JPEG files."""

import io

import numpy as np
from numpy.typing import NDArray
from PIL import Image
from PIL.PngImagePlugin import PngInfo


def jpeg_bytes(picture: NDArray[np.uint8]) -> bytes:
    """An RGB picture that is only for show."""
    buffer = io.BytesIO()
    Image.fromarray(picture).save(buffer, "JPEG", quality=95)
    return buffer.getvalue()


def png_bytes(array: NDArray[np.uint8] | NDArray[np.bool_], *, warning: str = "") -> bytes:
    """An 8-bit grey or RGB picture, or a mask as 0 and 255."""
    if array.dtype == bool:
        array = array.astype(np.uint8) * np.uint8(255)
    if array.dtype != np.uint8 or array.ndim < 2 or array.shape[2:] not in ((), (3,)):
        raise ValueError(f"Expected uint8 grey or RGB, or bool; got {array.dtype} {array.shape}.")
    buffer, notes = io.BytesIO(), PngInfo()
    if warning:
        notes.add_text("Warning", warning)
    # Noise does not compress, so higher levels cost seconds on a mammogram and save little.
    Image.fromarray(array).save(buffer, "PNG", compress_level=1, pnginfo=notes)
    return buffer.getvalue()
