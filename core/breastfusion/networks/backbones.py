"""The frozen backbones, each built once and shared by every model and member."""

import threading
from functools import cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from breastfusion.errors import ModelError
from breastfusion.networks.dinov2 import dinov2_small, dinov2_taps
from breastfusion.networks.resnet import resnet50
from breastfusion.networks.runtime import CompiledNetwork, keras

INPUT_SIZE = 224
FEATURE_MAP = "feature_map"

_BACKBONES = {"dinov2-small": dinov2_small, "resnet50": resnet50}
_IMAGENET_MEAN = np.array([0.485, 0.456, 0.406], np.float32)
_IMAGENET_DEVIATION = np.array([0.229, 0.224, 0.225], np.float32)

# The warm-up thread and a first case may ask for the same network at once.
_building = threading.Lock()


def backbone(name: str) -> CompiledNetwork:
    """From RGB pictures of `INPUT_SIZE`, 0 to 1, to their last feature maps."""
    if name not in _BACKBONES:
        raise ModelError(f"There is no backbone named {name}. Known: {', '.join(_BACKBONES)}.")
    with _building:
        return _backbone(name)


def encoder(shape: tuple[int, int], blocks: tuple[int, ...]) -> CompiledNetwork:
    """From RGB pictures of `shape` to DINOv2's patch tokens at several depths, for a segmenter."""
    with _building:
        return _encoder(shape, blocks)


def as_rgb(pictures: NDArray[np.float32]) -> NDArray[np.float32]:
    return pictures if pictures.ndim == 4 else np.repeat(pictures[..., None], 3, axis=-1)


def _standardised(image: Any) -> Any:
    return keras.layers.Rescaling(1 / _IMAGENET_DEVIATION, -_IMAGENET_MEAN / _IMAGENET_DEVIATION)(
        image
    )


@cache
def _backbone(name: str) -> CompiledNetwork:
    image = keras.Input((INPUT_SIZE, INPUT_SIZE, 3))
    features = keras.layers.Identity(name=FEATURE_MAP)(_BACKBONES[name](_standardised(image)))
    return CompiledNetwork(keras.Model(image, features))


@cache
def _encoder(shape: tuple[int, int], blocks: tuple[int, ...]) -> CompiledNetwork:
    image = keras.Input((*shape, 3))
    return CompiledNetwork(keras.Model(image, dinov2_taps(_standardised(image), blocks)))
