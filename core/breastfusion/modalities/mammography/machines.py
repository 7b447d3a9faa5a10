"""A mass as another machine would have shown it."""

import cv2
import numpy as np
from numpy.random import Generator

from breastfusion.features.deep import context_of, with_context
from breastfusion.features.model_input import ModelInput
from breastfusion.modalities.augmentation import Picture
from breastfusion.models.crops import normalised_crop
from breastfusion.preprocessing.augmentation import random_warp
from breastfusion.preprocessing.geometry import resized, warped
from breastfusion.preprocessing.step import Step

# A lesion is already learned from as a crop, in its box and under a mark.
_COPIED = 0.35


def imaged_again(crop: ModelInput, rng: Generator) -> list[ModelInput]:
    """Now and then, a training copy: upside down, and with a digital unit's strong edges, which
    would otherwise pass for spicules."""
    if rng.random() >= _COPIED:
        return []
    edges, flatter, coarser = rng.uniform(0.3, 2), rng.uniform(0, 0.6), rng.uniform(0.25, 1)

    def copy(picture: Picture, cover: Picture) -> ModelInput:
        side = len(picture)
        fine, wide = (cv2.GaussianBlur(picture, (0, 0), side / n) for n in (30, 4))
        shown = picture + edges * (picture - fine) - flatter * wide
        shown = resized(resized(shown, (round(coarser * side),) * 2), picture.shape)
        warp = random_warp(cover.shape, rng, degrees=10, shift=0.04, zoom=(0.9, 1.1))
        shown, cover = (warped(np.ascontiguousarray(each[::-1]), warp) for each in (shown, cover))
        return normalised_crop(crop.frame, [Step("Another machine", shown, {})], cover)

    wider = copy(*context_of(crop))
    return [with_context(copy(crop.picture, crop.cover), wider.picture, wider.cover)]
