"""Training a decoder on tokens that were computed once, in a way that resumes."""

import atexit
import os
import tempfile
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import cache
from typing import IO, Any

import numpy as np
from numpy.typing import NDArray
from tqdm import tqdm

from breastfusion.errors import InputError
from breastfusion.features.cache import ArrayCache, digest_of
from breastfusion.locations import cache_root, code_digest
from breastfusion.modalities.segmenter import encode
from breastfusion.networks.runtime import keras

# Where in the scratch file each picture's tokens start.
_offsets: dict[str, int] = {}
# Those that the disk had no room for.
_in_memory: dict[str, NDArray[np.float16]] = {}
_MEMORY_BYTES = 3 * 2**30
_weights = ArrayCache("decoders", limit_bytes=2**28)

Batch = tuple[tuple[NDArray[Any], ...], tuple[NDArray[Any], ...]]


@dataclass(frozen=True)
class Schedule:
    steps: int
    batch: int
    learning_rate: float = 3e-3
    weight_decay: float = 0.05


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


def fit_decoder(
    build: Callable[[], keras.Model],
    loss: Any,
    batches: Iterator[Batch],
    schedule: Schedule,
    *,
    seed: int,
    data_key: str,
    title: str,
) -> keras.Model:
    """A decoder trained for a fixed number of steps: no held-out score decides when to stop."""
    keras.utils.set_random_seed(seed)
    decoder = build()
    key = digest_of(data_key, schedule, seed, code_digest("networks", "modalities", "training"))
    if (finished := _weights.get(key)) is None:
        rate = keras.optimizers.schedules.CosineDecay(
            schedule.learning_rate / 20,
            schedule.steps * 0.9,
            warmup_target=schedule.learning_rate,
            warmup_steps=schedule.steps * 0.1,
        )
        decoder.compile(keras.optimizers.AdamW(rate, schedule.weight_decay), loss)
        for _ in tqdm(range(schedule.steps), title, unit="step"):
            decoder.train_on_batch(*next(batches))
        # Rounded as it will be stored, so that the figures describe the weights that ship.
        finished = {str(i): w.astype(np.float16) for i, w in enumerate(decoder.get_weights())}
        _weights.put(key, finished)
    decoder.set_weights([finished[str(index)] for index in range(len(finished))])
    return decoder
