"""The methods by name. Each is a module with MODALITIES, Settings, FULL and `recipe`.

One that has gained settings also has EARLIER: their values in the folders that do not state them.
"""

from collections.abc import Mapping
from dataclasses import replace
from importlib import import_module
from types import ModuleType
from typing import TYPE_CHECKING, Any

from breastfusion.errors import ModelError

# For types alone: the command's help lists the methods, and must not wait for these.
if TYPE_CHECKING:
    from breastfusion.cards import Card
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
_TITLES = {
    "ultrasound": "Default (ultrasound)",
    "mammogram": "Default (mammogram)",
    "histology": "Default (H&E)",
    "radiomics-fusion": "Radiomics fusion",
    "hyfusion-x": "HyFusion-X",
    "hyfusion-x-mammogram": "HyFusion-X (mammogram)",
    "hyfusion-x-ultrasound": "HyFusion-X (ultrasound)",
    "screening-ensemble": "Screening ensemble",
    "m-vgg16": "M-VGG16",
    "lr-pca": "LR-PCA",
    "ultrasound-segmenter": "Lesion outlines (ultrasound)",
    "mammogram-segmenter": "Mass detector (mammogram)",
    "histology-segmenter": "Nuclei (H&E)",
    "ultrasound-descriptors": "Descriptors (ultrasound)",
    "mammogram-descriptors": "Descriptors (mammogram)",
    "recogniser": "Input check",
}


def title_of(name: str) -> str:
    """What a page calls a method or a shipped model. Any other name stays as it is."""
    return _TITLES.get(name, name)


def method_named(name: str) -> ModuleType:
    """Imported only now, since a method loads TensorFlow and its own libraries."""
    if name not in METHODS:
        raise ModelError(f"There is no recipe named {name}. Known: {', '.join(METHODS)}.")
    return import_module(f"breastfusion.{METHODS[name]}")


def settings_of(card: "Card") -> dict[str, Any]:
    return getattr(method_named(card.recipe), "EARLIER", {}) | card.settings


def find_recipe(name: str, modality: "Modality", settings: Mapping[str, Any]) -> "Recipe":
    method = method_named(name)
    if modality not in method.MODALITIES:
        raise ModelError(
            f"There is no {modality} recipe named {name}. "
            f"It is for {' and '.join(method.MODALITIES)} images."
        )
    chosen = method.Settings(**settings)
    return replace(method.recipe(modality, chosen), name=name, settings=chosen)
