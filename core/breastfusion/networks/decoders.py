"""The segmenters' light networks. All but that of nuclei decode a frozen encoder's tokens."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from safetensors import SafetensorError
from safetensors.numpy import load_file, save_file

from breastfusion.cards import check_weights, damaged
from breastfusion.locations import file_digest
from breastfusion.networks.exported import frozen
from breastfusion.networks.runtime import Network, keras, layers

FILE_NAME = "decoders.safetensors"

# The pictures that a U-Net reads and writes have this many pixels for each token, each way.
UNET_SCALE = 8
DETECTOR_SCALE = 2


def _convolve(x: Any, width: int, size: int = 3, stride: int = 1, dilation: int = 1) -> Any:
    x = layers.Conv2D(width, size, stride, "same", dilation_rate=dilation, use_bias=False)(x)
    # A short schedule needs running statistics that catch up quickly.
    return layers.ReLU()(layers.BatchNormalization(momentum=0.9)(x))


def _project(tokens: Any, width: int) -> Any:
    return layers.SpatialDropout2D(0.15)(_convolve(tokens, width, size=1))


def _upsample(x: Any, width: int) -> Any:
    return layers.UpSampling2D(interpolation="bilinear")(layers.Conv2D(width, 1)(x))


def unet(grid: tuple[int, int], channels: int) -> keras.Model:
    """(tokens, [picture, box hint]) to (lesion logits, the logit that there is any lesion)."""
    tokens = keras.Input((*grid, channels), dtype="float16")
    detail = keras.Input((grid[0] * UNET_SCALE, grid[1] * UNET_SCALE, 2))
    skips = [detail]
    for width in (16, 32, 96):
        skips.append(_convolve(skips[-1], width, stride=2))
    x = _project(tokens, 96) + skips.pop()
    x += _convolve(x, 96)
    x += _convolve(x, 96, dilation=2)
    pooled = layers.Concatenate()([layers.GlobalMaxPool2D()(x), layers.GlobalAvgPool2D()(x)])
    presence = layers.Dense(1)(layers.Dropout(0.3)(pooled))
    for width in (32, 16):
        x = _convolve(_upsample(x, width) + skips.pop(), width)
    x = layers.Concatenate()([_upsample(x, 6), skips.pop()])
    return keras.Model([tokens, detail], [layers.Conv2D(1, 3, padding="same")(x), presence])


def detector(grid: tuple[int, int], channels: int) -> keras.Model:
    """(tokens, picture) to maps of the logit of a mass's centre, and its log width and height."""
    tokens = keras.Input((*grid, channels), dtype="float16")
    picture = keras.Input((grid[0] * DETECTOR_SCALE, grid[1] * DETECTOR_SCALE, 1))
    x = _project(tokens, 64) + _convolve(picture, 64, size=5, stride=2)
    x += _convolve(x, 64)
    coarse = _convolve(_convolve(x, 64, stride=2), 64)
    x = _convolve(layers.SpatialDropout2D(0.1)(x + _upsample(coarse, 64)), 48)
    # Centres are rare: starting from that prior keeps the first steps stable.
    prior = keras.initializers.Constant(np.array([-4.0, 0.0, 0.0], np.float32))
    maps = layers.Conv2D(3, 3, padding="same", bias_initializer=prior)(x)
    return keras.Model([tokens, picture], layers.UpSampling2D(interpolation="bilinear")(maps))


def nuclei_unet() -> keras.Model:
    """From RGB, with sides that 4 divides, to the logits of a nucleus and of its core."""
    picture = keras.Input((None, None, 3))
    skips = [_convolve(2 * picture - 1, 12)]
    for width in (24, 48):
        skips.append(_convolve(_convolve(skips[-1], width, stride=2), width))
    x = skips.pop()
    x += _convolve(x, 48, dilation=2)
    for width in (24, 12):
        x = _convolve(_upsample(x, width) + skips.pop(), width)
    return keras.Model(picture, layers.Conv2D(2, 1)(x))


def averaged(decoders: Sequence[keras.Model], shape: tuple[int, ...] | None = None) -> keras.Model:
    """One model that gives the mean of the decoders' outputs."""
    inputs = [
        keras.Input(shape or given.shape[1:], dtype=given.dtype) for given in decoders[0].inputs
    ]
    given = inputs if len(inputs) > 1 else inputs[0]
    outputs = zip(*(keras.tree.flatten(decoder(given)) for decoder in decoders), strict=True)
    return keras.Model(inputs, [keras.ops.mean(keras.ops.stack(each), axis=0) for each in outputs])


def save_decoders(path: Path, decoders: Sequence[keras.Model]) -> None:
    tensors = {
        f"{number}.{index}": weight.astype(np.float16)
        for number, decoder in enumerate(decoders)
        for index, weight in enumerate(decoder.get_weights())
    }
    save_file(tensors, path)


def load_decoders(
    path: Path,
    build: Callable[[], keras.Model],
    backbones: Mapping[str, str | None],
    shape: tuple[int, ...] | None = None,
) -> Network:
    """The mean of the decoders in the file. `shape` fixes an input whose size is open."""
    check_weights(path.parent, backbones)

    def model() -> keras.Model:
        try:
            tensors = load_file(path)
            decoders = [build() for _ in {name.split(".")[0] for name in tensors}]
            for n, decoder in enumerate(decoders):
                decoder.set_weights([tensors[f"{n}.{i}"] for i in range(len(decoder.weights))])
        except (OSError, SafetensorError, KeyError, ValueError) as error:
            raise damaged(path.parent, path.name) from error
        return averaged(decoders, shape)

    return frozen(model, (file_digest(path), build.__qualname__, shape))
