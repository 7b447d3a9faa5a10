"""An image as another scanner, or other settings, would have shown it."""

import cv2
import numpy as np
from numpy.random import Generator

from breastfusion.features.model_input import ModelInput
from breastfusion.modalities.augmentation import Picture, recompressed
from breastfusion.models.crops import normalised_crop
from breastfusion.preprocessing.augmentation import random_warp
from breastfusion.preprocessing.geometry import resized, warped
from breastfusion.preprocessing.step import Step


def other_scanner(grey: Picture, rng: Generator, *, zoom: float = 1) -> Picture:
    """No pixel moves, so an outline still fits. A crop's `zoom` makes its speckle coarser."""
    shown = _grey_map(_gain_by_depth(_speckle(grey, zoom, rng), rng), rng)
    return resized(recompressed(shown, rng), grey.shape) if rng.random() < 0.4 else shown


def scanned_again(crop: ModelInput, rng: Generator) -> list[ModelInput]:
    """A training copy of a lesion: on another scanner, and cut out a little differently."""
    warp = random_warp(crop.cover.shape, rng, degrees=6, shift=0.04, zoom=(0.85, 1.1))
    picture, cover = warped(crop.picture, warp), warped(crop.cover, warp)
    steps = [Step("Another scanner", other_scanner(picture, rng, zoom=2), {})]
    return [normalised_crop(crop.frame, steps, cover)]


def _speckle(grey: Picture, zoom: float, rng: Generator) -> Picture:
    """From heavy speckle reduction to an older probe's coarse grain, which is wider than deep."""
    grain = zoom * max(grey.shape) / 400 * rng.uniform(0.7, 2)
    smooth = cv2.GaussianBlur(grey, (0, 0), 1.3 * grain)
    noise = cv2.GaussianBlur(
        rng.standard_normal(grey.shape, np.float32), (0, 0), grain, sigmaY=grain / 2
    )
    echoes = grey + rng.uniform(-0.9, 0.7) * (grey - smooth)
    strength = max(rng.uniform(-0.06, 0.1), 0)
    return (echoes + strength * np.sqrt(smooth.clip(0)) * noise / noise.std()).astype(np.float32)


def _gain_by_depth(grey: Picture, rng: Generator) -> Picture:
    sliders = np.exp(rng.normal(0, 0.1, 4) + rng.uniform(-0.3, 0.3) * np.linspace(-1, 1, 4))
    gain = np.interp(np.linspace(0, 3, len(grey)), range(4), sliders)
    return (grey * gain[:, None]).clip(0, 1).astype(np.float32)


def _grey_map(grey: Picture, rng: Generator) -> Picture:
    """A narrow dynamic range makes weak echoes black."""
    black = max(rng.uniform(-0.08, 0.08), 0)
    return np.maximum(grey - black, 0) ** np.float32(np.exp(rng.uniform(-0.45, 0.45)))
