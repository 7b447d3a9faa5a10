"""DINOv2 (Oquab 2023) in plain Keras, for any image size that is a multiple of 14."""

from dataclasses import dataclass
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

from breastfusion.networks.runtime import keras
from breastfusion.networks.weights import HubWeights
from breastfusion.once import loaded_once

ops = keras.ops

PATCH = 14
_HEAD_WIDTH = 64
_PRETRAINED_GRID = 37
_MEAN = np.array([0.485, 0.456, 0.406], np.float32)
_SCALE = 1 / np.array([0.229, 0.224, 0.225], np.float32)

Tensors = dict[str, NDArray[np.float32]]


@dataclass(frozen=True)
class Dinov2:
    weights: HubWeights
    width: int
    # Of its 12 blocks, how many are loaded.
    depth: int


def _loaded(layer: keras.Layer, shape: tuple[Any, ...], *weights: NDArray[Any]) -> keras.Layer:
    layer.build(shape)
    layer.set_weights(weights)
    layer.trainable = False
    return layer


def _dense(weight: NDArray[Any], bias: NDArray[Any], activation: str | None = None) -> keras.Layer:
    layer = keras.layers.Dense(len(bias), activation, kernel_initializer="zeros")
    return _loaded(layer, (None, None, weight.shape[1]), weight.T, bias)


def _norm(tensors: Tensors, name: str) -> keras.Layer:
    layer = keras.layers.LayerNormalization(epsilon=1e-6)
    weight, bias = tensors[f"{name}.weight"], tensors[f"{name}.bias"]
    return _loaded(layer, (None, None, len(bias)), weight, bias)


class Block(keras.Layer):
    """One transformer block. The layer scales and the query's scale are folded into weights."""

    def __init__(self, tensors: Tensors, prefix: str) -> None:
        super().__init__(trainable=False)

        def scaled(name: str, scale: Any = 1.0) -> tuple[NDArray[Any], NDArray[Any]]:
            weight, bias = tensors[f"{prefix}.{name}.weight"], tensors[f"{prefix}.{name}.bias"]
            return weight * np.reshape(scale, (-1, 1)), bias * scale

        self.attention_norm = _norm(tensors, f"{prefix}.norm1")
        self.query = _dense(*scaled("attention.attention.query", _HEAD_WIDTH**-0.5))
        self.key = _dense(*scaled("attention.attention.key"))
        self.value = _dense(*scaled("attention.attention.value"))
        self.mix = _dense(
            *scaled("attention.output.dense", tensors[f"{prefix}.layer_scale1.lambda1"])
        )
        self.mlp_norm = _norm(tensors, f"{prefix}.norm2")
        self.expand = _dense(*scaled("mlp.fc1"), activation="gelu")
        self.contract = _dense(*scaled("mlp.fc2", tensors[f"{prefix}.layer_scale2.lambda1"]))
        self.built = True

    def call(self, tokens: Any) -> Any:
        _, count, width = tokens.shape
        heads = (-1, count, width // _HEAD_WIDTH, _HEAD_WIDTH)

        def by_head(values: Any, order: tuple[int, ...] = (0, 2, 1, 3)) -> Any:
            return ops.transpose(ops.reshape(values, heads), order)

        normed = self.attention_norm(tokens)
        scores = ops.matmul(by_head(self.query(normed)), by_head(self.key(normed), (0, 2, 3, 1)))
        attended = ops.matmul(ops.softmax(scores), by_head(self.value(normed)))
        attended = ops.reshape(ops.transpose(attended, (0, 2, 1, 3)), (-1, count, width))
        # Not `+=`: on torch that would change the previous block's output, which is also a tap.
        tokens = tokens + self.mix(attended)
        return tokens + self.contract(self.expand(self.mlp_norm(tokens)))

    def compute_output_shape(self, shape: tuple[Any, ...]) -> tuple[Any, ...]:
        return shape


class _Layers:
    """The pretrained layers, which the networks of every image size share."""

    def __init__(self, size: Dinov2) -> None:
        tensors = size.weights.load()
        projection = "embeddings.patch_embeddings.projection"
        self.patches = _loaded(
            keras.layers.Conv2D(size.width, PATCH, strides=PATCH, kernel_initializer="zeros"),
            (None, None, None, 3),
            tensors[f"{projection}.weight"].transpose(2, 3, 1, 0),
            tensors[f"{projection}.bias"],
        )
        positions = tensors["embeddings.position_embeddings"][0]
        self.class_token = tensors["embeddings.cls_token"][0] + positions[:1]
        self.positions = positions[1:].reshape(_PRETRAINED_GRID, _PRETRAINED_GRID, -1)
        self.blocks = [Block(tensors, f"encoder.layer.{index}") for index in range(size.depth)]

    def positions_for(self, rows: int, columns: int) -> NDArray[np.float32]:
        """The class token, then a position embedding for each patch."""
        planes = [
            cv2.resize(plane, (columns, rows), interpolation=cv2.INTER_CUBIC)
            for plane in self.positions.transpose(2, 0, 1)
        ]
        return np.concatenate([self.class_token, np.stack(planes, -1).reshape(-1, len(planes))])


@loaded_once
def _layers(size: Dinov2) -> _Layers:
    return _Layers(size)


def dinov2_taps(image: Any, size: Dinov2, blocks: tuple[int, ...]) -> Any:
    """The patch tokens after each of `blocks` (counted from 1), standardised and joined. Later
    blocks are not run."""
    layers = _layers(size)
    image = keras.layers.Rescaling(_SCALE, -_MEAN * _SCALE)(image)
    rows, columns = image.shape[1] // PATCH, image.shape[2] // PATCH
    patches = keras.layers.Reshape((rows * columns, size.width))(layers.patches(image))
    tokens = keras.layers.ZeroPadding1D((1, 0))(patches) + layers.positions_for(rows, columns)[None]
    standardise = keras.layers.LayerNormalization(center=False, scale=False, epsilon=1e-6)
    taps = []
    for number, block in enumerate(layers.blocks[: max(blocks)], 1):
        tokens = block(tokens)
        if number in blocks:
            as_grid = keras.layers.Reshape((rows, columns, size.width))
            taps.append(as_grid(standardise(tokens)[:, 1:]))
    return ops.concatenate(taps, axis=-1)
