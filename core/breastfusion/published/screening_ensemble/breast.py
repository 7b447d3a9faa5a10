"""The whole breast as one finding: its grey levels, its dense and non-dense regions, and their
radiomics."""

from collections.abc import Sequence
from dataclasses import dataclass

import cv2
import numpy as np
from numpy.typing import NDArray

from breastfusion.features.measurements import Measurements
from breastfusion.features.model_input import ModelInput
from breastfusion.features.radiomics import engine
from breastfusion.features.radiomics.settings import RadiomicsSettings
from breastfusion.imaging.region import Region
from breastfusion.modalities.locating import is_measurable
from breastfusion.modalities.mammography.breast import find_breast
from breastfusion.preprocessing.cleaning import Cleaned
from breastfusion.preprocessing.step import Step
from breastfusion.records.located import Located

Mask = NDArray[np.bool_]
Grey = NDArray[np.float32]

PERIPHERY_MM = 2.0
_SHARES = np.linspace(0, 1, 256)
_LEVELS = 4096
_ENOUGH_PIXELS = 100_000

# The blocks. A model input's extras hold ACQUIRED, TISSUE, and a mask for each of REGIONS.
REGIONS = ("dense", "non-dense")
ACQUIRED = "acquisition"
TISSUE = "tissue"

_SETTINGS = RadiomicsSettings(
    image_types=("Original", "Wavelet"), feature_classes=("shape2D", "firstorder", "glcm")
)


def whole_breast(image: Cleaned) -> Located:
    breast = find_breast(image.picture)
    body = breast.mask | breast.pectoral
    regions = [Region.from_mask(body)] if body.any() else []
    return Located([each for each in regions if is_measurable(each.box)], "The whole breast")


def dense_and_not(grey: NDArray[np.float32], breast: Mask, pixel_mm: float) -> tuple[Mask, Mask]:
    """The halves above and below the median, without the periphery. The chest wall is on the
    left, and is no periphery."""
    framed = np.pad(breast, ((1, 1), (0, 1))).astype(np.uint8)
    depth = cv2.distanceTransform(framed, cv2.DIST_L2, 5)[1:-1, :-1] * pixel_mm
    inner = depth > PERIPHERY_MM
    if inner.sum() < breast.sum() / 10:
        inner = breast
    dense = inner & (grey > np.median(grey[inner]))
    return dense, inner & ~dense


def quantiles(grey: Grey, inside: NDArray[np.bool_]) -> Grey:
    stride = max(round((grey.size / _ENOUGH_PIXELS) ** 0.5), 1)
    values = grey[::stride, ::stride][inside[::stride, ::stride]]
    return np.quantile(values if values.size else grey[inside], _SHARES).astype(np.float32)


def match_histogram(grey: Grey, inside: NDArray[np.bool_], reference: Grey) -> Step:
    """`reference` are `quantiles`. What is not `inside` becomes black."""
    own, ties = np.unique(quantiles(grey, inside), return_inverse=True)
    matched = np.bincount(ties, reference) / np.bincount(ties)
    table = np.interp(np.linspace(0, 1, _LEVELS), own, matched).astype(np.float32)
    picture = table[(grey * (_LEVELS - 1) + 0.5).astype(np.uint16)] * inside
    return Step("Match the histogram", picture, {"to": "the mean of the training breasts"})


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
