"""Gabor responses and Haar coefficients of a model input's picture."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from typing import ClassVar

import cv2
import numpy as np
import pywt
from numpy.typing import NDArray
from skimage.filters import gabor_kernel

from breastfusion.features.measurements import Measurements
from breastfusion.features.model_input import ModelInput

GABOR = "gabor"
HAAR = "haar"
FREQUENCIES = (0.1, 0.3, 0.5)
ANGLES = (0, 45, 90, 135)


@dataclass(frozen=True)
class GaborAndHaar:
    # The Haar bands give the picture back exactly.
    cacheable: ClassVar[bool] = False

    def __call__(self, model_inputs: Sequence[ModelInput]) -> list[Measurements]:
        return [
            Measurements({}, {GABOR: gabor_means(each.picture), HAAR: haar_bands(each.picture)})
            for each in model_inputs
        ]


def gabor_means(grey: NDArray[np.float32]) -> NDArray[np.float32]:
    """The mean size of each filter's real and imaginary response. A signed mean would only
    restate the picture's brightness."""
    responses = (cv2.filter2D(grey, -1, each, borderType=cv2.BORDER_REFLECT) for each in _kernels())
    return np.array([np.abs(response).mean() for response in responses], np.float32)


def haar_bands(grey: NDArray[np.float32]) -> NDArray[np.float32]:
    """The four bands of one level, flattened: as many values as the picture has."""
    approximation, details = pywt.dwt2(grey, "haar")
    return np.stack([approximation, *details]).ravel()


@cache
def _kernels() -> list[NDArray[np.float32]]:
    kernels = [gabor_kernel(f, np.radians(angle)) for angle in ANGLES for f in FREQUENCIES]
    return [part.astype(np.float32) for each in kernels for part in (each.real, each.imag)]
