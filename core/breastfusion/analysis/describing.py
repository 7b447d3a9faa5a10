"""Proposing descriptors, from the features that a finding's score has needed anyway."""

import numpy as np
from numpy.typing import NDArray

from breastfusion.features.measurements import Measurements
from breastfusion.features.model_input import ModelInput
from breastfusion.modalities.profile import profile_of
from breastfusion.models.descriptors import DescriptorHeads, shipped_heads
from breastfusion.models.folder import Model
from breastfusion.models.recipe import Recipe
from breastfusion.preprocessing.cleaning import Cleaned
from breastfusion.records.descriptors import Proposal


def describe_finding(
    model: Model, measured: Measurements, model_input: ModelInput
) -> dict[str, Proposal]:
    if (heads := _heads_for(model)) is None:
        return {}
    features = finding_features(model.recipe, measured, model_input)
    return heads.propose(profile_of(model.recipe.modality).lexicon.finding, features)


def describe_image(model: Model, image: Cleaned) -> dict[str, Proposal]:
    lexicon, heads = profile_of(model.recipe.modality).lexicon, _heads_for(model)
    features = lexicon.image_features(image.picture) if heads and lexicon.image_features else None
    return {} if heads is None or features is None else heads.propose(lexicon.image, features)


def finding_features(
    recipe: Recipe, measured: Measurements, model_input: ModelInput
) -> NDArray[np.float32]:
    """The backbone's, and then the outline's geometry."""
    deep = measured.blocks[recipe.deep_extractors[0].backbone]
    return np.concatenate([deep, profile_of(recipe.modality).lexicon.geometry(model_input)])


def _heads_for(model: Model) -> DescriptorHeads | None:
    """None for a model that sees a finding in another way, as the published ones do."""
    if not (model.recipe.spec and profile_of(model.recipe.modality).lexicon.finding):
        return None
    heads = shipped_heads(str(model.recipe.modality))
    own = model.recipe.spec["crop"]
    return heads if own | {"blocks": list(own["blocks"])} == heads.crop else None
