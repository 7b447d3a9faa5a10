"""DINOv2 (Oquab 2023): its sizes and pretrained tensors. `transformer` builds it in Keras."""

from dataclasses import dataclass
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray
from safetensors import safe_open

from breastfusion.networks.weights import HubWeights
from breastfusion.once import loaded_once

PATCH = 14
HEAD_WIDTH = 64

Tensors = dict[str, NDArray[np.float32]]


@dataclass(frozen=True)
class Dinov2:
    weights: HubWeights
    width: int
    # Of its 12 blocks, how many are loaded.
    depth: int


@loaded_once
def tensors_of(size: Dinov2) -> Tensors:
    """By the paths of the Keras variables that they fill. The networks of every image size share
    them."""
    path = size.weights.locate()
    tensors: Tensors = {}
    for index in range(size.depth):
        # Opened for each block, or all of the mapped file would stay in memory beside its copy.
        with safe_open(path, "numpy") as file:
            tensors |= _block(file, index)
    with safe_open(path, "numpy") as file:
        for name in ("weight", "bias"):
            tensors[f"patch {name}"] = file.get_tensor(
                f"embeddings.patch_embeddings.projection.{name}"
            )
        tensors["class token"] = file.get_tensor("embeddings.cls_token")[0]
        tensors["positions"] = file.get_tensor("embeddings.position_embeddings")[0]
    return tensors


def _block(file: Any, index: int) -> Tensors:
    """The layer scales and the query's scale are folded into the dense layers."""

    def read(name: str) -> NDArray[np.float32]:
        return file.get_tensor(f"encoder.layer.{index}.{name}")

    tensors: Tensors = {}
    for layer, name, scale in (
        ("query", "attention.attention.query", np.float32(HEAD_WIDTH**-0.5)),
        ("key", "attention.attention.key", None),
        ("value", "attention.attention.value", None),
        ("mix", "attention.output.dense", read("layer_scale1.lambda1")),
        ("expand", "mlp.fc1", None),
        ("contract", "mlp.fc2", read("layer_scale2.lambda1")),
    ):
        kernel = np.asarray(cv2.transpose(read(f"{name}.weight")), np.float32)
        bias = read(f"{name}.bias")
        if scale is not None:
            kernel *= scale
            bias = bias * scale
        tensors |= {f"{layer}_{index}/kernel": kernel, f"{layer}_{index}/bias": bias}
    for layer in ("norm1", "norm2"):
        tensors[f"{layer}_{index}/gamma"] = read(f"{layer}.weight")
        tensors[f"{layer}_{index}/beta"] = read(f"{layer}.bias")
    return tensors
