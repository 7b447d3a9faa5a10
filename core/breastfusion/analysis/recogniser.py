"""Telling the modalities apart by their pixels, and noticing an image that is none of them."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from safetensors import SafetensorError
from safetensors.numpy import load_file
from scipy.special import softmax

from breastfusion.cards import damaged, models_root
from breastfusion.imaging.scan import Modality
from breastfusion.networks.backbones import as_rgb, encoder
from breastfusion.once import loaded_once
from breastfusion.preprocessing.resizing import resized

FILE_NAME = "recogniser.safetensors"
_SHAPE = (112, 112)
_BLOCKS = (6, 12)


def appearance(pixels: NDArray[np.float32]) -> NDArray[np.float32]:
    """An embedding of the whole image, of unit length."""
    tokens = encoder(_SHAPE, _BLOCKS)(as_rgb(resized(pixels, _SHAPE))[None])[0]
    return unit(tokens.mean(axis=(0, 1, 2)))


def unit(vectors: NDArray[np.float32]) -> NDArray[np.float32]:
    return vectors / np.linalg.norm(vectors, axis=-1, keepdims=True)


@dataclass(frozen=True, eq=False)
class Recogniser:
    # A logistic regression, with a row for each modality in the order of `Modality`.
    weights: NDArray[np.float32]
    bias: NDArray[np.float32]
    # Typical appearances, and for each the likeness from which an image counts as one of its kind.
    prototypes: NDArray[np.float32]
    least_likeness: NDArray[np.float32]

    def recognise(self, pixels: NDArray[np.float32]) -> tuple[dict[Modality, float], bool]:
        """How likely each modality is if it is one of them, and whether it is like any."""
        embedding = appearance(pixels)
        chances = softmax(self.weights @ embedding + self.bias).tolist()
        familiar = bool((self.prototypes @ embedding >= self.least_likeness).any())
        return dict(zip(Modality, chances, strict=True)), familiar


def load_recogniser(folder: Path) -> Recogniser:
    try:
        return Recogniser(**load_file(folder / FILE_NAME))
    except (OSError, SafetensorError, TypeError) as error:
        raise damaged(folder, FILE_NAME) from error


@loaded_once
def shipped_recogniser() -> Recogniser:
    encoder(_SHAPE, _BLOCKS).warm_up()
    return load_recogniser(models_root() / "recogniser")
