"""The frozen part of a network that is fine-tuned, run once for each picture and not each epoch."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from breastfusion.features.deep import DeepExtractor
from breastfusion.features.measurements import Measurements
from breastfusion.features.model_input import ModelInput
from breastfusion.networks.convolutional import catalogue
from breastfusion.networks.convolutional.splitting import layer_count, split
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
        whole = catalogue.build(self.backbone, self.shape, pretrained=self.pretrained)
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
