"""Small operations on masks and working copies that the classical methods share."""

import cv2
import numpy as np
from numpy.typing import NDArray


def reduced(picture: NDArray, longest_side: int) -> NDArray[np.float32]:
    """A copy no longer than `longest_side`. A mask becomes the share of each pixel it covers."""
    rows, columns = picture.shape[:2]
    scale = min(longest_side / max(rows, columns), 1)
    size = max(round(columns * scale), 1), max(round(rows * scale), 1)
    if picture.dtype == bool:
        levels = cv2.resize(picture.astype(np.uint8) * 255, size, interpolation=cv2.INTER_AREA)
        return np.divide(levels, 255, dtype=np.float32)
    return np.asarray(cv2.resize(picture, size, interpolation=cv2.INTER_AREA), np.float32)


def enlarged(mask: NDArray[np.bool_], shape: tuple[int, ...]) -> NDArray[np.bool_]:
    """A working copy's mask at the source's size, without staircase edges."""
    return cv2.resize(mask.astype(np.uint8) * 255, (shape[1], shape[0])) > 127


def disc(radius: int) -> NDArray[np.uint8]:
    return np.asarray(cv2.getStructuringElement(cv2.MORPH_ELLIPSE, (2 * radius + 1,) * 2), np.uint8)


def largest_piece(mask: NDArray[np.bool_]) -> NDArray[np.bool_]:
    count, labels, stats, _ = cv2.connectedComponentsWithStats(mask.astype(np.uint8))
    if count <= 2:
        return mask
    return labels == 1 + np.argmax(stats[1:, cv2.CC_STAT_AREA])


def square(side: int) -> NDArray[np.uint8]:
    return np.ones((side, side), np.uint8)
