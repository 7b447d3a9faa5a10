"""Grad-CAM (Selvaraju 2017) from the pass that gave the features."""

from typing import Protocol, cast

import numpy as np
from numpy.typing import NDArray

from breastfusion.features.deep import DeepExtractor
from breastfusion.features.measurements import Measurements
from breastfusion.features.model_input import ModelInput
from breastfusion.learning.members import Linear
from breastfusion.learning.training_set import Floats, Table
from breastfusion.models.folder import Model
from breastfusion.models.recipe import HEAD
from breastfusion.networks.runtime import keras
from breastfusion.records.heat_map import HeatMap


class Network(Protocol):
    """A fine-tuned member."""

    def evidence(self, table: Table) -> NDArray[np.float32]: ...

    def flat(self, table: Table) -> keras.Model: ...


def explained(model: Model) -> tuple[Linear | Network, DeepExtractor]:
    """The member or auxiliary head that the heat map explains, and the backbone under it."""
    head = {**model.ensemble.members, **model.ensemble.auxiliary_heads}[HEAD]
    extractors = model.recipe.deep_extractors
    if isinstance(head, Linear):
        return head, next(each for each in extractors if each.backbone == head.backbones[0])
    return cast(Network, head), extractors[0]


def gradcam(model: Model, measured: Measurements, model_input: ModelInput) -> HeatMap:
    head, extractor = explained(model)
    if not isinstance(head, Linear):
        return HeatMap.over(model_input, head.evidence(model.table([measured]))[0])
    features = measured.feature_maps[extractor.backbone]
    zones = extractor.zones(model_input.cover, features.shape[:2])
    return HeatMap.over(model_input, shares_of_logit(head, features, zones))


def shares_of_logit(
    head: Linear, features: NDArray[np.float32], zones: NDArray[np.float32]
) -> Floats:
    """What each cell adds to the logit of an average finding. It is Grad-CAM of the map that is
    pooled: centred, and weighted by zone. The gradient there is the head's weights."""
    by_zone = (len(zones), -1)
    weights, mean = head.weights.reshape(by_zone), head.mean.reshape(by_zone)
    pushes = features @ weights.T - (mean * weights).sum(axis=1)
    return np.einsum("yxz,zyx->yx", pushes, zones)
