"""A finding as a model sees it: a crop of normalised size and intensity."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from breastfusion.features.radiomics.sample import Sample
from breastfusion.imaging.region import Box
from breastfusion.preprocessing.resizing import resized
from breastfusion.preprocessing.step import Step

SIDE = 224
RADIOMICS_SIDE = 112


@dataclass(frozen=True, eq=False)
class Specimen:
    # The part of the source that the picture shows. It may reach beyond the image's edge.
    frame: Box
    # Every step from the displayed image to the network's input, which is the last picture.
    steps: tuple[Step, ...]
    # The share of each of the picture's pixels that lies inside the outline.
    cover: NDArray[np.float32]

    def __post_init__(self) -> None:
        # Refused now, while the error can still be laid to its own image and not to a batch.
        Sample.checked(*self.for_radiomics(), (1.0, 1.0))

    @property
    def picture(self) -> NDArray[np.float32]:
        return self.steps[-1].picture

    def for_radiomics(self) -> tuple[NDArray[np.float32], NDArray[np.bool_]]:
        """The grey picture, in whole numbers from 0 to 255, and the mask that are measured."""
        shape = (RADIOMICS_SIDE, RADIOMICS_SIDE)
        grey = self.picture.mean(axis=-1) if self.picture.ndim == 3 else self.picture
        cover = resized(self.cover, shape)
        return np.rint(255 * resized(grey, shape)), cover >= cover.max() / 2
