"""DINOv2's layers in plain Keras, for any image size that is a multiple of 14.

The norm and the GELU are spelled out in the forms that ONNX Runtime fuses into one step each.
"""

import math
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

from breastfusion.networks.dinov2 import HEAD_WIDTH, PATCH, Dinov2, Tensors, tensors_of
from breastfusion.networks.runtime import keras, ops
from breastfusion.once import loaded_once

_PRETRAINED_GRID = 37
_MEAN = np.array([0.485, 0.456, 0.406], np.float32)
_SCALE = 1 / np.array([0.229, 0.224, 0.225], np.float32)


class Norm(keras.layers.LayerNormalization):
    def call(self, tokens: Any) -> Any:
        centred = tokens - ops.mean(tokens, -1, keepdims=True)
        variance = ops.mean(ops.power(centred, 2.0), -1, keepdims=True)
        return centred / ops.sqrt(variance + 1e-6) * self.gamma + self.beta


def _gelu(x: Any) -> Any:
    return x * (ops.erf(x / math.sqrt(2)) + 1.0) * 0.5


def _loaded(layer: keras.Layer, width: int, tensors: Tensors) -> keras.Layer:
    layer.build((None, None, width))
    layer.set_weights([tensors[variable.path] for variable in layer.weights])
    layer.trainable = False
    return layer


class Block(keras.Layer):
    def __init__(self, tensors: Tensors, index: int) -> None:
        super().__init__(trainable=False)

        def dense(name: str) -> keras.Layer:
            width, units = tensors[f"{name}_{index}/kernel"].shape
            layer = keras.layers.Dense(units, kernel_initializer="zeros", name=f"{name}_{index}")
            return _loaded(layer, width, tensors)

        self.query, self.key, self.value, self.mix = map(dense, ("query", "key", "value", "mix"))
        self.expand, self.contract = dense("expand"), dense("contract")
        self.attention_norm, self.mlp_norm = (
            _loaded(Norm(name=f"norm{n}_{index}"), self.mix.units, tensors) for n in (1, 2)
        )
        self.built = True

    def call(self, tokens: Any) -> Any:
        _, count, width = tokens.shape
        heads = (-1, count, width // HEAD_WIDTH, HEAD_WIDTH)

        def by_head(values: Any, order: tuple[int, ...] = (0, 2, 1, 3)) -> Any:
            return ops.transpose(ops.reshape(values, heads), order)

        normed = self.attention_norm(tokens)
        scores = ops.matmul(by_head(self.query(normed)), by_head(self.key(normed), (0, 2, 3, 1)))
        attended = ops.matmul(ops.softmax(scores), by_head(self.value(normed)))
        attended = ops.reshape(ops.transpose(attended, (0, 2, 1, 3)), (-1, count, width))
        # Not `+=`: on torch that would change the previous block's output, which is also a tap.
        tokens = tokens + self.mix(attended)
        return tokens + self.contract(_gelu(self.expand(self.mlp_norm(tokens))))

    def compute_output_shape(self, shape: tuple[Any, ...]) -> tuple[Any, ...]:
        return shape


class _Layers:
    """The pretrained layers, which the networks of every image size share."""

    def __init__(self, size: Dinov2) -> None:
        tensors = tensors_of(size)
        self.patches = keras.layers.Conv2D(
            size.width, PATCH, strides=PATCH, kernel_initializer="zeros", trainable=False
        )
        self.patches.build((None, None, None, 3))
        self.patches.set_weights(
            [tensors["patch weight"].transpose(2, 3, 1, 0), tensors["patch bias"]]
        )
        self.class_token = tensors["class token"] + tensors["positions"][:1]
        self.positions = tensors["positions"][1:].reshape(_PRETRAINED_GRID, _PRETRAINED_GRID, -1)
        self.blocks = [Block(tensors, index) for index in range(size.depth)]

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
