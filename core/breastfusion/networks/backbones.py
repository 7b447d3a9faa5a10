"""The pretrained backbones by name, and the networks that are built from them."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

from breastfusion.errors import ModelError
from breastfusion.networks.convolutional.convnext import convnext
from breastfusion.networks.convolutional.densenet import densenet
from breastfusion.networks.convolutional.inception import googlenet, inception_v3
from breastfusion.networks.convolutional.mobilenet import mobilenet_v2
from breastfusion.networks.convolutional.parts import Parts, Reader
from breastfusion.networks.convolutional.plain import alexnet, alexnet_fc7, vgg, vgg_fc7
from breastfusion.networks.convolutional.resnet import resnet
from breastfusion.networks.dinov2 import Dinov2, tensors_of
from breastfusion.networks.exported import frozen
from breastfusion.networks.runtime import Network, keras, ops
from breastfusion.networks.shipped import SHIPPED_WEIGHTS
from breastfusion.networks.weights import (
    HubWeights,
    KerasWeights,
    TorchvisionWeights,
    tensor_reader,
    unusable,
)
from breastfusion.once import loaded_once

# The mean and the deviation of each channel, for pictures from 0 to 1.
Scaling = tuple[tuple[float, ...], tuple[float, ...]]
_IMAGENET: Scaling = ((0.485, 0.456, 0.406), (0.229, 0.224, 0.225))
_SIGNED: Scaling = ((0.5, 0.5, 0.5), (0.5, 0.5, 0.5))

FEATURE_MAP = "feature_map"
Family = TypeVar("Family")


@dataclass(frozen=True)
class Convolutional:
    # Its layers, filled from a torch checkpoint. None for one of `keras.applications`.
    body: Callable[[Parts, Any], Any] | None
    weights: HubWeights | TorchvisionWeights | KerasWeights
    scaling: Scaling = _IMAGENET
    # Of the pictures that it was pretrained on.
    side: int = 224
    smallest_side: int = 32
    # What its ImageNet classifier reads, if that is not the map's average.
    fc7: Callable[[Reader, Any], Any] | None = None


def _timm(model: str, revision: str = "main", sha256: str | None = None) -> HubWeights:
    return HubWeights(f"timm/{model}", revision, sha256)


def _resnet_v2(depth: int, md5: str) -> Convolutional:
    file = f"resnet/resnet{depth}v2_weights_tf_dim_ordering_tf_kernels_notop.h5"
    return Convolutional(None, KerasWeights(f"ResNet{depth}V2", file, md5), _SIGNED)


BACKBONES: dict[str, Dinov2 | Convolutional] = {
    "dinov2-small": Dinov2(
        SHIPPED_WEIGHTS["facebook/dinov2-small"],
        width=384,
        depth=12,
    ),
    "dinov2-base": Dinov2(
        SHIPPED_WEIGHTS["facebook/dinov2-base"],
        width=768,
        depth=9,
    ),
    "vgg16": Convolutional(
        partial(vgg, depths=(2, 2, 3, 3, 3)),
        SHIPPED_WEIGHTS["timm/vgg16.tv_in1k"],
        fc7=vgg_fc7,
    ),
    "vgg19": Convolutional(
        partial(vgg, depths=(2, 2, 4, 4, 4)), _timm("vgg19.tv_in1k"), fc7=vgg_fc7
    ),
    "resnet50": Convolutional(
        partial(resnet, depths=(3, 4, 6, 3)),
        SHIPPED_WEIGHTS["timm/resnet50.a1_in1k"],
    ),
    "resnet101": Convolutional(partial(resnet, depths=(3, 4, 23, 3)), _timm("resnet101.a1_in1k")),
    "resnet152": Convolutional(partial(resnet, depths=(3, 8, 36, 3)), _timm("resnet152.a1_in1k")),
    "resnet50v2": _resnet_v2(50, "fac2f116257151a9d068a22e544a4917"),
    "resnet101v2": _resnet_v2(101, "c0ed64b8031c3730f411d2eb4eea35b5"),
    "resnet152v2": _resnet_v2(152, "ed17cf2e0169df9d443503ef94b23b33"),
    "densenet121": Convolutional(
        partial(densenet, depths=(6, 12, 24, 16)),
        SHIPPED_WEIGHTS["timm/densenet121.ra_in1k"],
    ),
    "densenet169": Convolutional(
        partial(densenet, depths=(6, 12, 32, 32)), _timm("densenet169.tv_in1k")
    ),
    "densenet201": Convolutional(
        partial(densenet, depths=(6, 12, 48, 32)),
        _timm(
            "densenet201.tv_in1k",
            "8d2e0f14ef7363343a1a15d6535db01e161ab3a9",
            "0f5db56213cd09ba5b4c53ddcdab0ae1c9a11bbd8fc07f0da71b0c099b2fd971",
        ),
    ),
    "mobilenet": Convolutional(
        None, KerasWeights("MobileNet", "mobilenet/mobilenet_1_0_224_tf_no_top.h5"), _SIGNED
    ),
    "inception-v3": Convolutional(
        inception_v3,
        SHIPPED_WEIGHTS["timm/inception_v3.tv_in1k"],
        _SIGNED,
        side=299,
        smallest_side=75,
    ),
    "mobilenet-v2": Convolutional(
        mobilenet_v2,
        SHIPPED_WEIGHTS["timm/mobilenetv2_100.ra_in1k"],
    ),
    "convnext-tiny": Convolutional(
        partial(convnext, depths=(3, 3, 9, 3)),
        SHIPPED_WEIGHTS["timm/convnext_tiny.fb_in1k"],
    ),
    "convnext-small": Convolutional(
        partial(convnext, depths=(3, 3, 27, 3)), _timm("convnext_small.fb_in1k")
    ),
    "alexnet": Convolutional(
        alexnet, TorchvisionWeights("alexnet"), side=227, smallest_side=63, fc7=alexnet_fc7
    ),
    "googlenet": Convolutional(googlenet, TorchvisionWeights("googlenet"), _SIGNED),
}


def backbone(name: str, family: type[Family]) -> Family:
    known = {key: each for key, each in BACKBONES.items() if isinstance(each, family)}
    if name not in known:
        raise ModelError(f"There is no backbone named {name}. Known: {', '.join(known)}.")
    return known[name]


# Under the segmenters and the recogniser.
ENCODER = backbone("dinov2-small", Dinov2)


def encoder_sha256() -> dict[str, str | None]:
    return {ENCODER.weights.origin: ENCODER.weights.sha256}


def input_side(name: str) -> int:
    return backbone(name, Convolutional).side


@loaded_once
def encoder(shape: tuple[int, int], blocks: tuple[int, ...]) -> Network:
    """From RGB pictures of `shape`, 0 to 1, to its patch tokens at several depths."""
    return _transformer(ENCODER, shape, blocks, equivariant=False)


@loaded_once
def mirror_equivariant(name: str, side: int, blocks: tuple[int, ...]) -> Network:
    """From square RGB pictures, 0 to 1, to feature maps. A mirrored picture gives the mirrored
    map, at the cost of one pass: the network always sees the brighter side on the left."""
    return _transformer(backbone(name, Dinov2), (side, side), blocks, equivariant=True)


def _transformer(
    size: Dinov2, shape: tuple[int, int], blocks: tuple[int, ...], *, equivariant: bool
) -> Network:
    def model() -> keras.Model:
        # Imported here because it loads TensorFlow.
        from breastfusion.networks.transformer import dinov2_taps

        image = keras.Input((*shape, 3))
        if not equivariant:
            return keras.Model(image, dinov2_taps(image, size, blocks))
        leftwards = np.linspace(1, -1, shape[1], dtype=np.float32)[:, None]
        faces_left = ops.sum(image * leftwards, axis=(1, 2, 3), keepdims=True) >= 0

        def turned(grid: Any) -> Any:
            return ops.where(faces_left, grid, ops.flip(grid, axis=2))

        return keras.Model(image, turned(dinov2_taps(turned(image), size, blocks)))

    return frozen(model, (size, shape, blocks, equivariant), tensors_of(size))


def build(name: str, shape: tuple[int, int], *, pretrained: bool = True) -> keras.Model:
    """A new, trainable model from RGB pictures of `shape`, 0 to 1, to their last feature maps."""
    network = backbone(name, Convolutional)
    if min(shape) < network.smallest_side:
        raise ModelError(
            f"{name} needs pictures of at least {network.smallest_side} pixels a side, "
            f"not {shape[0]}×{shape[1]}."
        )
    path = network.weights.locate() if pretrained else None
    mean, deviation = np.array(network.scaling)
    image = keras.Input((*shape, 3), name="image")
    # In bfloat16, neighbouring grey levels would merge before they were centred.
    scaled = keras.layers.Rescaling(
        (1 / deviation).tolist(), (-mean / deviation).tolist(), name="scaling", dtype="float32"
    )(image)
    if network.body:
        features = network.body(Parts(tensor_reader(path) if path else None), scaled)
    else:
        features = _application(network.weights.origin.removeprefix("keras/"), scaled, path)
    return keras.Model(image, features, name=name.replace("-", "_"))


def _application(name: str, scaled: Any, path: Path | None) -> Any:
    model = getattr(keras.applications, name)(
        include_top=False, weights=None, input_tensor=scaled, input_shape=scaled.shape[1:]
    )
    if path:
        try:
            model.load_weights(path)
        except (OSError, KeyError, ValueError) as error:
            raise unusable(path) from error
    return model.output


def descriptor(name: str, shape: tuple[int, int]) -> keras.Model:
    """A frozen model with two outputs: the last feature map, and the penultimate vector."""
    model, network = build(name, shape), backbone(name, Convolutional)
    if network.fc7:
        vector = network.fc7(tensor_reader(network.weights.locate()), model.output)
    else:
        vector = keras.layers.GlobalAveragePooling2D(name="global_average")(model.output)
    return keras.Model(model.input, [model.output, vector], name=model.name, trainable=False)


def as_rgb(picture: NDArray[np.float32]) -> NDArray[np.float32]:
    return picture if picture.ndim == 3 else np.repeat(picture[..., None], 3, axis=-1)
