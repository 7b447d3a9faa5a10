"""Frozen Keras networks, served on the CPU by ONNX Runtime, which starts in a fraction of the time.

Each is exported when it is first used, and its graph is cached. A backbone's kernels stay out of
the graph and are passed in with the pictures, so that all its networks share one verified copy.
"""

from __future__ import annotations

import hashlib
import logging
import os
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

from breastfusion.locations import cache_root, code_digest, write_whole
from breastfusion.networks.runtime import (
    CompiledNetwork,
    Network,
    announce_export,
    backend,
    device_name,
    keras,
)
from breastfusion.once import loaded_once

# Its builds report to their maker unless this is set before they are imported.
os.environ["ORT_DISABLE_TELEMETRY"] = "1"

Tensors = Mapping[str, NDArray[np.float32]]

# A backbone's graph has about 5 MB, and a detector's 10.
_GRAPHS_KEPT = 40
_OPSET = 17
_TYPES = {"tensor(float)": "float32", "tensor(float16)": "float16"}


def frozen(build: Callable[[], keras.Model], key: object, shared: Tensors | None = None) -> Network:
    """`key` covers all that the network depends on besides the code. `shared` has the values of
    its variables, by their paths."""
    if device_name() != "CPU" or backend() != "tensorflow":
        return CompiledNetwork(build())
    build, shared = loaded_once(build), shared or {}
    path = cache_root() / "graphs" / hashlib.sha256(f"{key}{code_digest()}".encode()).hexdigest()
    if (graph := _stored(path)) is None:
        announce_export()
        _store(path, graph := _export(build(), shared))
    return ExportedNetwork(graph, shared, build)


class ExportedNetwork(Network):
    def __init__(self, graph: bytes, shared: Tensors, build: Callable[[], keras.Model]) -> None:
        import onnxruntime

        onnxruntime.disable_telemetry_events()
        options = onnxruntime.SessionOptions()
        options.log_severity_level = 3
        # OpenCV's count heeds a container's limit.
        options.intra_op_num_threads = int(
            os.environ.get("OMP_NUM_THREADS") or cv2.getNumberOfCPUs()
        )
        # Each network has threads of its own, which would go on spinning while the next one runs.
        options.add_session_config_entry("session.force_spinning_stop", "1")
        self._session = onnxruntime.InferenceSession(graph, options, ["CPUExecutionProvider"])
        given = self._session.get_inputs()
        own = [each for each in given if each.name not in shared]
        self._names = [each.name for each in own]
        self._kernels = {each.name: shared[each.name] for each in given if each.name in shared}
        self._build = build
        self._stand_in: Network | None = None
        super().__init__([(tuple(each.shape[1:]), _TYPES[each.type]) for each in own])

    @property
    def model(self) -> keras.Model:
        return self._build()

    def warm_up(self) -> None:
        """It has nothing to compile."""

    @contextmanager
    def in_keras(self) -> Iterator[None]:
        self._stand_in = CompiledNetwork(self.model)
        try:
            yield
        finally:
            self._stand_in = None

    def _run(self, batch: list[NDArray[Any]]) -> list[NDArray[np.float32]]:
        if self._stand_in:
            return self._stand_in(*batch)
        return self._session.run(None, dict(zip(self._names, batch, strict=True)) | self._kernels)


def _export(model: keras.Model, shared: Tensors) -> bytes:
    """Traced with its variables as inputs, since converting large constants takes minutes."""
    import tensorflow as tf
    from onnx import numpy_helper
    from tf2onnx.tfonnx import process_tf_graph

    logging.getLogger("tf2onnx").setLevel(logging.ERROR)
    tf.get_logger().setLevel("ERROR")

    def forward(batch: list[Any], values: list[Any]) -> list[Any]:
        with keras.StatelessScope(list(zip(model.weights, values, strict=True))):
            return keras.tree.flatten(model(batch if len(batch) > 1 else batch[0], training=False))

    specs = ([tf.TensorSpec(x.shape, x.dtype) for x in xs] for xs in (model.inputs, model.weights))
    traced = tf.function(forward, autograph=False).get_concrete_function(*specs)
    inputs, outputs = ([x.name for x in xs] for xs in (traced.inputs, traced.outputs))
    variables = dict(zip(inputs[len(model.inputs) :], model.weights, strict=True))
    passed = {name: v.path for name, v in variables.items() if v.path in shared and v.ndim > 1}
    with tf.Graph().as_default() as plain:
        tf.import_graph_def(traced.graph.as_graph_def(), name="")
    exported = process_tf_graph(
        plain, opset=_OPSET, input_names=inputs, output_names=outputs, tensors_to_rename=passed
    ).make_model("")
    kept = [each for each in exported.graph.input if each.name not in variables]
    del exported.graph.input[:]
    exported.graph.input.extend(kept)
    exported.graph.initializer.extend(
        numpy_helper.from_array(variable.numpy(), name)
        for name, variable in variables.items()
        if name not in passed
    )
    return exported.SerializeToString()


def _stored(path: Path) -> bytes | None:
    """A file starts with the SHA-256 of the rest, so a damaged one is made again."""
    with suppress(OSError):
        content = path.read_bytes()
        if hashlib.sha256(graph := content[32:]).digest() == content[:32]:
            with suppress(OSError):
                os.utime(path)
            return graph
    return None


def _store(path: Path, graph: bytes) -> None:
    """Where the cache cannot be written, each start exports anew."""
    with suppress(OSError):
        path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        write_whole({path: hashlib.sha256(graph).digest() + graph})
        for old in sorted(path.parent.iterdir(), key=os.path.getmtime)[:-_GRAPHS_KEPT]:
            old.unlink()
