"""DenseNet (Huang 2017)."""

from typing import Any

from breastfusion.networks.convolutional.parts import Parts, layers, padded, relu

_GROWTH = 32


def densenet(parts: Parts, x: Any, depths: tuple[int, ...]) -> Any:
    x = parts.convolution(padded(x, "conv1_pad", 3), "conv1_conv", "features.conv0", 64, 7, 2)
    x = _activated(parts, x, "conv1", "features.norm0")
    x = layers.MaxPooling2D(3, 2, name="pool1")(padded(x, "pool1_pad"))
    for stage, depth in enumerate(depths, 1):
        for block in range(1, depth + 1):
            key = f"features.denseblock{stage}.denselayer{block}"
            x = _dense_layer(parts, x, f"conv{stage + 1}_block{block}", key)
        if stage < len(depths):
            x = _transition(parts, x, f"pool{stage + 1}", f"features.transition{stage}")
    return relu(parts.batch_norm(x, "bn", "features.norm5"), "relu")


def _activated(parts: Parts, x: Any, name: str, key: str) -> Any:
    return relu(parts.batch_norm(x, f"{name}_bn", key), f"{name}_relu")


def _dense_layer(parts: Parts, x: Any, name: str, key: str) -> Any:
    y = _activated(parts, x, f"{name}_0", f"{key}.norm1")
    y = parts.convolution(y, f"{name}_1_conv", f"{key}.conv1", 4 * _GROWTH)
    y = _activated(parts, y, f"{name}_1", f"{key}.norm2")
    y = parts.convolution(y, f"{name}_2_conv", f"{key}.conv2", _GROWTH, 3)
    return layers.Concatenate(name=f"{name}_concat")([x, y])


def _transition(parts: Parts, x: Any, name: str, key: str) -> Any:
    x = _activated(parts, x, name, f"{key}.norm")
    x = parts.convolution(x, f"{name}_conv", f"{key}.conv", x.shape[-1] // 2)
    return layers.AveragePooling2D(2, name=f"{name}_pool")(x)
