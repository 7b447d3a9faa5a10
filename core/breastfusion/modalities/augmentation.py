"""Changed images, which train and test the input check. Each modality's package adds its own."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import cv2
import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

from breastfusion.modalities.checks import RefusalReason
from breastfusion.preprocessing.morphology import reduced

Picture = NDArray[np.float32]
Change = Callable[[Picture, Generator], Picture]


@dataclass(frozen=True, kw_only=True)
class Augmentation:
    # What training does to an image, each with its chance.
    mix: Sequence[tuple[Change, float]]
    # By name: as another scanner, laboratory or person might have shown it. It has to pass.
    familiar: Mapping[str, Change]
    # Rough imitations of the kinds that no model knows, each with the rule that was written for it.
    foreign: Mapping[str, tuple[Change, RefusalReason]]

    def varied(self, picture: Picture, rng: Generator) -> Picture:
        for change, chance in self.mix:
            if rng.random() < chance:
                picture = change(picture, rng)
        mirrored = picture[:, :: rng.choice([1, -1])]
        return mirrored ** np.float32(np.exp(rng.uniform(-0.4, 0.5)))


def cropped(picture: Picture, rng: Generator) -> Picture:
    rows, columns = picture.shape[:2]
    top, left, bottom, right = (rng.uniform(0, 0.33, 4) * ((rows, columns) * 2)).astype(int)
    return picture[top : rows - bottom, left : columns - right]


def bordered(picture: Picture, rng: Generator) -> Picture:
    margins = (rng.uniform(0, 0.3, (2, 2)) * np.reshape(picture.shape[:2], (2, 1))).astype(int)
    return np.pad(picture, margins.tolist() + [[0, 0]] * (picture.ndim - 2))


def recompressed(picture: Picture, rng: Generator) -> Picture:
    small = reduced(picture, max(round(max(picture.shape) * rng.uniform(0.5, 1)), 96))
    options = [cv2.IMWRITE_JPEG_QUALITY, int(rng.integers(40, 90))]
    _, data = cv2.imencode(".jpg", as_levels(small)[..., ::-1], options)
    decoded = as_picture(np.asarray(cv2.imdecode(data, cv2.IMREAD_COLOR_RGB)))
    return decoded if picture.ndim == 3 else decoded[..., 0]


def smooth_field(shape: tuple[int, ...], grain: float, rng: Generator) -> Picture:
    """Smooth random values from 0 to 1."""
    coarse = rng.random((int(shape[0] / grain) + 1, int(shape[1] / grain) + 1), np.float32)
    field = np.asarray(cv2.resize(coarse, shape[1::-1], interpolation=cv2.INTER_CUBIC), np.float32)
    return (field - field.min()) / np.float32(np.ptp(field) or 1)


def as_picture(levels: NDArray[Any]) -> Picture:
    return np.divide(levels, 255, dtype=np.float32)


def as_levels(picture: Picture) -> NDArray[np.uint8]:
    levels = np.rint(picture * 255).astype(np.uint8, order="C")
    return levels if levels.ndim == 3 else np.dstack([levels] * 3)
