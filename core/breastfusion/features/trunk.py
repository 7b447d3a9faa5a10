"""The frozen part of a network that is fine-tuned, run once for each picture and not each epoch."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from breastfusion.features.deep import DeepExtractor
from breastfusion.features.measurements import Measurements
from breastfusion.features.model_input import ModelInput
from breastfusion.networks import backbones
from breastfusion.networks.runtime import CompiledNetwork, keras
from breastfusion.once import loaded_once

TRUNK = "trunk"
_LARGEST = np.finfo(np.float16).max


@dataclass(frozen=True)
class Trunk(DeepExtractor):
    shape: tuple[int, int]
    # How many of the last layers are tuned: a count, or up to 1 a share of them.
    tuned: float
    pretrained: bool = True
    # False where the pictures change each epoch. The block is then the picture itself.
    reused: bool = True
    # The picture, or a map fine enough to rebuild it from.
    cacheable: ClassVar[bool] = False

    def __call__(self, model_inputs: Sequence[ModelInput]) -> list[Measurements]:
        (outputs,) = self.network()(self.pictures(model_inputs))
        halves = outputs.clip(-_LARGEST, _LARGEST).astype(np.float16)
        return [Measurements({}, {TRUNK: each}) for each in halves]

    def network(self) -> CompiledNetwork:
        return _frozen_part(self)

    def weights_digest(self) -> str:
        return super().weights_digest() if self.pretrained else ""

    def build(self) -> tuple[keras.Model, keras.Model, keras.Model]:
        """New layers, as three models that share them: all, the frozen part, and the rest."""
        whole = backbones.build(self.backbone, self.shape, pretrained=self.pretrained)
        count = round(self.tuned * layer_count(whole)) if self.tuned <= 1 else int(self.tuned)
        # Random layers must not stay frozen.
        trunk, top = split(whole, count if self.pretrained else layer_count(whole))
        if self.reused:
            return whole, trunk, top
        picture = keras.Input((*self.shape, 3))
        return whole, keras.Model(picture, keras.layers.Identity()(picture)), whole


@loaded_once
def _frozen_part(trunk: Trunk) -> CompiledNetwork:
    return CompiledNetwork(trunk.build()[1])


def layer_count(model: keras.Model) -> int:
    """As `len(model.layers)` of a Keras application: the input and its scaling count as one."""
    return len(model.layers) - 1


def split(model: keras.Model, tuned: int) -> tuple[keras.Model, keras.Model]:
    """(trunk, top), which share the model's layers. Only the last `tuned` stay trainable.

    A cut cannot cross a skip connection, so the top may begin with a few frozen layers.
    """
    if tuned < 0:
        raise ValueError(f"The number of tuned layers cannot be negative: {tuned}.")
    layers = model.layers
    # The input and its scaling always belong to the trunk.
    frozen = max(len(layers) - tuned, 2)
    for index, layer in enumerate(layers):
        layer.trainable = index >= frozen
    cut = layers[_last_cut(layers, frozen)].output
    trunk = keras.Model(model.input, cut, name=f"{model.name}_trunk", trainable=False)
    output = model.output if tuned else keras.layers.Identity(name="untuned")(cut)
    return trunk, keras.Model(cut, output, name=f"{model.name}_top")


def _last_cut(layers: list[keras.Layer], frozen: int) -> int:
    """The last of the frozen layers whose output is all that the later layers read."""
    position = {id(layer.output): index for index, layer in enumerate(layers)}
    earliest_read = len(layers)
    for index in range(len(layers) - 1, 1, -1):
        if index < frozen and earliest_read >= index:
            return index
        sources = (position[id(tensor)] for tensor in keras.tree.flatten(layers[index].input))
        earliest_read = min(earliest_read, *sources)
    return 1
