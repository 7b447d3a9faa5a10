"""The features of one specimen."""

from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray

# The block of features that is not a backbone's.
RADIOMICS = "radiomics"


@dataclass(frozen=True, eq=False)
class Measurements:
    radiomics: dict[str, float]
    # By backbone.
    embeddings: dict[str, NDArray[np.float32]]
    feature_maps: dict[str, NDArray[np.float32]] = field(default_factory=dict)
