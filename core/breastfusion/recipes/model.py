"""A trained classifier, and its folder."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass
from functools import lru_cache
from pathlib import Path

import numpy as np
from catboost import CatBoostError
from safetensors import SafetensorError

from breastfusion.cards import (
    CARD,
    Card,
    damaged,
    folder_digest,
    models_root,
    read_card,
    shipped_models,
)
from breastfusion.errors import ModelError
from breastfusion.features.measurements import RADIOMICS, Measurements
from breastfusion.imaging.scan import Modality
from breastfusion.learning.calibration import Platt
from breastfusion.learning.ensemble import Ensemble
from breastfusion.learning.members import Floats, Table
from breastfusion.learning.thresholds import Thresholds
from breastfusion.recipes.catalogue import find_recipe
from breastfusion.recipes.recipe import Recipe

_ENSEMBLE_FILE = "ensemble.json"
PERCENTILES = (5, 25, 50, 75, 95)

# For a radiomics value's name and a class, the PERCENTILES of the training data.
Distributions = Mapping[str, Mapping[str, Sequence[float]]]


@dataclass(frozen=True, eq=False)
class Model:
    folder: Path
    digest: str
    card: Card
    recipe: Recipe
    ensemble: Ensemble
    radiomics_names: Sequence[str]
    distributions: Distributions

    def predict(self, measurements: Sequence[Measurements]) -> dict[str, Floats]:
        return self.ensemble.predict(table_of(measurements, self.radiomics_names))


def table_of(measurements: Sequence[Measurements], radiomics_names: Sequence[str]) -> Table:
    radiomics = [[each.radiomics[name] for name in radiomics_names] for each in measurements]
    return {RADIOMICS: np.nan_to_num(radiomics)} | {
        backbone: np.stack([each.embeddings[backbone] for each in measurements])
        for backbone in measurements[0].embeddings
    }


def save_ensemble(
    folder: Path, ensemble: Ensemble, radiomics_names: Sequence[str], distributions: Distributions
) -> None:
    for name, member in ensemble.members.items():
        member.save(folder, name)
    content = {
        "calibrations": {name: asdict(platt) for name, platt in ensemble.calibrations.items()},
        "thresholds": asdict(ensemble.thresholds),
        "radiomics_names": radiomics_names,
        "distributions": distributions,
    }
    (folder / _ENSEMBLE_FILE).write_text(json.dumps(content))


def default_model(modality: Modality) -> Model:
    return load_model(models_root() / modality)


def load_model(name_or_folder: str | Path) -> Model:
    folder = model_folder(name_or_folder)
    return _load(folder, folder_digest(folder))


def model_folder(name_or_folder: str | Path) -> Path:
    """A shipped model by name, or any model by its folder. A default is named for its modality."""
    shipped = shipped_models()
    folder = shipped.get(name_or_folder) if isinstance(name_or_folder, str) else None
    local = Path(name_or_folder).resolve()
    if folder and folder != local and (local / CARD).is_file():
        raise ModelError(
            f"{name_or_folder} names both a shipped model and a folder here. Write "
            f"./{name_or_folder} for the folder, or leave the model out for the shipped one."
        )
    folder = folder or local
    if not folder.is_dir():
        known = [name for name, path in shipped.items() if read_card(path).kind == "classifier"]
        raise ModelError(
            f"There is no model named {name_or_folder}, and no such folder. "
            f"Known: {', '.join(known)}."
        )
    # A folder that holds no model is refused here, before all of it is read for a digest.
    read_card(folder)
    return folder


@lru_cache(maxsize=16)
def _load(folder: Path, digest: str) -> Model:
    card = read_card(folder)
    if card.kind != "classifier":
        raise ModelError(f"{card.name} is a {card.kind} and gives no verdict. Choose a classifier.")
    try:
        recipe = find_recipe(card.recipe, Modality(str(card.modality)))
        content = json.loads((folder / _ENSEMBLE_FILE).read_bytes())
        ensemble = Ensemble(
            {member: learner.load(folder, member) for member, learner in recipe.members.items()},
            {member: Platt(**line) for member, line in content["calibrations"].items()},
            Thresholds(**content["thresholds"]),
        )
        names, distributions = content["radiomics_names"], content["distributions"]
    except (OSError, ValueError, KeyError, TypeError, CatBoostError, SafetensorError) as error:
        raise damaged(folder, "one of its weight files") from error
    return Model(folder, digest, card, recipe, ensemble, names, distributions)
