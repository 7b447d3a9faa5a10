"""A trained classifier, and its folder."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, replace
from functools import lru_cache
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray
from safetensors.numpy import load_file, save_file

from breastfusion.cards import (
    CARD,
    ENSEMBLE_FILE,
    Card,
    check_weights,
    damaged,
    folder_digest,
    known_models,
    models_root,
    other_backbone,
    read_card,
    shipped_models,
    unreadable,
)
from breastfusion.errors import BreastFusionError, ModelError, failed_import
from breastfusion.features.cache import Arrays
from breastfusion.features.measurements import RADIOMICS, Measurements
from breastfusion.imaging.scan import Modality
from breastfusion.learning.training_set import Classes, Table, as_table
from breastfusion.models.catalogue import find_recipe, settings_of
from breastfusion.models.recipe import Recipe

# It loads scikit-learn, which a page that only names the models must not wait for.
if TYPE_CHECKING:
    from breastfusion.learning.ensemble import Ensemble

_REFERENCE_FILE = "reference.safetensors"
PERCENTILES = (5, 25, 50, 75, 95)

# For a radiomics value's name and a class, the PERCENTILES of the training data.
Distributions = Mapping[str, Mapping[str, Sequence[float]]]


@dataclass(frozen=True, eq=False)
class Model:
    folder: Path
    digest: str
    card: Card
    recipe: Recipe
    ensemble: "Ensemble"
    radiomics_names: Sequence[str]
    distributions: Distributions

    def table(self, measurements: Sequence[Measurements]) -> Table:
        return feature_table(measurements, self.radiomics_names)


def feature_table(measurements: Sequence[Measurements], radiomics_names: Sequence[str]) -> Table:
    """A radiomics value that could not be measured is NaN."""
    radiomics = np.array([[each.radiomics[n] for n in radiomics_names] for each in measurements])
    blocks = {n: _block([each.blocks[n] for each in measurements]) for n in measurements[0].blocks}
    return as_table({RADIOMICS: np.where(np.isfinite(radiomics), radiomics, np.nan)} | blocks)


def _block(rows: Sequence[NDArray[Any]]) -> NDArray[Any]:
    """Maps are held by reference, or every split of a cohort would copy gigabytes."""
    return np.fromiter(rows, object, len(rows)) if rows[0].ndim > 1 else np.stack(rows)


def save_model(model: Model, reference: Arrays, folder: Path) -> None:
    """All but its card and its figures. `reference` is what its preprocessing learned."""
    if reference:
        save_file(reference, folder / _REFERENCE_FILE)
    content = model.ensemble.save(folder) | {
        "radiomics_names": model.radiomics_names,
        "distributions": model.distributions,
        "pretrained_weights": _pretrained_weights(model.recipe),
    }
    (folder / ENSEMBLE_FILE).write_text(json.dumps(content, default=asdict))


def default_model(modality: Modality) -> Model:
    return load_model(models_root() / modality)


def load_model(name_or_folder: str | Path) -> Model:
    folder = model_folder(name_or_folder)
    try:
        return _load(folder, folder_digest(folder))
    except OSError as error:
        raise unreadable(folder, error) from error


def model_folder(name_or_folder: str | Path) -> Path:
    """A known model by name, or any model by its folder. A default is named for its modality."""
    shipped = shipped_models()
    folder = shipped.get(name_or_folder) if isinstance(name_or_folder, str) else None
    local = Path(name_or_folder).resolve()
    if folder and folder != local and (local / CARD).is_file():
        raise ModelError(
            f"{name_or_folder} names both a shipped model and a folder here. Write "
            f"./{name_or_folder} for the folder, or leave the model out for the shipped one."
        )
    if not folder and not (local / CARD).is_file():
        folder = known_models().get(str(name_or_folder))
    folder = folder or local
    if not folder.is_dir():
        known = [name for name, path in shipped.items() if read_card(path).kind == "classifier"]
        known += [name for name in known_models() if name not in shipped]
        raise ModelError(
            f"There is no model named {name_or_folder}, and no such folder. "
            f"Known: {', '.join(known)}."
        )
    # A folder that holds no model is refused here, before all of it is read for a digest.
    read_card(folder)
    return folder


def classifier_card(folder: Path) -> Card:
    if (card := read_card(folder)).kind != "classifier":
        raise ModelError(f"{card.name} gives no verdict. Choose a classifier.")
    return card


@lru_cache(maxsize=16)
def _load(folder: Path, digest: str) -> Model:
    card = classifier_card(folder)
    check_weights(folder)
    try:
        recipe = find_recipe(card.recipe, Modality(str(card.modality)), settings_of(card))
        if card.spec:
            # Imported here because it loads scikit-learn.
            from breastfusion.models.spec import recipe_fields

            recipe = replace(recipe, **recipe_fields(card.spec))
        classes = Classes(tuple(card.classes), tuple(card.positive), recipe.classes.malignancy)
        recipe = recipe.with_classes(classes)
        if recipe.learn_reference:
            recipe = recipe.with_reference(load_file(folder / _REFERENCE_FILE))
        content = json.loads((folder / ENSEMBLE_FILE).read_bytes())
        _require_same_weights(card, recipe, content.get("pretrained_weights", {}))
        ensemble = replace(recipe.ensemble).load(folder, content)
        names, distributions = content["radiomics_names"], content["distributions"]
    except BreastFusionError:
        raise
    # Each library that reads a file here has errors of its own.
    except Exception as error:
        raise _not_loaded(folder, error) from error
    return Model(folder, digest, card, recipe, ensemble, names, distributions)


def _not_loaded(folder: Path, error: Exception) -> BreastFusionError:
    if isinstance(error, MemoryError):
        return ModelError(
            f"There is not enough memory to load the model in {folder}. Close other programs."
        )
    return failed_import(error) or damaged(folder, "one of its files")


def _pretrained_weights(recipe: Recipe) -> dict[str, str]:
    return {each.origin: each.weights_digest() for each in recipe.deep_extractors}


def _require_same_weights(card: Card, recipe: Recipe, trained_on: Mapping[str, str]) -> None:
    for origin, digest in _pretrained_weights(recipe).items():
        if digest and origin not in trained_on:
            raise ModelError(
                f"{card.name} was trained by an earlier release, on another backbone than "
                f"{origin}. Train it again."
            )
        recorded = trained_on.get(origin, "")
        # For DINOv2, the first release recorded the blocks and no checksum.
        if recorded != (digest.partition(" ")[2] if recorded.startswith("blocks") else digest):
            raise other_backbone(card, origin)
