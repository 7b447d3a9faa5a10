"""Telling the modalities apart by their pixels, and noticing an image that is none of them."""

from dataclasses import dataclass
from pathlib import Path

import msgspec
import numpy as np
from numpy.typing import NDArray
from safetensors import SafetensorError
from safetensors.numpy import load_file
from scipy.special import softmax

from breastfusion.cards import check_weights, damaged, models_root, read_card
from breastfusion.imaging.scan import Modality
from breastfusion.networks.backbones import as_rgb, encoder, encoder_sha256
from breastfusion.networks.runtime import Network
from breastfusion.once import loaded_once
from breastfusion.preprocessing.geometry import leans_right, mirrored, resized
from breastfusion.preprocessing.intensity import stretch

FILE_NAME = "recogniser.safetensors"
# Other hospitals' images lie further out than held-out patients of ours, who reach a distance of
# 1. The limit allows for that, and an image that resembles foreign ones has to lie nearer.
_LIMIT = 1.35
_FOREIGN_WEIGHT = 0.4

Floats = NDArray[np.float32]


@dataclass(frozen=True)
class Embedder:
    """A card that names none is of the first release, which had these settings."""

    side: int = 112
    blocks: tuple[int, ...] = (3, 6, 9, 12)

    def __call__(self, grey: Floats) -> Floats:
        """Of unit length. Tint, stain, brightness, contrast and mirroring do not change it."""
        small = stretch(resized(grey, (self.side, self.side))).picture
        facing = mirrored(small) if leans_right(small) else small
        embedding = self.network()(as_rgb(facing)[None])[0].mean(axis=(0, 1, 2))
        return embedding / np.linalg.norm(embedding)

    def network(self) -> Network:
        return encoder((self.side, self.side), self.blocks)


def distance(embeddings: Floats, mean: Floats, axes: Floats, variances: Floats) -> Floats:
    """Mahalanobis's. The last variance is that of every direction besides the `axes`."""
    offsets = embeddings - mean
    along = (offsets @ axes.T) ** 2
    besides = np.maximum((offsets**2).sum(axis=-1) - along.sum(axis=-1), 0)
    return np.sqrt((along / variances[:-1]).sum(axis=-1) + besides / variances[-1])


@dataclass(frozen=True)
class Recognition:
    # How likely each modality is, if the image is one of them.
    chances: dict[Modality, float]
    # Above 1, the image is unlike that modality's.
    ood_score: dict[Modality, float]
    # The modalities in which it looks like another organ.
    other_organ: frozenset[Modality] = frozenset()

    @property
    def modality(self) -> Modality:
        return max(self.chances, key=self.chances.__getitem__)


@dataclass(frozen=True, eq=False)
class Recogniser:
    # A logistic regression: a row for each modality in the order of `Modality`, then for foreign.
    weights: Floats
    bias: Floats
    # For each modality, the arguments of `distance`.
    means: Floats
    axes: Floats
    variances: Floats
    # For each modality, weights and then a bias, which give over 0 for another organ.
    organs: Floats | None = None
    embed: Embedder = Embedder()

    def recognise(self, embedding: Floats) -> Recognition:
        logits = self.weights @ embedding + self.bias
        penalty = _FOREIGN_WEIGHT * softmax(logits)[-1]
        spreads = zip(Modality, self.means, self.axes, self.variances, strict=True)
        organs = () if self.organs is None else self.organs @ np.append(embedding, 1)
        return Recognition(
            dict(zip(Modality, softmax(logits[:-1]).tolist(), strict=True)),
            {name: float(distance(embedding, *own) + penalty) / _LIMIT for name, *own in spreads},
            frozenset(name for name, score in zip(Modality, organs, strict=False) if score > 0),
        )


def load_recogniser(folder: Path) -> Recogniser:
    check_weights(folder, encoder_sha256())
    try:
        embed = msgspec.convert(read_card(folder).settings, Embedder)
        return Recogniser(**load_file(folder / FILE_NAME), embed=embed)
    except (OSError, SafetensorError, TypeError, ValueError) as error:
        raise damaged(folder, FILE_NAME) from error


@loaded_once
def shipped_recogniser() -> Recogniser:
    recogniser = load_recogniser(models_root() / "recogniser")
    recogniser.embed.network().warm_up()
    return recogniser
