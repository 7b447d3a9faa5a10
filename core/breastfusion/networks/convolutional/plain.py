"""VGG (Simonyan 2015) and AlexNet (Krizhevsky 2014): plain stacks under two dense layers."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from breastfusion.networks.convolutional.parts import Parts, Reader, layers, padded
from breastfusion.networks.runtime import keras

_DENSE_WIDTH = 4096


def vgg(parts: Parts, x: Any, depths: tuple[int, ...]) -> Any:
    # The checkpoint numbers its convolutions, ReLUs and pools in one sequence.
    index = 0
    for block, (depth, width) in enumerate(zip(depths, (64, 128, 256, 512, 512), strict=True), 1):
        for number in range(1, depth + 1):
            name, key = f"block{block}_conv{number}", f"features.{index}"
            x = parts.convolution(x, name, key, width, 3, bias=True, activation="relu")
            index += 2
        x = layers.MaxPooling2D(2, name=f"block{block}_pool")(x)
        index += 1
    return x


def alexnet(parts: Parts, x: Any) -> Any:
    """As torchvision defines it: one tower, with no local response normalisation."""

    def convolve(x: Any, number: int, index: int, width: int, size: int, stride: int = 1) -> Any:
        name, key = f"conv{number}", f"features.{index}"
        return parts.convolution(x, name, key, width, size, stride, bias=True, activation="relu")

    x = convolve(padded(x, "conv1_pad", 2), 1, 0, 64, 11, stride=4)
    x = convolve(layers.MaxPooling2D(3, 2, name="pool1")(x), 2, 3, 192, 5)
    x = convolve(layers.MaxPooling2D(3, 2, name="pool2")(x), 3, 6, 384, 3)
    x = convolve(convolve(x, 4, 8, 256, 3), 5, 10, 256, 3)
    return layers.MaxPooling2D(3, 2, name="pool5")(x)


def vgg_fc7(read: Reader, features: Any) -> Any:
    # timm stores both dense layers as convolutions.
    x = _dense(read, _flattened(features, 7), "fc6", "pre_logits.fc1", (512, 7, 7))
    return _dense(read, x, "fc7", "pre_logits.fc2", (_DENSE_WIDTH, 1, 1))


def alexnet_fc7(read: Reader, features: Any) -> Any:
    x = _dense(read, _flattened(features, 6), "fc6", "classifier.1", (256 * 6 * 6,))
    return _dense(read, x, "fc7", "classifier.4", (_DENSE_WIDTH,))


def _dense(read: Reader, x: Any, name: str, key: str, inputs: tuple[int, ...]) -> Any:
    layer = layers.Dense(_DENSE_WIDTH, "relu", kernel_initializer="zeros", name=name)
    output = layer(x)
    weight = read(f"{key}.weight", (_DENSE_WIDTH, *inputs)).reshape(_DENSE_WIDTH, -1)
    layer.set_weights([weight.T, read(f"{key}.bias", (_DENSE_WIDTH,))])
    return output


def _flattened(features: Any, side: int) -> Any:
    """In torch's order, and averaged to the grid that the dense layers were trained on."""
    rows, columns = features.shape[1:3]
    x = layers.Permute((3, 1, 2), name="channels_first")(features)
    if (rows, columns) != (side, side):
        down, across = (keras.ops.cast(_averaging(n, side), x.dtype) for n in (rows, columns))
        x = keras.ops.einsum("bcyx,iy,jx->bcij", x, down, across)
    return layers.Flatten(name="flatten")(x)


def _averaging(cells: int, side: int) -> NDArray[np.float32]:
    """The matrix of torch's adaptive average pool, whose windows may overlap."""
    matrix = np.zeros((side, cells), np.float32)
    for window, row in enumerate(matrix):
        start, stop = window * cells // side, -(-(window + 1) * cells // side)
        row[start:stop] = 1 / (stop - start)
    return matrix
