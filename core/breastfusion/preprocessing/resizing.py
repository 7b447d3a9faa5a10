"""Resampling, the same way wherever it is done."""

from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

from breastfusion.preprocessing.step import Step


def resized(picture: NDArray[Any], shape: tuple[int, ...]) -> NDArray[np.float32]:
    """Averages when shrinking, so that fine texture does not alias."""
    shrinking = shape[0] * shape[1] < picture.shape[0] * picture.shape[1]
    method = cv2.INTER_AREA if shrinking else cv2.INTER_LINEAR
    source = np.ascontiguousarray(picture, np.float32)
    return np.asarray(cv2.resize(source, (shape[1], shape[0]), interpolation=method), np.float32)


def resize(picture: NDArray[np.float32], side: int) -> Step:
    before = f"{picture.shape[1]} × {picture.shape[0]} px"
    parameters = {"from": before, "to": f"{side} × {side} px"}
    return Step("Resize", resized(picture, (side, side)), parameters)
