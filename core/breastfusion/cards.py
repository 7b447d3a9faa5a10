"""A model folder's card: what the model is, in JSON, with the version of the folder's format."""

import hashlib
import json
import logging
import os
from collections.abc import Mapping
from dataclasses import asdict, dataclass, field
from itertools import chain, count
from pathlib import Path
from typing import Any, Literal

import msgspec

from breastfusion.errors import ModelError
from breastfusion.locations import data_root, file_checksum, resource_root, write_whole

FORMAT_VERSION = 2
CARD = "card.json"
ENSEMBLE_FILE = "ensemble.json"
PREDICTIONS = "predictions.csv"
TILES = "tiles.csv"
PAPER_PROTOCOL = "paper-protocol.csv"
HISTORY = "history.csv"
VARIANTS = "variants.csv"
EXPLANATIONS = "explanations.csv"
COST = "cost.json"
FINGERPRINTS = "fingerprints.json"

_WEIGHT_SUFFIXES = (".safetensors", ".cbm", ".ubj", ".skops")
# Trained weights have no run of zeros that is nearly as long as either.
_ZERO_BLOCK = bytes(2**16)
_ZERO_END = bytes(2**12)

_log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Source:
    """A data set that a model learned from."""

    name: str
    images: int
    patients: int
    credit: str
    terms: str


@dataclass(frozen=True)
class Reported:
    """A figure that a paper gives, on its own data."""

    data: str
    metric: Literal["accuracy", "AUC"]
    value: float


@dataclass(frozen=True)
class Paper:
    citation: str
    reported: list[Reported]
    # How its protocol was repeated here.
    protocol: str
    # What differs in data and protocol.
    explanation: str


@dataclass(frozen=True)
class Variant:
    """A form of the method that its paper also tried."""

    name: str
    reported: str
    # Whether it is this model. The others' predictions, if any were made, are in VARIANTS.
    measured: bool


@dataclass(frozen=True)
class Recalibration:
    """Of another model, on one site's images."""

    base: str
    base_digest: str
    images: int
    patients: int
    malignant: int
    # That of the lower threshold. None where the site had too few cancers to set it.
    sensitivity: float | None


@dataclass(frozen=True)
class Card:
    name: str
    kind: Literal["classifier", "segmenter", "recogniser", "descriptors"]
    modality: str | None
    recipe: str
    summary: str
    intended_input: str
    # How the stored predictions were kept apart from training.
    split: str
    known_failures: list[str]
    sources: list[Source]
    backbones: list[str]
    seed: int
    # What the model needs besides its weights, such as thresholds.
    settings: dict[str, Any] = field(default_factory=dict)
    classes: list[str] = field(default_factory=lambda: ["benign", "malignant"])
    # The classes that the ensemble's score is the probability of.
    positive: list[str] = field(default_factory=lambda: ["malignant"])
    # How this run differs from the full recipe.
    differences: list[str] = field(default_factory=list)
    # The weighted share of positives among the labelled findings that it was calibrated on.
    prevalence: float | None = None
    paper: Paper | None = None
    variants: list[Variant] = field(default_factory=list)
    # By hub id, for a segmenter or the recogniser. A classifier's ensemble.json has its own.
    backbone_sha256: dict[str, str | None] = field(default_factory=dict)
    # A default model's `ModelSpec`. A published method's paper and `settings` fix its own.
    spec: dict[str, Any] | None = None
    # The SHA-256 of the weights of the "detector" that placed its findings, and the "input check".
    calibrated_with: dict[str, str] = field(default_factory=dict)
    recalibration: Recalibration | None = None


def write_card(folder: Path, card: Card) -> None:
    """Comes after the weights are saved, since it lists their checksums."""
    checksums = {path.name: file_checksum(path) for path in _weight_files(folder)}
    fields = {"format_version": FORMAT_VERSION, "sha256": checksums, **asdict(card)}
    text = json.dumps(fields, indent=2)
    (folder / CARD).write_text(text + "\n", encoding="utf-8")


def read_card(folder: Path) -> Card:
    try:
        fields = json.loads((folder / CARD).read_bytes())
        version = fields.pop("format_version")
        if version == 1:
            fields |= _unstated_in_format_1(fields)
        elif version != FORMAT_VERSION:
            raise ModelError(
                f"The model in {folder} has format {version}, and this release reads format "
                f"{FORMAT_VERSION}. Update BreastFusion, or train the model again."
            )
        fields.pop("sha256", None)
        # msgspec would pass over a field that it does not know.
        if fields.keys() - Card.__dataclass_fields__.keys():
            raise damaged(folder, CARD)
        return msgspec.convert(fields, Card)
    except PermissionError as error:
        raise unreadable(folder, error) from error
    except (OSError, ValueError, KeyError, TypeError, AttributeError) as error:
        raise damaged(folder, CARD) from error


def _unstated_in_format_1(fields: Mapping[str, Any]) -> dict[str, Any]:
    """What the code of its release held in the folder's place. The folder itself is not changed."""
    if fields["kind"] != "classifier":
        return {}
    then = json.loads(Path(__file__).with_name("model_format_1.json").read_bytes())
    recipe, modality = fields["recipe"], fields["modality"]
    used = {"input check": then["input_check"]}
    if modality in then["detectors"] and [recipe, modality] not in then["own_search"]:
        used["detector"] = then["detectors"][modality]
    spec = then["default_specs"][modality] if recipe == "default" else None
    return {"spec": spec, "calibrated_with": used}


def installed_checksums(modality: str, *, detector: bool = True) -> dict[str, str]:
    """As a card's `calibrated_with` has them."""
    files = {"input check": "recogniser/recogniser.safetensors"}
    if detector:
        files["detector"] = f"{modality}-segmenter/decoders.safetensors"
    paths = {part: models_root() / file for part, file in files.items()}
    return {part: file_checksum(path) for part, path in paths.items() if path.exists()}


def check_weights(folder: Path, backbones: Mapping[str, str | None] | None = None) -> None:
    """Refuses weight files that are not those that the card was written beside, and `backbones`
    whose SHA-256 is not the one that it was trained on."""
    card = read_card(folder)
    listed = json.loads((folder / CARD).read_bytes()).get("sha256")
    for name in listed or [path.name for path in _weight_files(folder)]:
        path = folder / name
        try:
            # The first release's cards list no checksums.
            intact = file_checksum(path) == listed[name] if listed else not half_written(path)
        except FileNotFoundError:
            intact = False
        except OSError as error:
            raise unreadable(folder, error) from error
        if not intact:
            raise damaged(folder, name)
    for origin, checksum in (backbones or {}).items():
        if card.backbone_sha256.get(origin, checksum) != checksum:
            raise other_backbone(card, origin)


def half_written(path: Path) -> bool:
    """For weights with no known checksum. A stopped copy or download leaves zeros where the rest
    should be. One that leaves a shorter file is refused by whatever reads it."""
    if path.suffix not in (".safetensors", ".h5"):
        return False
    with path.open("rb") as file:
        if _ZERO_BLOCK in iter(lambda: file.read(len(_ZERO_BLOCK)), b""):
            return True
        file.seek(-min(len(_ZERO_END), file.tell()), os.SEEK_END)
        # HDF5 pads its end.
        return path.suffix == ".safetensors" and file.read() == _ZERO_END


def _weight_files(folder: Path) -> list[Path]:
    return sorted(path for path in folder.glob("[!.]*") if path.suffix in _WEIGHT_SUFFIXES)


def other_backbone(card: Card, origin: str) -> ModelError:
    return ModelError(
        f"{card.name} was trained on other weights for {origin} than those on this "
        "computer, so its scores would be wrong. Fetch those weights, or train it again."
    )


def unreadable(folder: Path, error: OSError) -> ModelError:
    return ModelError(
        f"The model in {folder} cannot be read ({error.strerror}). Check who may read its files."
    )


def damaged(folder: Path, part: str) -> ModelError:
    return ModelError(
        f"The model in {folder} cannot be loaded: {part} is missing or damaged. "
        "Restore the folder from a copy, or train the model again."
    )


def folder_digest(folder: Path) -> str:
    """Changes whenever anything in the folder does."""
    digest = hashlib.sha256()
    for path in sorted(folder.iterdir()):
        if path.is_file() and not path.name.startswith("."):
            digest.update(path.name.encode() + bytes.fromhex(file_checksum(path)))
    return digest.hexdigest()


def shipped_models() -> dict[str, Path]:
    return {card.parent.name: card.parent for card in sorted(models_root().glob(f"*/{CARD}"))}


def known_models() -> dict[str, Path]:
    """The shipped models, then those that this user trained and that are still where she put
    them. A name that is taken gets a number."""
    models = shipped_models()
    for note in sorted(_notes().glob("*.json"), key=lambda each: each.stat().st_mtime_ns):
        folder = Path(json.loads(note.read_bytes()))
        if (folder / CARD).is_file() and folder not in models.values():
            names = chain([folder.name], (f"{folder.name} ({n})" for n in count(2)))
            models[next(name for name in names if name not in models)] = folder
    return models


def remember_model(folder: Path) -> None:
    """A note for each model, so that two runs that end together do not overwrite each other."""
    place = json.dumps(str(folder.resolve())).encode()
    try:
        data_root().mkdir(mode=0o700, parents=True, exist_ok=True)
        _notes().mkdir(exist_ok=True)
        write_whole({_notes() / f"{hashlib.sha256(place).hexdigest()[:16]}.json": place})
    except OSError as error:
        _log.warning(
            "The model will not be listed by name, since %s cannot be written (%s). Give its "
            "folder instead.",
            data_root(),
            error.strerror,
        )


def _notes() -> Path:
    return data_root() / "trained-models"


def models_root() -> Path:
    return resource_root() / "models"
