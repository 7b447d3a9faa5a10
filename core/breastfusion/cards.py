"""A model folder's card: what the model is, in JSON, with the version of the folder's format."""

import hashlib
import json
import logging
import time
from dataclasses import asdict, dataclass, field
from functools import lru_cache
from itertools import chain, count
from pathlib import Path
from typing import Any, Literal

from breastfusion.errors import ModelError
from breastfusion.locations import data_root, resource_root, write_whole

FORMAT_VERSION = 1
CARD = "card.json"
PREDICTIONS = "predictions.csv"
PAPER_PROTOCOL = "paper-protocol.csv"
HISTORY = "history.csv"
EXPLANATIONS = "explanations.csv"
COST = "cost.json"
FINGERPRINTS = "fingerprints.json"

# File times can be as coarse as two seconds, so a newer file could change again under the same one.
_SETTLED_NS = 3 * 10**9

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
    measured: bool


@dataclass(frozen=True)
class Card:
    name: str
    kind: Literal["classifier", "segmenter", "recogniser"]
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


def write_card(folder: Path, card: Card) -> None:
    text = json.dumps({"format_version": FORMAT_VERSION, **asdict(card)}, indent=2)
    (folder / CARD).write_text(text + "\n", encoding="utf-8")


def read_card(folder: Path) -> Card:
    try:
        fields = json.loads((folder / CARD).read_bytes())
        version = fields.pop("format_version")
        if version != FORMAT_VERSION:
            raise ModelError(
                f"The model in {folder} has format {version}, and this release reads format "
                f"{FORMAT_VERSION}. Update BreastFusion, or train the model again."
            )
        fields["sources"] = [Source(**source) for source in fields["sources"]]
        fields["variants"] = [Variant(**variant) for variant in fields.get("variants", [])]
        if paper := fields.get("paper"):
            reported = [Reported(**figure) for figure in paper["reported"]]
            fields["paper"] = Paper(**paper | {"reported": reported})
        return Card(**fields)
    except (OSError, ValueError, KeyError, TypeError, AttributeError) as error:
        raise damaged(folder, CARD) from error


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
            digest.update(path.name.encode() + _file_digest(path))
    return digest.hexdigest()


def _file_digest(path: Path) -> bytes:
    """A file is read again only if it may have changed."""
    status = path.stat()
    times = status.st_mtime_ns, status.st_ctime_ns
    if time.time_ns() - max(times) < _SETTLED_NS:
        return _hashed(path)
    return _hashed_in_state(path, (status.st_ino, status.st_size, *times))


@lru_cache(maxsize=1024)
def _hashed_in_state(path: Path, state: tuple[int, ...]) -> bytes:
    return _hashed(path)


def _hashed(path: Path) -> bytes:
    return hashlib.sha256(path.read_bytes()).digest()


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
