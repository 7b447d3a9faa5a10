"""ConvNeXt (Liu 2022)."""

from dataclasses import replace
from typing import Any

from breastfusion.networks.convolutional.parts import Parts, layers

_WIDTHS = (96, 192, 384, 768)


def convnext(parts: Parts, x: Any, depths: tuple[int, ...]) -> Any:
    parts = replace(parts, norm_epsilon=1e-6)
    x = parts.convolution(x, "stem_conv", "stem.0", _WIDTHS[0], 4, 4, bias=True)
    x = parts.layer_norm(x, "stem_layernorm", "stem.1")
    for stage, (depth, width) in enumerate(zip(depths, _WIDTHS, strict=True)):
        if stage > 0:
            name, key = f"stage_{stage}_downsampling", f"stages.{stage}.downsample"
            x = parts.layer_norm(x, f"{name}_layernorm", f"{key}.0")
            x = parts.convolution(x, f"{name}_conv", f"{key}.1", width, 2, 2, bias=True)
        for block in range(depth):
            x = _block(parts, x, f"stage_{stage}_block_{block}", f"stages.{stage}.blocks.{block}")
    # The classifier normalises after pooling. Without it, Keras too normalises each cell.
    return parts.layer_norm(x, "layernorm", "head.norm")


def _block(parts: Parts, x: Any, name: str, key: str) -> Any:
    # Imported here because it loads TensorFlow.
    from breastfusion.networks.convolutional.layer_scale import LayerScale

    width = x.shape[-1]
    y = parts.depthwise(x, f"{name}_depthwise_conv", f"{key}.conv_dw", 7, bias=True)
    y = parts.layer_norm(y, f"{name}_layernorm", f"{key}.norm")
    y = parts.dense(y, f"{name}_pointwise_conv_1", f"{key}.mlp.fc1", 4 * width)
    y = layers.Activation("gelu", name=f"{name}_gelu")(y)
    y = parts.dense(y, f"{name}_pointwise_conv_2", f"{key}.mlp.fc2", width)
    y = parts.per_channel(LayerScale(name=f"{name}_layer_scale"), y, key, ("gamma",))
    return layers.Add(name=f"{name}_add")([x, y])
