"""The features of one model input."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray

from breastfusion.features.model_input import ModelInput

# The block of the standard radiomics values, which every finding shows.
RADIOMICS = "radiomics"


@dataclass(frozen=True, eq=False)
class Measurements:
    radiomics: dict[str, float] = field(default_factory=dict)
    # Every other block of features, by name.
    blocks: dict[str, NDArray[Any]] = field(default_factory=dict)
    # By backbone.
    feature_maps: dict[str, NDArray[np.float32]] = field(default_factory=dict)


class Extractor(Protocol):
    """Settings that measure model inputs and learn nothing. Its `repr` is part of a cache key.

    One whose block can rebuild the picture sets `cacheable` to False: it stays off the disk.
    """

    def __call__(self, model_inputs: Sequence[ModelInput]) -> list[Measurements]: ...
