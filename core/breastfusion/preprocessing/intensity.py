"""Making brightness and contrast independent of the scanner and its settings."""

import cv2
import numpy as np
from numpy.typing import NDArray

from breastfusion.preprocessing.step import Step

_PERCENTILES = (0.5, 99.5)
_CLIP_LIMIT = 2.0


def stretch(grey: NDArray[np.float32], counted: NDArray[np.bool_] | None = None) -> Step:
    """Spreads the `counted` pixels from black to white. The others become black."""
    values = grey[counted] if counted is not None and counted.any() else grey
    low, high = (float(value) for value in np.percentile(values, _PERCENTILES))
    picture = np.clip((grey - low) / max(high - low, 1e-6), 0, 1)
    if counted is not None:
        picture *= counted
    parameters = {
        "percentiles": "{} to {}".format(*_PERCENTILES),
        "black at": f"{low:.0%}",
        "white at": f"{high:.0%}",
    }
    return Step("Normalise brightness", picture.astype(np.float32), parameters)


def equalise(grey: NDArray[np.float32]) -> Step:
    levels = np.rint(grey * 255).astype(np.uint8)
    picture = np.divide(cv2.createCLAHE(_CLIP_LIMIT, (4, 6)).apply(levels), 255, dtype=np.float32)
    return Step("Raise local contrast", picture, {"method": "CLAHE", "clip limit": _CLIP_LIMIT})
