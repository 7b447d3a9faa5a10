"""Random changes of a training picture."""

import cv2
import numpy as np
from numpy.typing import NDArray

from breastfusion.preprocessing.geometry import warped

Picture = NDArray[np.float32]


def random_warp(
    shape: tuple[int, ...],
    rng: np.random.Generator,
    *,
    degrees: float = 0,
    shift: float = 0,
    shear: float = 0,
    zoom: tuple[float, float] = (1, 1),
    flips: tuple[int, ...] = (),
) -> Picture:
    """A matrix for `warped`, about the centre. `flips` are axes: 0 for x and 1 for y."""
    angle = np.radians(rng.uniform(-degrees, degrees))
    linear = np.array([[np.cos(angle), -np.sin(angle)], [np.sin(angle), np.cos(angle)]])
    linear = linear @ [[1, rng.uniform(-shear, shear)], [0, 1]] * rng.uniform(*zoom)
    for axis in flips:
        linear[:, axis] *= rng.choice([-1, 1])
    size = np.array(shape[1::-1])
    centre = (size - 1) / 2
    offset = centre - linear @ centre + size * rng.uniform(-shift, shift, 2)
    return np.c_[linear, offset].astype(np.float32)


def jittered(picture: Picture, rng: np.random.Generator) -> Picture:
    """M-VGG16's augmentation."""
    warp = random_warp(
        picture.shape, rng, degrees=15, shift=0.2, shear=0.2, zoom=(0.8, 1.2), flips=(0,)
    )
    return warped(picture, warp)


def relit(grey: Picture, rng: np.random.Generator, *, deviation: float) -> Picture:
    """Brightness, contrast, blur and noise, for a picture whose z-scores are `deviation` apart."""
    changed = (grey - grey.mean()) * rng.uniform(0.8, 1.2) + grey.mean()
    changed = cv2.GaussianBlur(
        changed + deviation * rng.uniform(-0.3, 0.3), (0, 0), rng.uniform(0.1, 2)
    )
    return (changed + rng.normal(0, 0.05 * deviation, grey.shape)).clip(0, 1).astype(np.float32)
