"""The frozen backbones, each built once and shared by every model and member."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from breastfusion.errors import ModelError
from breastfusion.networks import dinov2
from breastfusion.networks.runtime import CompiledNetwork, keras
from breastfusion.once import loaded_once

INPUT_SIZE = 224
FEATURE_MAP = "feature_map"

_BACKBONES = {"dinov2-small": (dinov2.dinov2_small, dinov2.WEIGHTS)}
_IMAGENET_MEAN = np.array([0.485, 0.456, 0.406], np.float32)
_IMAGENET_DEVIATION = np.array([0.229, 0.224, 0.225], np.float32)


@loaded_once
def backbone(name: str) -> CompiledNetwork:
    """From RGB pictures of `INPUT_SIZE`, 0 to 1, to their last feature maps."""
    if name not in _BACKBONES:
        raise ModelError(f"There is no backbone named {name}. Known: {', '.join(_BACKBONES)}.")
    image = keras.Input((INPUT_SIZE, INPUT_SIZE, 3))
    build, _ = _BACKBONES[name]
    features = keras.layers.Identity(name=FEATURE_MAP)(build(_standardised(image)))
    return CompiledNetwork(keras.Model(image, features))


@loaded_once
def encoder(shape: tuple[int, int], blocks: tuple[int, ...]) -> CompiledNetwork:
    """From RGB pictures of `shape` to DINOv2's patch tokens at several depths."""
    image = keras.Input((*shape, 3))
    return CompiledNetwork(keras.Model(image, dinov2.dinov2_taps(_standardised(image), blocks)))


def hub_id(name: str) -> str:
    _, weights = _BACKBONES[name]
    return weights.hub_id


def as_rgb(picture: NDArray[np.float32]) -> NDArray[np.float32]:
    return picture if picture.ndim == 3 else np.repeat(picture[..., None], 3, axis=-1)


def _standardised(image: Any) -> Any:
    scale = 1 / _IMAGENET_DEVIATION
    return keras.layers.Rescaling(scale, -_IMAGENET_MEAN * scale)(image)
