"""MobileNetV2 (Sandler 2018)."""

from itertools import count
from typing import Any

from breastfusion.networks.convolutional.parts import Parts, layers, padded, relu

# (width, blocks, the first block's stride)
_STAGES = ((24, 2, 2), (32, 3, 2), (64, 4, 2), (96, 3, 1), (160, 3, 2), (320, 1, 1))
_EXPANSION = 6
_CEILING = 6.0


def mobilenet_v2(parts: Parts, x: Any) -> Any:
    x = parts.convolution(padded(x, "Conv1_pad"), "Conv1", "conv_stem", 32, 3, 2)
    x = relu(parts.batch_norm(x, "bn_Conv1", "bn1"), "Conv1_relu", _CEILING)
    x = parts.depthwise(x, "expanded_conv_depthwise", "blocks.0.0.conv_dw", 3)
    x = _activated(parts, x, "expanded_conv_depthwise", "blocks.0.0.bn1")
    x = parts.convolution(x, "expanded_conv_project", "blocks.0.0.conv_pw", 16)
    x = parts.batch_norm(x, "expanded_conv_project_BN", "blocks.0.0.bn2")
    numbers = count(1)
    for stage, (width, blocks, stride) in enumerate(_STAGES, 1):
        for block in range(blocks):
            name, key = f"block_{next(numbers)}", f"blocks.{stage}.{block}"
            x = _inverted_residual(parts, x, name, key, width, stride if block == 0 else 1)
    x = parts.convolution(x, "Conv_1", "conv_head", 1280)
    return relu(parts.batch_norm(x, "Conv_1_bn", "bn2"), "out_relu", _CEILING)


def _activated(parts: Parts, x: Any, name: str, key: str) -> Any:
    return relu(parts.batch_norm(x, f"{name}_BN", key), f"{name}_relu", _CEILING)


def _inverted_residual(parts: Parts, x: Any, name: str, key: str, width: int, stride: int) -> Any:
    y = parts.convolution(x, f"{name}_expand", f"{key}.conv_pw", _EXPANSION * x.shape[-1])
    y = _activated(parts, y, f"{name}_expand", f"{key}.bn1")
    if stride > 1:
        y = padded(y, f"{name}_pad")
    y = parts.depthwise(y, f"{name}_depthwise", f"{key}.conv_dw", 3, stride)
    y = _activated(parts, y, f"{name}_depthwise", f"{key}.bn2")
    y = parts.convolution(y, f"{name}_project", f"{key}.conv_pwl", width)
    y = parts.batch_norm(y, f"{name}_project_BN", f"{key}.bn3")
    return layers.Add(name=f"{name}_add")([x, y]) if x.shape == y.shape else y
