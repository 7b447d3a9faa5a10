"""Keras, set up once. Importing this module loads the back end, which takes seconds."""

import logging
import os
import threading
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from breastfusion.networks.gpu import why_unused
from breastfusion.once import loaded_once

os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")
os.environ.setdefault("TF_FORCE_GPU_ALLOW_GROWTH", "true")
# TensorFloat-32 rounds matrix products, which would make a GPU disagree with a CPU.
os.environ.setdefault("NVIDIA_TF32_OVERRIDE", "0")

import keras

__all__ = ["CompiledNetwork", "device_name", "keras"]

_PIXELS_IN_A_BATCH = {"CPU": 8 * 224 * 224, "GPU": 48 * 224 * 224}

_log = logging.getLogger(__name__)


@loaded_once
def device_name() -> str:
    """The first call also logs it, as a warning if the computer has a GPU that is not used."""
    device = _device()
    if device == "CPU" and (reason := why_unused(keras.backend.backend())):
        _log.warning("Running on the CPU. %s", reason)
    else:
        _log.info("Running on the %s.", device)
    return device


def _device() -> str:
    if keras.backend.backend() == "torch":
        import torch

        return "GPU" if torch.cuda.device_count() else "CPU"
    devices = keras.distribution.list_devices()
    return "GPU" if any(name.lower().startswith("gpu") for name in devices) else "CPU"


class CompiledNetwork:
    """Runs a model as one compiled graph, in batches sized for the device, from any thread."""

    def __init__(self, model: keras.Model) -> None:
        self.model = model
        rows, columns = model.inputs[0].shape[1:3]
        self._batch = max(1, _PIXELS_IN_A_BATCH[device_name()] // (rows * columns))
        self._run = _compiled(model)
        self._warm = False
        self._lock = threading.Lock()

    def __call__(self, *inputs: NDArray[Any]) -> list[NDArray[np.float32]]:
        """One array for each of the model's outputs."""
        batches = []
        for start in range(0, len(inputs[0]), self._batch):
            batch = [array[start : start + self._batch] for array in inputs]
            # One batch already fills the device, and taking turns bounds the memory.
            with self._lock:
                outputs = self._run(batch if len(batch) > 1 else batch[0])
                self._warm = True
            batches.append([np.asarray(output) for output in keras.tree.flatten(outputs)])
        return [np.concatenate(output) for output in zip(*batches, strict=True)]

    def warm_up(self) -> None:
        """Compiles the graph now, so that the first case does not wait for it."""
        if not self._warm:
            self(*(np.zeros((1, *given.shape[1:]), given.dtype) for given in self.model.inputs))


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
