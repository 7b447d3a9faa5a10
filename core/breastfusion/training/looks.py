"""An image as another scanner, or another person, might have framed and displayed it."""

from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

from breastfusion.imaging.region import Box
from breastfusion.imaging.scan import Modality, Scan
from breastfusion.preprocessing.intensity import equalise, stretch
from breastfusion.segmentation.breast import find_breast

Picture = NDArray[np.float32]


def varied(scan: Scan, modality: Modality, rng: np.random.Generator) -> Picture:
    pixels = scan.pixels
    if modality is Modality.MAMMOGRAM and rng.random() < 0.5:
        pixels = _as_digital(scan.grey, rng)
    if rng.random() < 0.3:
        rows, columns = pixels.shape[:2]
        top, left, bottom, right = (rng.uniform(0, 0.3, 4) * ((rows, columns) * 2)).astype(int)
        pixels = pixels[top : rows - bottom, left : columns - right]
    elif modality is Modality.ULTRASOUND and rng.random() < 0.6:
        pixels = _on_a_screen(scan.grey, rng)
    elif modality is Modality.MAMMOGRAM and rng.random() < 0.3:
        pixels = _bordered(pixels, rng)
    return pixels ** np.float32(np.exp(rng.uniform(-0.3, 0.5)))


def _as_digital(grey: Picture, rng: np.random.Generator) -> Picture:
    """Black air, dark fat, and local contrast up to the skin, often cropped to the breast."""
    breast = find_breast(grey)
    tissue = breast.mask | breast.pectoral
    if not tissue.any():
        return grey
    around = cv2.blur(grey, (max(grey.shape) // 10 + 1,) * 2)
    picture = equalise(stretch(grey - np.float32(rng.uniform(0.3, 0.9)) * around, tissue).picture)
    dark = (picture.picture * tissue) ** np.float32(rng.uniform(1, 2))
    return dark[Box.around(tissue).slices] if rng.random() < 0.6 else dark


def _on_a_screen(grey: Picture, rng: np.random.Generator) -> Picture:
    rows, columns = grey.shape
    if rng.random() < 0.4:
        y, x = np.mgrid[:rows, :columns] - np.array([-0.4 * rows, columns / 2])[:, None, None]
        grey = grey * ((np.abs(x) < rng.uniform(0.4, 0.7) * y) & (np.hypot(x, y) < 1.4 * rows))
    screen = np.rint(255 * _bordered(grey, rng)).astype(np.uint8)
    for _ in range(rng.integers(12)):
        corner = rng.choice([5, screen.shape[1] - 120]), rng.integers(screen.shape[0])
        cv2.putText(screen, f"Gain {rng.integers(99)} dB", tuple(map(int, corner)), 0, 0.6, 255)
    return np.divide(screen, 255, dtype=np.float32)


def _bordered(pixels: NDArray[Any], rng: np.random.Generator) -> Picture:
    margins = (rng.uniform(0, 0.3, (2, 2)) * np.reshape(pixels.shape[:2], (2, 1))).astype(int)
    return np.pad(pixels, margins.tolist() + [[0, 0]] * (pixels.ndim - 2))
