"""A section as other laboratories show it, and in the stains that are refused."""

import numpy as np
from numpy.random import Generator

from breastfusion.modalities.augmentation import Augmentation, Picture, cropped
from breastfusion.modalities.checks import RefusalReason
from breastfusion.preprocessing.morphology import reduced

# What each stain absorbs of red, green and blue (Ruifrok and Johnston's, as scikit-image has them).
HAEMATOXYLIN, EOSIN = (0.65, 0.70, 0.29), (0.07, 0.99, 0.11)
# Optical densities of DAB, aniline blue, light green and picric acid.
_OTHER_STAINS = [(0.27, 0.57, 0.78), (0.85, 0.5, 0.15), (0.85, 0.25, 0.45), (0.08, 0.2, 0.95)]


def stain_amounts(rgb: Picture) -> Picture:
    """How much haematoxylin and eosin each pixel holds, brought to a usual strength."""
    white = np.percentile(rgb[::4, ::4], 99, axis=(0, 1)).astype(np.float32)
    density = -np.log(np.clip(rgb / np.maximum(white, 0.1), 0.02, 1))
    amounts = np.maximum(density @ np.linalg.pinv(np.array([HAEMATOXYLIN, EOSIN], np.float32)), 0)
    strong = np.percentile(amounts[::4, ::4], 95, axis=(0, 1)).clip(min=0.1)
    return amounts * ((0.9, 0.6) / strong).astype(np.float32)


def restained(rgb: Picture, rng: Generator) -> Picture:
    """H&E of another strength and shade, under another lamp."""
    shades = np.array([HAEMATOXYLIN, EOSIN]) + rng.uniform((-0.07, 0, 0), (0.1, 0.1, 0.3), (2, 3))
    stains = (shades * rng.uniform(0.5, 1.7, (2, 1))).astype(np.float32)
    return np.exp(-stain_amounts(rgb) @ stains).clip(0, 1) * rng.uniform(0.85, 1, 3).astype("f")


def wider_field(rgb: Picture, rng: Generator) -> Picture:
    """As at a lower power, with the field mirrored to fill the picture."""
    small = reduced(rgb, int(rng.integers(200, 450)))
    return np.pad(small, [(0, 600 - side) for side in small.shape[:2]] + [(0, 0)], "reflect")


def other_stain(rgb: Picture, rng: Generator) -> Picture:
    """Another dye in the place of either stain, with haematoxylin in the other's."""
    stains = np.array([HAEMATOXYLIN, _OTHER_STAINS[rng.integers(len(_OTHER_STAINS))]], np.float32)
    return np.exp(-stain_amounts(rgb) @ stains[:: rng.choice([1, -1])])


AUGMENTATION = Augmentation(
    mix=[(cropped, 0.4), (wider_field, 0.25), (restained, 0.5)],
    familiar={"other shades of H&E": restained, "lower power": wider_field},
    foreign={"another stain": (other_stain, RefusalReason.OTHER_STAIN)},
)
