"""Telling the modalities apart by their pixels, and noticing an image that is none of them."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from safetensors import SafetensorError
from safetensors.numpy import load_file

from breastfusion.cards import damaged, models_root, read_card
from breastfusion.imaging.scan import Modality
from breastfusion.networks.backbones import as_rgb, encoder
from breastfusion.once import loaded_once
from breastfusion.preprocessing.resizing import resized

FILE_NAME = "prototypes.safetensors"
_SHAPE = (112, 112)
_BLOCKS = (6, 12)


def appearance(pixels: NDArray[np.float32]) -> NDArray[np.float32]:
    """An embedding of the whole image."""
    tokens = encoder(_SHAPE, _BLOCKS)(as_rgb(resized(pixels, _SHAPE))[None])[0]
    return tokens.mean(axis=(0, 1, 2))


def unit(vectors: NDArray[np.float32]) -> NDArray[np.float32]:
    return vectors / np.linalg.norm(vectors, axis=-1, keepdims=True)


@dataclass(frozen=True, eq=False)
class Recogniser:
    # Typical appearances of each modality, of unit length.
    prototypes: Mapping[Modality, NDArray[np.float32]]
    # An image that is less like its nearest prototype than this is unfamiliar.
    least_likeness: Mapping[Modality, float]

    def likeness(self, embedding: NDArray[np.float32]) -> dict[Modality, float]:
        return {m: float((each @ unit(embedding)).max()) for m, each in self.prototypes.items()}

    def recognise(self, pixels: NDArray[np.float32]) -> tuple[Modality, bool]:
        """The nearest modality, and whether the image is near enough to be one."""
        likeness = self.likeness(appearance(pixels))
        nearest = max(likeness, key=likeness.__getitem__)
        return nearest, likeness[nearest] >= self.least_likeness[nearest]


def load_recogniser(folder: Path) -> Recogniser:
    least = read_card(folder).settings["least_likeness"]
    try:
        prototypes = load_file(folder / FILE_NAME)
    except (OSError, SafetensorError) as error:
        raise damaged(folder, FILE_NAME) from error
    return Recogniser(
        {Modality(name): each for name, each in prototypes.items()},
        {Modality(name): each for name, each in least.items()},
    )


@loaded_once
def shipped_recogniser() -> Recogniser:
    encoder(_SHAPE, _BLOCKS).warm_up()
    return load_recogniser(models_root() / "recogniser")
