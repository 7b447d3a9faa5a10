"""Keras layers that are filled, as they are made, from the tensors of a torch checkpoint."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from breastfusion.networks.runtime import keras, layers

# From a tensor's name, and the shape that it should have, to its values.
Reader = Callable[[str, tuple[int, ...]], NDArray[Any]]

_STATISTICS = ("weight", "bias", "running_mean", "running_var")


@dataclass(frozen=True)
class Parts:
    """`name` is always the layer's name in Keras, and `key` its name in the checkpoint."""

    # None leaves the layers with random weights, to be trained from scratch.
    read: Reader | None
    norm_epsilon: float = 1e-5

    def convolution(
        self,
        x: Any,
        name: str,
        key: str,
        width: int,
        size: int | tuple[int, int] = 1,
        stride: int = 1,
        *,
        padding: str = "same",
        bias: bool = False,
        activation: str | None = None,
    ) -> Any:
        """At a stride, the caller pads: see `padded`."""
        layer = layers.Conv2D(
            width,
            size,
            stride,
            padding if stride == 1 else "valid",
            activation=activation,
            use_bias=bias,
            kernel_initializer=self._initializer,
            name=name,
        )
        return self._filled(layer, x, key, (2, 3, 1, 0))

    def depthwise(
        self, x: Any, name: str, key: str, size: int, stride: int = 1, *, bias: bool = False
    ) -> Any:
        layer = layers.DepthwiseConv2D(
            size,
            stride,
            "same" if stride == 1 else "valid",
            use_bias=bias,
            depthwise_initializer=self._initializer,
            name=name,
        )
        return self._filled(layer, x, key, (2, 3, 0, 1))

    def dense(self, x: Any, name: str, key: str, width: int) -> Any:
        layer = layers.Dense(width, kernel_initializer=self._initializer, name=name)
        return self._filled(layer, x, key, (1, 0))

    def batch_norm(self, x: Any, name: str, key: str) -> Any:
        # Torch's momentum. With Keras' 0.99 the statistics lag behind a short fine-tuning.
        layer = layers.BatchNormalization(momentum=0.9, epsilon=self.norm_epsilon, name=name)
        return self.per_channel(layer, x, key, _STATISTICS)

    def layer_norm(self, x: Any, name: str, key: str) -> Any:
        layer = layers.LayerNormalization(epsilon=self.norm_epsilon, name=name)
        return self.per_channel(layer, x, key, ("weight", "bias"))

    def per_channel(self, layer: keras.Layer, x: Any, key: str, fields: tuple[str, ...]) -> Any:
        output = layer(x)
        if self.read:
            layer.set_weights([self.read(f"{key}.{field}", x.shape[-1:]) for field in fields])
        return output

    @property
    def _initializer(self) -> str:
        return "zeros" if self.read else "he_normal"

    def _filled(self, layer: keras.Layer, x: Any, key: str, torch_axes: tuple[int, ...]) -> Any:
        output = layer(x)
        if self.read:
            shape = tuple(layer.kernel.shape[axis] for axis in np.argsort(torch_axes))
            layer.kernel.assign(self.read(f"{key}.weight", shape).transpose(torch_axes))
            if layer.use_bias:
                layer.bias.assign(self.read(f"{key}.bias", output.shape[-1:]))
        return output


def padded(x: Any, name: str, margin: int = 1) -> Any:
    """At a stride, Keras' "same" pads one side more than the other, and torch pads both alike."""
    return layers.ZeroPadding2D(margin, name=name)(x)


def relu(x: Any, name: str, ceiling: float | None = None) -> Any:
    return layers.ReLU(ceiling, name=name)(x)
