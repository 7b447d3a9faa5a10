"""Telling the modalities apart by their pixels, and noticing an image that is none of them."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from safetensors import SafetensorError
from safetensors.numpy import load_file
from scipy.special import softmax

from breastfusion.cards import check_weights, damaged, models_root
from breastfusion.imaging.scan import Modality
from breastfusion.networks.backbones import as_rgb, encoder, encoder_sha256
from breastfusion.once import loaded_once
from breastfusion.preprocessing.geometry import resized

FILE_NAME = "recogniser.safetensors"
_SHAPE = (112, 112)
_BLOCKS = (3, 6, 9, 12)
# Other hospitals' images lie further out than held-out patients of ours, who reach a distance of
# 1. The limit allows for that, and an image that resembles foreign ones has to lie nearer.
_LIMIT = 1.35
_FOREIGN_WEIGHT = 0.4

Floats = NDArray[np.float32]


def appearance(grey: Floats) -> Floats:
    """An embedding of unit length, which tint, stain, brightness and contrast do not change."""
    small = resized(grey, _SHAPE)
    low, high = np.percentile(small, [0.5, 99.5])
    small = np.clip((small - np.float32(low)) / np.float32(max(high - low, 1e-3)), 0, 1)
    embedding = encoder(_SHAPE, _BLOCKS)(as_rgb(small)[None])[0].mean(axis=(0, 1, 2))
    return embedding / np.linalg.norm(embedding)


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

    def recognise(self, embedding: Floats) -> Recognition:
        logits = self.weights @ embedding + self.bias
        penalty = _FOREIGN_WEIGHT * softmax(logits)[-1]
        spreads = zip(Modality, self.means, self.axes, self.variances, strict=True)
        return Recognition(
            dict(zip(Modality, softmax(logits[:-1]).tolist(), strict=True)),
            {name: float(distance(embedding, *own) + penalty) / _LIMIT for name, *own in spreads},
        )


def load_recogniser(folder: Path) -> Recogniser:
    check_weights(folder, encoder_sha256())
    try:
        return Recogniser(**load_file(folder / FILE_NAME))
    except (OSError, SafetensorError, TypeError) as error:
        raise damaged(folder, FILE_NAME) from error


@loaded_once
def shipped_recogniser() -> Recogniser:
    encoder(_SHAPE, _BLOCKS).warm_up()
    return load_recogniser(models_root() / "recogniser")
