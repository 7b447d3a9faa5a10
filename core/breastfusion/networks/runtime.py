"""Keras, set up once. Importing this module loads the back end, which takes seconds."""

import os
import threading
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")
os.environ.setdefault("TF_FORCE_GPU_ALLOW_GROWTH", "true")
# TensorFloat-32 rounds matrix products, so a GPU would disagree with the CPU that trained the heads.
os.environ.setdefault("NVIDIA_TF32_OVERRIDE", "0")

import keras

__all__ = ["CompiledNetwork", "batch_size", "device_name", "keras"]

_PIXELS_IN_A_BATCH = {"cpu": 8 * 224 * 224, "gpu": 48 * 224 * 224}


def _gpus() -> list[str]:
    if keras.backend.backend() == "torch":
        import torch

        return [torch.cuda.get_device_name(i) for i in range(torch.cuda.device_count())]
    return [name for name in keras.distribution.list_devices() if name.lower().startswith("gpu")]


def device_name() -> str:
    return "GPU" if _gpus() else "CPU"


def batch_size(rows: int, columns: int) -> int:
    return max(1, _PIXELS_IN_A_BATCH[device_name().lower()] // (rows * columns))


class CompiledNetwork:
    """Runs a model as one compiled graph, in batches sized for the device, from any thread."""

    def __init__(self, model: keras.Model) -> None:
        self.model = model
        self._batch = batch_size(*model.inputs[0].shape[1:3])
        self._lock = threading.Lock()

    def __call__(self, *inputs: NDArray[Any]) -> list[NDArray[np.float32]]:
        """One array for each of the model's outputs."""
        batches = [
            self._run([array[start : start + self._batch] for array in inputs])
            for start in range(0, len(inputs[0]), self._batch)
        ]
        return [np.concatenate(output) for output in zip(*batches, strict=True)]

    def _run(self, batch: Sequence[NDArray[Any]]) -> list[NDArray[np.float32]]:
        # Keras builds its predict function on first use, and that is not thread-safe.
        with self._lock:
            outputs = self.model.predict_on_batch(batch if len(batch) > 1 else batch[0])
        return list(keras.tree.flatten(outputs))
