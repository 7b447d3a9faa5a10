"""Keras, set up once and imported only when it is first used, which takes seconds."""

from __future__ import annotations

import logging
import os
import sys
import threading
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager, nullcontext
from pkgutil import resolve_name
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from breastfusion.networks.gpu import may_be_usable, why_unused
from breastfusion.once import loaded_once

os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")
os.environ.setdefault("TF_FORCE_GPU_ALLOW_GROWTH", "true")
# TensorFloat-32 rounds matrix products, which would make a GPU disagree with a CPU.
os.environ.setdefault("NVIDIA_TF32_OVERRIDE", "0")


class _Lazy:
    def __init__(self, module: str) -> None:
        self._module = module

    def __getattr__(self, name: str) -> Any:
        # Tools that inspect a module's globals ask each for such names.
        if name.startswith("_"):
            raise AttributeError(name)
        return getattr(resolve_name(self._module), name)


if TYPE_CHECKING:
    import keras
    from keras import layers, ops
else:
    keras, layers, ops = _Lazy("keras:"), _Lazy("keras:layers"), _Lazy("keras:ops")

__all__ = ["CompiledNetwork", "Network", "backend", "device_name", "keras", "layers", "ops"]

_PIXELS_IN_A_BATCH = {"CPU": 8 * 224 * 224, "GPU": 48 * 224 * 224}

_log = logging.getLogger(__name__)


def backend() -> str:
    """Keras', without importing it."""
    if "keras" in sys.modules:
        return keras.backend.backend()
    return os.environ.get("KERAS_BACKEND") or "tensorflow"


@loaded_once
def device_name() -> str:
    """The first call also logs it, as a warning if the computer has a GPU that is not used."""
    device = _device() if may_be_usable(backend()) else "CPU"
    if device == "CPU" and (reason := why_unused(backend())):
        _log.warning("Running on the CPU. %s", reason)
    else:
        _log.info("Running on the %s.", device)
    return device


@loaded_once
def announce_export() -> None:
    """It takes several times as long as a usual start, and TensorFlow prints notices of its own."""
    _log.info("Preparing the networks for this computer. Later starts are quicker.")


def _device() -> str:
    if keras.backend.backend() == "torch":
        import torch

        return "GPU" if torch.cuda.device_count() else "CPU"
    devices = keras.distribution.list_devices()
    return "GPU" if any(name.lower().startswith("gpu") for name in devices) else "CPU"


class Network(ABC):
    """Runs a model in batches sized for the device, from any thread."""

    def __init__(self, inputs: Sequence[tuple[tuple[int, ...], str]]) -> None:
        """`inputs` are the shape and the type of each, for one picture."""
        self._inputs = inputs
        self.shape = rows, columns = inputs[0][0][:2]
        self._batch = max(1, _PIXELS_IN_A_BATCH[device_name()] // (rows * columns))
        self._warm = False
        self._lock = threading.Lock()

    @property
    @abstractmethod
    def model(self) -> keras.Model: ...

    @abstractmethod
    def _run(self, batch: list[NDArray[Any]]) -> list[NDArray[np.float32]]: ...

    def __call__(self, *inputs: NDArray[Any]) -> list[NDArray[np.float32]]:
        """One array for each of the model's outputs."""
        batches = []
        for start in range(0, len(inputs[0]), self._batch):
            batch = [
                np.asarray(array[start : start + self._batch], dtype)
                for array, (_, dtype) in zip(inputs, self._inputs, strict=True)
            ]
            # One batch already fills the device, and taking turns bounds the memory.
            with self._lock:
                batches.append(self._run(batch))
                self._warm = True
        return [np.concatenate(output) for output in zip(*batches, strict=True)]

    def warm_up(self) -> None:
        """Compiles the graph now, so that the first case does not wait for it."""
        if not self._warm:
            self(*(np.zeros((1, *shape), dtype) for shape, dtype in self._inputs))

    def in_keras(self) -> AbstractContextManager[None]:
        """Meanwhile it runs `model` itself, and so follows a change to its weights."""
        return nullcontext()


class CompiledNetwork(Network):
    """As one graph of Keras' back end."""

    def __init__(self, model: keras.Model) -> None:
        super().__init__([(given.shape[1:], given.dtype) for given in model.inputs])
        self._model, self._graph = model, _compiled(model)

    @property
    def model(self) -> keras.Model:
        return self._model

    def _run(self, batch: list[NDArray[Any]]) -> list[NDArray[np.float32]]:
        outputs = self._graph(batch if len(batch) > 1 else batch[0])
        return [np.asarray(output) for output in keras.tree.flatten(outputs)]


def _compiled(model: keras.Model) -> Callable[[Any], Any]:
    if keras.backend.backend() != "tensorflow":
        return model.predict_on_batch
    import tensorflow as tf

    # It takes the first trace of each of several networks for one network traced again and again.
    tf.get_logger().setLevel("ERROR")
    # With the batch size left open, one graph serves every call. Keras would trace several.
    given = [tf.TensorSpec(each.shape, each.dtype) for each in model.inputs]
    return tf.function(
        lambda batch: model(batch, training=False),
        input_signature=[given if len(given) > 1 else given[0]],
        autograph=False,
    )
