"""The methods by name. Each is a module with MODALITIES, Settings, FULL and `recipe`."""

from collections.abc import Mapping
from dataclasses import replace
from importlib import import_module
from types import ModuleType
from typing import Any

from breastfusion.errors import ModelError
from breastfusion.imaging.scan import Modality
from breastfusion.learning.training_set import Classes
from breastfusion.models.recipe import HEAD, Recipe

METHODS = {
    "default": "modalities.default",
    "radiomics-fusion": "published.radiomics_fusion",
    "hyfusion-x": "published.hyfusion_x.recipe",
    "screening-ensemble": "published.screening_ensemble.recipe",
    "m-vgg16": "published.m_vgg16",
    "lr-pca": "published.lr_pca.recipe",
}


def method_named(name: str) -> ModuleType:
    """Imported only now, since a method loads TensorFlow and its own libraries."""
    if name not in METHODS:
        raise ModelError(f"There is no recipe named {name}. Known: {', '.join(METHODS)}.")
    return import_module(f"breastfusion.{METHODS[name]}")


def find_recipe(name: str, modality: Modality, settings: Mapping[str, Any]) -> Recipe:
    method = method_named(name)
    if modality not in method.MODALITIES:
        raise ModelError(
            f"There is no {modality} recipe named {name}. "
            f"It is for {' and '.join(method.MODALITIES)} images."
        )
    chosen = method.Settings(**settings)
    return replace(method.recipe(modality, chosen), settings=chosen)


def with_classes(recipe: Recipe, classes: Classes) -> Recipe:
    """For subtypes. A network learns them itself, and other members get an auxiliary head."""
    if classes == recipe.classes or recipe.ensemble_spec.tuned:
        return replace(recipe, classes=classes)
    from breastfusion.learning.estimators import subtype_classifier

    head: Any = {**recipe.ensemble_spec.members, **recipe.ensemble_spec.auxiliary_heads}[HEAD]
    auxiliary_heads = {
        **recipe.ensemble_spec.auxiliary_heads,
        "subtypes": subtype_classifier(head.backbones),
    }
    return replace(
        recipe,
        classes=classes,
        ensemble_spec=replace(recipe.ensemble_spec, auxiliary_heads=auxiliary_heads),
    )
