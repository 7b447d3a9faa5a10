"""The methods by name. Each is a module with MODALITIES, Settings, FULL and `recipe`."""

from collections.abc import Mapping
from dataclasses import replace
from importlib import import_module
from types import ModuleType
from typing import TYPE_CHECKING, Any

from breastfusion.errors import ModelError

# For types alone: the command's help lists the methods, and must not wait for these.
if TYPE_CHECKING:
    from breastfusion.imaging.scan import Modality
    from breastfusion.models.recipe import Recipe

METHODS = {
    "default": "modalities.default",
    "radiomics-fusion": "published.radiomics_fusion.recipe",
    "hyfusion-x": "published.hyfusion_x",
    "screening-ensemble": "published.screening_ensemble.recipe",
    "m-vgg16": "published.m_vgg16",
    "lr-pca": "published.lr_pca",
}


def method_named(name: str) -> ModuleType:
    """Imported only now, since a method loads TensorFlow and its own libraries."""
    if name not in METHODS:
        raise ModelError(f"There is no recipe named {name}. Known: {', '.join(METHODS)}.")
    return import_module(f"breastfusion.{METHODS[name]}")


def find_recipe(name: str, modality: "Modality", settings: Mapping[str, Any]) -> "Recipe":
    method = method_named(name)
    if modality not in method.MODALITIES:
        raise ModelError(
            f"There is no {modality} recipe named {name}. "
            f"It is for {' and '.join(method.MODALITIES)} images."
        )
    chosen = method.Settings(**settings)
    return replace(method.recipe(modality, chosen), name=name, settings=chosen)
