"""Radiomics of a whole breast's dense and non-dense regions, and how it was exposed."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from breastfusion.features.measurements import Measurements
from breastfusion.features.model_input import ModelInput
from breastfusion.features.radiomics import engine
from breastfusion.features.radiomics.settings import RadiomicsSettings

# The blocks. A model input's extras hold ACQUIRED, TISSUE, and a mask for each of REGIONS.
REGIONS = ("dense", "non-dense")
ACQUIRED = "acquisition"
TISSUE = "tissue"

_SETTINGS = RadiomicsSettings(
    image_types=("Original", "Wavelet"), feature_classes=("shape2D", "firstorder", "glcm")
)


@dataclass(frozen=True)
class BreastRadiomics:
    def __call__(self, model_inputs: Sequence[ModelInput]) -> list[Measurements]:
        return [self._measured(model_input) for model_input in model_inputs]

    def _measured(self, model_input: ModelInput) -> Measurements:
        extras = model_input.extras
        blocks = {ACQUIRED: extras[ACQUIRED]}
        for region in REGIONS:
            values = np.array([*engine.extract(extras[TISSUE], extras[region], _SETTINGS).values()])
            blocks[region] = np.where(np.isfinite(values), values, np.nan)
        return Measurements({}, blocks)
