"""Features of a second picture of a finding, which shows what the first one hides."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from breastfusion.features.deep import ZonedFeatures
from breastfusion.features.measurements import Measurements
from breastfusion.features.model_input import ModelInput
from breastfusion.networks import backbones

CONTEXT = "second look"
_COVER = "second cover"


def with_context(
    model_input: ModelInput, picture: NDArray[np.float32], cover: NDArray[np.float32]
) -> ModelInput:
    return replace(model_input, extras={CONTEXT: picture, _COVER: cover})


@dataclass(frozen=True)
class ContextFeatures(ZonedFeatures):
    def __call__(self, model_inputs: Sequence[ModelInput]) -> list[Measurements]:
        (maps,) = self.network()(self.pictures(model_inputs))
        return [
            Measurements({}, {CONTEXT: self.pooled(each, model_input.extras[_COVER])})
            for model_input, each in zip(model_inputs, maps, strict=True)
        ]

    def pictures(self, model_inputs: Sequence[ModelInput]) -> NDArray[np.float32]:
        return np.stack([backbones.as_rgb(each.extras[CONTEXT]) for each in model_inputs])
