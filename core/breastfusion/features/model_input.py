"""A finding as a model sees it: a crop of normalised size and intensity."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

from breastfusion.features.radiomics.roi import Roi
from breastfusion.imaging.region import Box
from breastfusion.preprocessing.geometry import resized
from breastfusion.preprocessing.step import Step

SIDE = 224
RADIOMICS_SIDE = 112
# Among the `extras`: where the picture was filled with copies of other parts of it.
FILLED = "filled"


@dataclass(frozen=True, eq=False)
class ModelInput:
    # The part of the source that the picture shows. It may reach beyond the image's edge.
    frame: Box
    # Every step from the displayed image to the network's input, which is the last picture.
    steps: tuple[Step, ...]
    # The share of each of the picture's pixels that lies inside the outline.
    cover: NDArray[np.float32]
    # Where the picture was mirrored or registered: the 2×3 matrix that takes its pixels back.
    warp: NDArray[np.float32] | None = None
    # Further pictures or values that a recipe's features need.
    extras: Mapping[str, NDArray[Any]] = field(default_factory=dict)
    # For the standard radiomics, where they are measured on another picture.
    close_up: "ModelInput | None" = None

    def __post_init__(self) -> None:
        # Refused now, while the error can still be laid to its own image and not to a batch.
        Roi.checked(*self.for_radiomics(), (1.0, 1.0))

    @property
    def picture(self) -> NDArray[np.float32]:
        return self.steps[-1].picture

    def for_radiomics(self) -> tuple[NDArray[np.float32], NDArray[np.bool_]]:
        """The grey picture, in whole numbers from 0 to 255, and the mask that are measured."""
        if self.close_up:
            return self.close_up.for_radiomics()
        shape = (RADIOMICS_SIDE, RADIOMICS_SIDE)
        grey = self.picture.mean(axis=-1) if self.picture.ndim == 3 else self.picture
        cover = resized(self.cover, shape)
        return np.rint(255 * resized(grey, shape)), cover >= cover.max() / 2

    def unwarped(self, values: NDArray[np.float32]) -> NDArray[np.float32]:
        """A coarse map over the picture, as it lies in the frame."""
        if self.warp is None:
            return values
        rows, columns = self.cover.shape
        moved = cv2.warpAffine(
            resized(values, (rows, columns)),
            self.warp,
            (columns, rows),
            borderMode=cv2.BORDER_REPLICATE,
        )
        return resized(moved, (4 * values.shape[0], 4 * values.shape[1]))
