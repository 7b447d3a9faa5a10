"""The frozen backbones, each built once and shared by every model and member."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from breastfusion.networks import dinov2
from breastfusion.networks.runtime import CompiledNetwork, keras
from breastfusion.once import loaded_once

FEATURE_MAP = "feature_map"

_SIZES = {"dinov2-small": dinov2.SMALL, "dinov2-base": dinov2.BASE}
_IMAGENET_MEAN = np.array([0.485, 0.456, 0.406], np.float32)
_IMAGENET_DEVIATION = np.array([0.229, 0.224, 0.225], np.float32)


@loaded_once
def backbone(name: str, side: int, blocks: tuple[int, ...]) -> CompiledNetwork:
    """From square RGB pictures, 0 to 1, to feature maps. A mirrored picture gives the mirrored
    map, at the cost of one pass: the network always sees the brighter side on the left."""
    image = keras.Input((side, side, 3))
    leftwards = np.linspace(1, -1, side, dtype=np.float32)[:, None]
    faces_left = keras.ops.sum(image * leftwards, axis=(1, 2, 3), keepdims=True) >= 0

    def turned(grid: Any) -> Any:
        return keras.ops.where(faces_left, grid, keras.ops.flip(grid, axis=2))

    features = turned(dinov2.dinov2_taps(_standardised(turned(image)), _SIZES[name], blocks))
    return CompiledNetwork(keras.Model(image, features))


@loaded_once
def encoder(shape: tuple[int, int], blocks: tuple[int, ...]) -> CompiledNetwork:
    """From RGB pictures of `shape` to DINOv2-small's patch tokens at several depths."""
    image = keras.Input((*shape, 3))
    tokens = dinov2.dinov2_taps(_standardised(image), dinov2.SMALL, blocks)
    return CompiledNetwork(keras.Model(image, tokens))


def hub_id(name: str) -> str:
    return _SIZES[name].weights.hub_id


def sha256(name: str) -> str | None:
    return _SIZES[name].weights.sha256


def encoder_sha256() -> dict[str, str | None]:
    return {dinov2.SMALL.weights.hub_id: dinov2.SMALL.weights.sha256}


def as_rgb(picture: NDArray[np.float32]) -> NDArray[np.float32]:
    return picture if picture.ndim == 3 else np.repeat(picture[..., None], 3, axis=-1)


def _standardised(image: Any) -> Any:
    scale = 1 / _IMAGENET_DEVIATION
    return keras.layers.Rescaling(scale, -_IMAGENET_MEAN * scale)(image)
