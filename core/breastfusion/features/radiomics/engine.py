"""The built-in engine: filter, discretise and measure, with the images spread over the cores."""

import os
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import numpy as np
from numpy.typing import NDArray

from breastfusion.features.radiomics.filters import chosen_filters
from breastfusion.features.radiomics.firstorder import first_order
from breastfusion.features.radiomics.glcm import co_occurrence
from breastfusion.features.radiomics.levels import discretise
from breastfusion.features.radiomics.ngtdm import tone_differences
from breastfusion.features.radiomics.roi import Roi
from breastfusion.features.radiomics.settings import DEFAULT_SETTINGS, RadiomicsSettings
from breastfusion.features.radiomics.shape import shape
from breastfusion.features.radiomics.size_matrices import dependence, run_lengths, size_zones

TEXTURES = {
    "glcm": co_occurrence,
    "glrlm": run_lengths,
    "glszm": size_zones,
    "gldm": dependence,
    "ngtdm": tone_differences,
}


def extract(
    image: NDArray[np.number],
    mask: NDArray[np.bool_],
    settings: RadiomicsSettings = DEFAULT_SETTINGS,
    *,
    spacing: tuple[float, float] = (1.0, 1.0),
) -> dict[str, float]:
    """Measure the region under `mask`, with PyRadiomics' names, order and values.

    `spacing` is (row, column). Several threads may call this at once.
    """
    roi = Roi.checked(image, mask, spacing)
    features: dict[str, float] = {}
    if "shape2D" in settings.feature_classes:
        features |= _named("original_shape2D", shape(roi.inside, roi.spacing))
    # A pool for each call costs little, and leaves no threads for a forked process to wait on.
    with ThreadPoolExecutor(_core_count()) as pool:
        spread: Callable[..., Iterator[Any]] = pool.map if _worth_threads(roi) else map
        filtered = spread(lambda apply: apply(roi), chosen_filters(settings))
        images = (image for group in filtered for image in group.items())
        for measured in spread(lambda image: _measure(image[0], image[1], roi, settings), images):
            features |= measured
    return features


def warm_up() -> None:
    """Compile every kernel, or load it from numba's cache, so that the next call is quick."""
    image = np.arange(64).reshape(8, 8) % 7
    for pixel_type in (np.float32, np.float64):
        extract(image.astype(pixel_type), image > 0)


def _measure(
    prefix: str, values: NDArray[np.floating], roi: Roi, settings: RadiomicsSettings
) -> dict[str, float]:
    ordered = np.sort(values)
    levels = discretise(values, ordered, roi.inside, settings)
    features: dict[str, float] = {}
    for name in settings.feature_classes:
        if name == "firstorder":
            pixel_area = roi.spacing[0] * roi.spacing[1]
            features |= _named(f"{prefix}_{name}", first_order(values, ordered, levels, pixel_area))
        elif name in TEXTURES:
            features |= _named(f"{prefix}_{name}", TEXTURES[name](levels))
    return features


def _named(prefix: str, features: dict[str, float]) -> dict[str, float]:
    # PyRadiomics lists a class by the names of its methods, which end in "FeatureValue".
    order = sorted(features, key=lambda name: name + "FeatureValue")
    return {f"{prefix}_{name}": features[name] for name in order}


def _worth_threads(roi: Roi) -> bool:
    """On a small crop, passing the GIL between threads costs more than they save."""
    return roi.inside.size > 200 * 200 or roi.image.size > 1000 * 1000


def _core_count() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
