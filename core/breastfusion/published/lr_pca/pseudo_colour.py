"""Three views of a grey patch, as the channels of one picture."""

import numpy as np
from numpy.typing import NDArray

from breastfusion.preprocessing.intensity import equalise, stretch
from breastfusion.preprocessing.step import Step


def pseudo_colour(grey: NDArray[np.float32]) -> Step:
    channels = grey, equalise(grey, (2, 2)).picture, stretch(grey, percentiles=(1, 99)).picture
    parameters = {"red": "as it is", "green": "CLAHE", "blue": "1% saturated at each end"}
    return Step("Pseudo-colour", np.dstack(channels), parameters)
