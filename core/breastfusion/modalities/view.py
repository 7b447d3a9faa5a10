"""What a segmenting network is shown of an image, and the way back to source pixels."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from breastfusion.imaging.region import Box
from breastfusion.preprocessing.step import Step


@dataclass(frozen=True, eq=False)
class View:
    # The part of the source that fills the picture.
    area: Box
    # The last one's picture is the network's input.
    steps: tuple[Step, ...]
    mirrored: bool = False

    @property
    def picture(self) -> NDArray[np.float32]:
        return self.steps[-1].picture

    def to_fractions(self, box: Box) -> NDArray[np.float64]:
        """A source box as x0, y0, x1, y1 in fractions of the picture."""
        area = self.area
        return self._mirror((np.array(box) - area[:2] * 2) / ((area.width, area.height) * 2))

    def to_source(self, fractions: NDArray[np.float64]) -> Box:
        area = self.area
        corners = self._mirror(fractions.clip(0, 1)) * ((area.width, area.height) * 2)
        return Box(*(round(float(corner)) for corner in corners + area[:2] * 2))

    def _mirror(self, fractions: NDArray[np.float64]) -> NDArray[np.float64]:
        x0, y0, x1, y1 = fractions
        return np.array([1 - x1, y0, 1 - x0, y1]) if self.mirrored else fractions
