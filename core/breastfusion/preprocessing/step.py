"""What every preprocessing step returns."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray


@dataclass(frozen=True, eq=False)
class Step:
    # In a clinician's words.
    name: str
    # The step's output and the next one's input: 0 to 1, grey or RGB.
    picture: NDArray[np.float32]
    parameters: Mapping[str, float | str]
