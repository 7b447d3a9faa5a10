"""Grad-CAM (Selvaraju 2017) from the pass that gave the embedding."""

from typing import cast

import numpy as np
from numpy.typing import NDArray

from breastfusion.explain.heat_map import HeatMap
from breastfusion.features.measurements import Measurements
from breastfusion.features.pooling import ZONES
from breastfusion.imaging.region import Box
from breastfusion.learning.members import Linear
from breastfusion.recipes.model import Model
from breastfusion.recipes.recipe import HEAD


def deep_head(model: Model) -> tuple[str, NDArray[np.float64], float]:
    """The deep member's backbone, its weights by zone and channel, and its bias."""
    head = cast(Linear, model.ensemble.members[HEAD])
    weights, bias = head.line()
    return head.backbones[0], weights.reshape(len(ZONES), -1), bias


def gradcam(model: Model, measured: Measurements, frame: Box) -> HeatMap:
    """The logit is linear in the feature map, and each zone's weights add up to 1. So the mean
    gradient of a channel is its weights summed over the zones, with no backward pass."""
    backbone, weights, _ = deep_head(model)
    return HeatMap.from_evidence(frame, measured.feature_maps[backbone] @ weights.sum(axis=0))
