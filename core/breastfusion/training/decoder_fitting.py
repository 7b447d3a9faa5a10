"""Training a decoder on tokens that were computed once, in a way that resumes."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray
from tqdm import tqdm

from breastfusion.errors import InputError
from breastfusion.features.cache import ArrayCache, digest_of
from breastfusion.locations import code_digest
from breastfusion.networks.runtime import keras

_LIMIT_GB = 30
_tokens = ArrayCache("tokens", limit_bytes=_LIMIT_GB * 2**30)
_weights = ArrayCache("decoders", limit_bytes=2**28)

Batch = tuple[tuple[NDArray[Any], ...], tuple[NDArray[Any], ...]]


@dataclass(frozen=True)
class Schedule:
    steps: int
    batch: int
    learning_rate: float = 3e-3
    weight_decay: float = 0.05


def store_tokens(
    picture: NDArray[np.float32],
    encode: Callable[[NDArray[np.float32]], NDArray[np.float16]],
    blocks: tuple[int, ...],
) -> str:
    """Encodes a picture unless an earlier run did, and returns the key to `stored_tokens`."""
    key = digest_of(picture, blocks)
    if _tokens.get(key) is None:
        _tokens.put(key, {"tokens": encode(picture)})
    return key


def stored_tokens(key: str) -> NDArray[np.float16]:
    if (stored := _tokens.get(key)) is None:
        raise InputError(
            f"The encoded images do not fit in the {_LIMIT_GB} GB cache at {_tokens.folder}. "
            "Train on fewer images."
        )
    return stored["tokens"]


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
    key = digest_of(data_key, schedule, seed, code_digest("networks", "segmentation", "training"))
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
