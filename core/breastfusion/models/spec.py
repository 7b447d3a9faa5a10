"""A default model as plain values, which its card keeps: crop, backbones and members.

No default here may change, so a folder scores the same whatever a later release would choose.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import msgspec
import numpy as np
from scipy.special import logit

from breastfusion.features.deep import ContextFeatures, FieldFeatures, ZonedFeatures, with_context
from breastfusion.features.measurements import Measurements
from breastfusion.features.model_input import ModelInput
from breastfusion.imaging.region import Box, Region
from breastfusion.learning.ensemble import Ensemble
from breastfusion.learning.kernel import KernelFusion
from breastfusion.learning.members import BoostedRadiomics, LinearRadiomics, LogisticHead
from breastfusion.learning.training_set import CONFIDENCE
from breastfusion.models.crops import even_lesion_input, field_input, lesion_input, tissue_input
from breastfusion.models.recipe import HEAD, RADIOMICS_MEMBER, TILE_SIDE
from breastfusion.preprocessing.cleaning import Cleaned
from breastfusion.preprocessing.geometry import cut, resized, square_around
from breastfusion.preprocessing.intensity import expose, stretch

FUSION = "fusion"
_SUMMARY = (
    "The calibrated mean of three members: {} on selected radiomics, a logistic head on frozen "
    "DINOv2 features, and a kernel regression on both."
)


@dataclass(frozen=True, kw_only=True)
class Crop:
    """A picture of a finding, and the backbone that reads it."""

    # A square this many times the lesion's longer side. None for a tile, which is taken whole.
    scale: float | None
    # The most pixels across that it is given, before it is resized to `side`.
    finest: int | None
    side: int
    backbone: str
    blocks: tuple[int, ...]
    # Whether padding, mirroring, and a scanner's gamma or a laboratory's colours are undone.
    normalised: bool = False
    # A normalised tile is also read in parts of about this many pixels across.
    part: int | None = None
    # Whether bare glass in such a tile is filled with copies of its tissue.
    fills_glass: bool = False


@dataclass(frozen=True, kw_only=True)
class ModelSpec:
    """A default is what folders did before the field was there."""

    crop: Crop
    # A second, wider one, for the fusion alone.
    context: Crop | None
    # The inverse of the logistic head's penalty.
    head_strength: float
    # As in `KernelFusion`.
    fusion_shares: dict[str, float]
    fusion_penalty: float
    fusion_curvature: float
    # Against one for each of the other two members, unless left-out sources decide the votes.
    fusion_votes: int
    # Or else trees.
    linear_radiomics: bool = False
    # As in `Recipe`.
    tile_side: int = TILE_SIDE
    pools_findings: bool = False
    # As in `Ensemble`.
    weighs_marks: bool = False


def recipe_fields(described: ModelSpec | dict[str, Any]) -> dict[str, Any]:
    """The fields of a `Recipe` that it decides."""
    spec = msgspec.convert(described, ModelSpec)
    crop, wider = spec.crop, spec.context
    features = FieldFeatures if crop.part else ZonedFeatures
    extractors = [features(crop.backbone, crop.blocks, crop.side, crop.scale is not None)]
    if wider:
        extractors.append(ContextFeatures(wider.backbone, wider.blocks, wider.side))
    members: dict[str, Any] = {
        RADIOMICS_MEMBER: LinearRadiomics() if spec.linear_radiomics else BoostedRadiomics(),
        HEAD: LogisticHead((crop.backbone,), spec.head_strength),
        FUSION: KernelFusion(spec.fusion_shares, spec.fusion_penalty, spec.fusion_curvature),
    }
    return {
        "summary": _SUMMARY.format("logistic regression" if spec.linear_radiomics else "CatBoost"),
        "spec": msgspec.to_builtins(spec),
        "model_input": partial(_model_input, spec=spec),
        "extractors": (*extractors, *[Confidence()] * spec.weighs_marks),
        "ensemble": Ensemble(
            members,
            votes={FUSION: spec.fusion_votes},
            by_outline=True,
            by_source=True,
            weighs_marks=spec.weighs_marks,
        ),
        "tile_side": spec.tile_side,
        "pools_findings": spec.pools_findings,
        "mirror_invariant": crop.normalised,
    }


@dataclass(frozen=True)
class Confidence:
    """The detector's, as a block of features."""

    def __call__(self, model_inputs: Sequence[ModelInput]) -> list[Measurements]:
        return [
            Measurements({}, {CONFIDENCE: each.extras.get(CONFIDENCE, np.zeros(1))})
            for each in model_inputs
        ]


def _model_input(image: Cleaned, region: Region, *, spec: ModelSpec) -> ModelInput:
    crops = _crops(image, region, spec)
    if not (spec.weighs_marks and region.confidence):
        return crops
    sure = logit(np.clip([region.confidence], 1e-4, 1 - 1e-4))
    return replace(crops, extras={**crops.extras, CONFIDENCE: sure})


def _crops(image: Cleaned, region: Region, spec: ModelSpec) -> ModelInput:
    if spec.crop.part:
        return field_input(image, region, part=spec.crop.part, fills_glass=spec.crop.fills_glass)
    if spec.crop.normalised and spec.crop.scale:
        first, *wider = (
            even_lesion_input(image, region, context=each.scale, side=each.side, finest=each.finest)
            for each in (spec.crop, spec.context)
            if each and each.scale
        )
        return with_context(first, wider[0].picture, wider[0].cover) if wider else first
    if spec.crop.scale is None:
        tile = tissue_input(image, region)
        return replace(tile, steps=(*tile.steps, expose(tile.picture)))
    first = lesion_input(image, region, context=spec.crop.scale, finest=spec.crop.finest)
    if not (spec.context and spec.context.scale):
        return first
    is_crop = region.box == Box.whole(image.picture.shape)
    frame = region.box if is_crop else square_around(region.box, spec.context.scale)
    shape = (spec.context.side, spec.context.side)
    valid = np.ones(image.picture.shape, bool) if image.valid is None else image.valid
    counted = resized(cut(valid, frame), shape) > 0.99
    picture = stretch(resized(cut(image.picture, frame), shape), counted).picture
    return with_context(first, picture, resized(region.within(frame), shape))
