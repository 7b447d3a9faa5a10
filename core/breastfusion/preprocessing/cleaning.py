"""The whole image, made ready for both the segmenter and the classifier."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from breastfusion.imaging.scan import Scan
from breastfusion.preprocessing.step import Step


@dataclass(frozen=True, eq=False)
class Cleaned:
    # RGB for histology, and grey otherwise.
    picture: NDArray[np.float32]
    valid: NDArray[np.bool_] | None
    steps: tuple[Step, ...] = ()
    annotated: bool = False
    # For its scale, tags and colours.
    scan: Scan | None = None
