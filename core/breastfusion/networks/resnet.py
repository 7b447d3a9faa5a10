"""ResNet50 as timm defines it: it strides on the 3×3 convolution, unlike `keras.applications`."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from breastfusion.networks.runtime import keras
from breastfusion.networks.weights import HubWeights

WEIGHTS = HubWeights("timm/resnet50.a1_in1k", "767268603ca0cb0bfe326fa87277f19c419566ef")
_BLOCKS_BY_STAGE = (3, 4, 6, 3)

Tensors = dict[str, NDArray[np.float32]]


def _convolve(x: Any, tensors: Tensors, convolution: str, norm: str, stride: int = 1) -> Any:
    """A convolution with its frozen batch normalisation folded in."""
    kernel = tensors[f"{convolution}.weight"].transpose(2, 3, 1, 0)
    scale = tensors[f"{norm}.weight"] / np.sqrt(tensors[f"{norm}.running_var"] + 1e-5)
    size = kernel.shape[0]
    if stride > 1 and size > 1:
        # At a stride, "same" pads one side more than the other, and torch pads both alike.
        x = keras.layers.ZeroPadding2D(size // 2)(x)
    layer = keras.layers.Conv2D(
        kernel.shape[-1],
        size,
        stride,
        "same" if stride == 1 else "valid",
        kernel_initializer="zeros",
        trainable=False,
    )
    x = layer(x)
    bias = tensors[f"{norm}.bias"] - tensors[f"{norm}.running_mean"] * scale
    layer.set_weights([kernel * scale, bias])
    return x


def _bottleneck(x: Any, tensors: Tensors, name: str, stride: int) -> Any:
    y = keras.ops.relu(_convolve(x, tensors, f"{name}.conv1", f"{name}.bn1"))
    y = keras.ops.relu(_convolve(y, tensors, f"{name}.conv2", f"{name}.bn2", stride))
    y = _convolve(y, tensors, f"{name}.conv3", f"{name}.bn3")
    if f"{name}.downsample.0.weight" in tensors:
        x = _convolve(x, tensors, f"{name}.downsample.0", f"{name}.downsample.1", stride)
    return keras.ops.relu(x + y)


def resnet50(image: Any) -> Any:
    """The last stage's feature map."""
    tensors = WEIGHTS.load()
    x = keras.ops.relu(_convolve(image, tensors, "conv1", "bn1", 2))
    x = keras.layers.MaxPooling2D(3, 2)(keras.layers.ZeroPadding2D(1)(x))
    for stage, blocks in enumerate(_BLOCKS_BY_STAGE, 1):
        for block in range(blocks):
            stride = 2 if block == 0 and stage > 1 else 1
            x = _bottleneck(x, tensors, f"layer{stage}.{block}", stride)
    return x
