"""Ways to put a heat map to the test."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray
from scipy.stats import spearmanr

from breastfusion.explain.gradcam import explained, gradcam
from breastfusion.features.model_input import ModelInput
from breastfusion.learning.roi_source import RoiSource
from breastfusion.models.folder import Model
from breastfusion.preprocessing.geometry import resized
from breastfusion.preprocessing.step import Step
from breastfusion.records.heat_map import HeatMap, rendered

DELETED_SHARE = 0.2


def score_and_map(model: Model, model_input: ModelInput) -> tuple[float, HeatMap]:
    """As they are shown for an automatic finding."""
    [measured], outline = model.recipe.measure([model_input]), RoiSource.AUTOMATIC
    [predicted] = model.ensemble.predictions(model.table([measured]), outline)
    return predicted.score, gradcam(model, measured, model_input, outline)


def peak_lies_in(heat_map: HeatMap, lesion: NDArray[np.bool_]) -> bool:
    heat = rendered([heat_map], lesion.shape)
    return bool(heat.any() and lesion.flat[heat.argmax()])


def deleted(model_input: ModelInput, heat: NDArray[np.float32]) -> ModelInput:
    """With the hottest part painted in the picture's mean colour."""
    picture = model_input.picture.copy()
    order = np.argsort(-resized(heat, picture.shape), axis=None, kind="stable")
    hottest = np.unravel_index(order[: round(DELETED_SHARE * len(order))], picture.shape[:2])
    picture[hottest] = picture.mean(axis=(0, 1))
    return replace(model_input, steps=(Step("Delete", picture, {}),))


def displaced(heat: NDArray[np.float32], rng: np.random.Generator) -> NDArray[np.float32]:
    """The same shapes at a random place, since scattered pixels would disturb a network more."""
    return np.roll(heat, rng.integers(heat.shape), axis=(0, 1))


def likeness(one: HeatMap, other: HeatMap) -> float:
    """Spearman's correlation. An empty map is like no other."""
    if min(np.ptp(one.values), np.ptp(other.values)) == 0:
        return 0.0
    return float(spearmanr(one.values.ravel(), other.values.ravel()).statistic)


@contextmanager
def shuffled_backbone(model: Model, rng: np.random.Generator) -> Iterator[None]:
    """Every kernel's values in a random order (Adebayo 2018). The backbone is shared by the whole
    process, so this is for training alone."""
    network = explained(model)[1].network()
    kernels = [w for w in network.model.weights if len(w.shape) > 1]
    trained = [kernel.numpy() for kernel in kernels]
    try:
        for kernel, values in zip(kernels, trained, strict=True):
            kernel.assign(rng.permutation(values.ravel()).reshape(values.shape))
        with network.in_keras():
            yield
    finally:
        for kernel, values in zip(kernels, trained, strict=True):
            kernel.assign(values)
