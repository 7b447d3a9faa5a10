"""The encoder's tokens of training pictures, computed once and kept until the process ends."""

import atexit
import os
import tempfile
from contextlib import suppress
from functools import cache
from typing import IO

import numpy as np
from numpy.typing import NDArray

from breastfusion.errors import InputError
from breastfusion.features.cache import digest_of
from breastfusion.locations import cache_root
from breastfusion.modalities.segmenter import encode

# Where in the scratch file each picture's tokens start.
_offsets: dict[str, int] = {}
# Those that the disk had no room for.
_in_memory: dict[str, NDArray[np.float16]] = {}
_MEMORY_BYTES = 3 * 2**30


def store_tokens(picture: NDArray[np.float32], blocks: tuple[int, ...]) -> str:
    """Encodes a picture unless this run has, and returns the key to `stored_tokens`."""
    key = digest_of(picture, blocks)
    if key in _offsets or key in _in_memory:
        return key
    tokens = encode(picture, blocks)
    try:
        end = _scratch().seek(0, os.SEEK_END)
        np.save(_scratch(), tokens)
        _offsets[key] = end
    except OSError as error:
        if len(_in_memory) * tokens.nbytes > _MEMORY_BYTES:
            raise InputError(
                "The encoded images fit neither on the disk nor in memory. Set BREASTFUSION_CACHE "
                "to a folder with room, or train on fewer images."
            ) from error
        _in_memory[key] = tokens
    return key


def stored_tokens(key: str) -> NDArray[np.float16]:
    if key in _in_memory:
        return _in_memory[key]
    _scratch().seek(_offsets[key])
    return np.load(_scratch())


@cache
def _scratch() -> IO[bytes]:
    """A picture can be rebuilt from its tokens, so they go in a file that ends with the process."""
    with suppress(OSError):
        cache_root().mkdir(mode=0o700, parents=True, exist_ok=True)
    folder = cache_root() if os.access(cache_root(), os.W_OK) else None
    file = tempfile.TemporaryFile(dir=folder, buffering=0)  # noqa: SIM115
    atexit.register(file.close)
    return file
