"""The convolutional backbones by name, each with its ImageNet weights."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from breastfusion.errors import ModelError
from breastfusion.networks.convolutional.convnext import convnext
from breastfusion.networks.convolutional.densenet import densenet
from breastfusion.networks.convolutional.googlenet import googlenet
from breastfusion.networks.convolutional.inception import inception_v3
from breastfusion.networks.convolutional.mobilenet import mobilenet_v2
from breastfusion.networks.convolutional.parts import Parts, Reader
from breastfusion.networks.convolutional.plain import alexnet, alexnet_fc7, vgg, vgg_fc7
from breastfusion.networks.convolutional.resnet import resnet
from breastfusion.networks.runtime import keras
from breastfusion.networks.weights import (
    HubWeights,
    KerasWeights,
    TorchvisionWeights,
    checksum,
    tensor_reader,
    unusable,
)

# The mean and the deviation of each channel, for pictures from 0 to 1.
Scaling = tuple[tuple[float, ...], tuple[float, ...]]
_IMAGENET: Scaling = ((0.485, 0.456, 0.406), (0.229, 0.224, 0.225))
_SIGNED: Scaling = ((0.5, 0.5, 0.5), (0.5, 0.5, 0.5))


def _global_average(features: Any) -> Any:
    return keras.layers.GlobalAveragePooling2D(name="global_average")(features)


@dataclass(frozen=True)
class _Ported:
    """A network whose weights were trained in torch."""

    body: Callable[[Parts, Any], Any]
    weights: HubWeights | TorchvisionWeights
    scaling: Scaling = _IMAGENET
    side: int = 224
    smallest_side: int = 32
    fc7: Callable[[Reader, Any], Any] | None = None

    def features(self, scaled: Any, pretrained: bool) -> Any:
        read = tensor_reader(self.weights.locate()) if pretrained else None
        return self.body(Parts(read), scaled)

    def vector(self, features: Any) -> Any:
        if self.fc7 is None:
            return _global_average(features)
        return self.fc7(tensor_reader(self.weights.locate()), features)


@dataclass(frozen=True)
class _Application:
    """One of `keras.applications`, with Keras' own weights."""

    weights: KerasWeights
    scaling: Scaling = _SIGNED
    side: int = 224
    smallest_side: int = 32

    def features(self, scaled: Any, pretrained: bool) -> Any:
        path = self.weights.locate() if pretrained else None
        application = getattr(keras.applications, self.weights.application)
        model = application(
            include_top=False, weights=None, input_tensor=scaled, input_shape=scaled.shape[1:]
        )
        if path:
            try:
                model.load_weights(path)
            except (OSError, KeyError, ValueError) as error:
                raise unusable(path) from error
        return model.output

    def vector(self, features: Any) -> Any:
        return _global_average(features)


def _timm(model: str, revision: str = "main", sha256: str | None = None) -> HubWeights:
    return HubWeights(f"timm/{model}", revision, sha256)


def _resnet_v2(depth: int, md5: str) -> _Application:
    file = f"resnet/resnet{depth}v2_weights_tf_dim_ordering_tf_kernels_notop.h5"
    return _Application(KerasWeights(f"ResNet{depth}V2", file, md5))


_BACKBONES: dict[str, _Ported | _Application] = {
    "vgg16": _Ported(
        partial(vgg, depths=(2, 2, 3, 3, 3)),
        _timm(
            "vgg16.tv_in1k",
            "b8d8aa2dd860af9233c8c67385a8097fd6c35d3f",
            "57b026918159a6bf9faf8405c3a551903768e7138989d9c6224a14227203fad8",
        ),
        fc7=vgg_fc7,
    ),
    "vgg19": _Ported(partial(vgg, depths=(2, 2, 4, 4, 4)), _timm("vgg19.tv_in1k"), fc7=vgg_fc7),
    "resnet50": _Ported(
        partial(resnet, depths=(3, 4, 6, 3)),
        _timm(
            "resnet50.a1_in1k",
            "767268603ca0cb0bfe326fa87277f19c419566ef",
            "773525d5821de224f8f30c33377b7a795d7863e08522698200d3217d3f2a41bb",
        ),
    ),
    "resnet101": _Ported(partial(resnet, depths=(3, 4, 23, 3)), _timm("resnet101.a1_in1k")),
    "resnet152": _Ported(partial(resnet, depths=(3, 8, 36, 3)), _timm("resnet152.a1_in1k")),
    "resnet50v2": _resnet_v2(50, "fac2f116257151a9d068a22e544a4917"),
    "resnet101v2": _resnet_v2(101, "c0ed64b8031c3730f411d2eb4eea35b5"),
    "resnet152v2": _resnet_v2(152, "ed17cf2e0169df9d443503ef94b23b33"),
    "densenet121": _Ported(
        partial(densenet, depths=(6, 12, 24, 16)),
        _timm(
            "densenet121.ra_in1k",
            "92007b6200e0b4a4fe68cb4e3947022a928aaaae",
            "eae900d8ae5b3716efa7f443fcc692aeb5a7f01f72581835c03c8c495f9eda10",
        ),
    ),
    "densenet169": _Ported(partial(densenet, depths=(6, 12, 32, 32)), _timm("densenet169.tv_in1k")),
    "densenet201": _Ported(
        partial(densenet, depths=(6, 12, 48, 32)),
        _timm(
            "densenet201.tv_in1k",
            "8d2e0f14ef7363343a1a15d6535db01e161ab3a9",
            "0f5db56213cd09ba5b4c53ddcdab0ae1c9a11bbd8fc07f0da71b0c099b2fd971",
        ),
    ),
    "mobilenet": _Application(
        KerasWeights("MobileNet", "mobilenet/mobilenet_1_0_224_tf_no_top.h5")
    ),
    "inception-v3": _Ported(
        inception_v3,
        _timm(
            "inception_v3.tv_in1k",
            "393d84cc85c467d8fbc0dc81a65c04e87a32572c",
            "9c452c63a67fd03a38a78c401ba12d4be0e926df63c93403de3a29f6df20fefb",
        ),
        _SIGNED,
        side=299,
        smallest_side=75,
    ),
    "mobilenet-v2": _Ported(
        mobilenet_v2,
        _timm(
            "mobilenetv2_100.ra_in1k",
            "5afa12513b048c79b9147a5d210e9bdc50035481",
            "55ea4fb3a96010b933710ebf44fc965b070d5cd054d3f35e44f2d1320b4a714e",
        ),
    ),
    "convnext-tiny": _Ported(
        partial(convnext, depths=(3, 3, 9, 3)),
        _timm(
            "convnext_tiny.fb_in1k",
            "b43a6303c9fcf176d2d707478a128c2c91e93528",
            "08b9dc9c3a3a29421de7996761e176501896d1ae7fc3085cf56a643772329276",
        ),
    ),
    "convnext-small": _Ported(
        partial(convnext, depths=(3, 3, 27, 3)), _timm("convnext_small.fb_in1k")
    ),
    "alexnet": _Ported(
        alexnet, TorchvisionWeights("alexnet"), side=227, smallest_side=63, fc7=alexnet_fc7
    ),
    "googlenet": _Ported(googlenet, TorchvisionWeights("googlenet"), _SIGNED),
}

NAMES: tuple[str, ...] = tuple(_BACKBONES)


def input_side(name: str) -> int:
    """The size of the pictures that it was pretrained on."""
    return _named(name).side


def origin(name: str) -> str:
    return _named(name).weights.origin


def weights_digest(name: str) -> str:
    """Of the weights file in use, so that a model can refuse others than it was trained on."""
    return checksum(_named(name).weights.locate())


def build(name: str, shape: tuple[int, int], *, pretrained: bool = True) -> keras.Model:
    """A new, trainable model from RGB pictures of `shape`, 0 to 1, to their last feature maps."""
    backbone = _named(name)
    if min(shape) < backbone.smallest_side:
        raise ModelError(
            f"{name} needs pictures of at least {backbone.smallest_side} pixels a side, "
            f"not {shape[0]}×{shape[1]}."
        )
    mean, deviation = np.array(backbone.scaling)
    image = keras.Input((*shape, 3), name="image")
    # In bfloat16, neighbouring grey levels would merge before they were centred.
    scaled = keras.layers.Rescaling(
        (1 / deviation).tolist(), (-mean / deviation).tolist(), name="scaling", dtype="float32"
    )(image)
    return keras.Model(image, backbone.features(scaled, pretrained), name=name.replace("-", "_"))


def descriptor(name: str, shape: tuple[int, int]) -> keras.Model:
    """A frozen model with two outputs: the last feature map, and the penultimate vector."""
    model = build(name, shape)
    outputs = [model.output, _named(name).vector(model.output)]
    return keras.Model(model.input, outputs, name=model.name, trainable=False)


def _named(name: str) -> _Ported | _Application:
    if name not in _BACKBONES:
        raise ModelError(f"There is no backbone named {name}. Known: {', '.join(NAMES)}.")
    return _BACKBONES[name]
