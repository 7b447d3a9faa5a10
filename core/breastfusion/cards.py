"""A model folder's card: what the model is, in JSON, with the version of the folder's format."""

import hashlib
import json
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any, Literal

from breastfusion.errors import ModelError
from breastfusion.locations import resource_root

FORMAT_VERSION = 1
CARD = "card.json"
PREDICTIONS = "predictions.csv"


@dataclass(frozen=True)
class Source:
    """A data set that a model learned from."""

    name: str
    images: int
    patients: int
    credit: str
    terms: str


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
        return Card(**fields | {"sources": [Source(**source) for source in fields["sources"]]})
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
            digest.update(path.name.encode() + hashlib.sha256(path.read_bytes()).digest())
    return digest.hexdigest()


def shipped_models() -> dict[str, Path]:
    return {card.parent.name: card.parent for card in sorted(models_root().glob(f"*/{CARD}"))}


def models_root() -> Path:
    return resource_root() / "models"
