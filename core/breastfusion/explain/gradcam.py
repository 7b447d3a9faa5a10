"""Grad-CAM (Selvaraju 2017) from the pass that gave the features."""

from typing import TYPE_CHECKING, cast

import numpy as np

from breastfusion.features.deep import DeepExtractor
from breastfusion.features.measurements import Measurements
from breastfusion.features.model_input import ModelInput
from breastfusion.learning.members import LogisticHead
from breastfusion.learning.training_set import Floats, Table
from breastfusion.models.folder import Model
from breastfusion.models.recipe import HEAD
from breastfusion.records.heat_map import HeatMap

if TYPE_CHECKING:
    from breastfusion.learning.fine_tuning import FineTuning


def explained(model: Model) -> "tuple[LogisticHead | FineTuning, DeepExtractor]":
    """The member or auxiliary head that reads the feature map, and the backbone under it."""
    head = model.ensemble.parts_[HEAD]
    extractors = model.recipe.deep_extractors
    if isinstance(head, LogisticHead):
        return head, next(each for each in extractors if each.backbone == head.backbones[0])
    return cast("FineTuning", head), extractors[0]


def gradcam(
    model: Model, measured: Measurements, model_input: ModelInput, outline: str = ""
) -> HeatMap:
    head, extractor = explained(model)
    table = model.table([measured])
    if not isinstance(head, LogisticHead):
        return HeatMap.over(model_input, head.evidence(table)[0])
    features = measured.feature_maps[extractor.backbone]
    zones = extractor.zones(model_input.cover, features.shape[:2])
    weights = head_weights(model, head, table, outline).reshape(len(zones), -1)
    # Grad-CAM of the map that is pooled: less its training mean, and weighted by zone.
    pushes = features @ weights.T - (head.mean_.reshape(weights.shape) * weights).sum(axis=1)
    return HeatMap.over(model_input, np.einsum("yxz,zyx->yx", pushes, zones))


def explains_verdict(model: Model) -> bool:
    """Otherwise its members have no gradient, and the map is that of one network."""
    return model.recipe.spec is not None


def head_weights(model: Model, head: LogisticHead, table: Table, outline: str) -> Floats:
    """How the log-odds that are explained change with each pooled feature."""
    if not explains_verdict(model):
        return head.coef_
    return model.ensemble.gradient(table, head.backbones[0], outline)
