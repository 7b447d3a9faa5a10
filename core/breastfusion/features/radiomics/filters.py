"""The image types. A filter reads the whole image and returns the region's pixels, row by row."""

from collections.abc import Callable, Iterator
from functools import partial

import numpy as np
from numpy.typing import NDArray

from breastfusion.features.radiomics import laplacian
from breastfusion.features.radiomics.binary_pattern import binary_pattern
from breastfusion.features.radiomics.sample import Sample
from breastfusion.features.radiomics.settings import RadiomicsSettings
from breastfusion.features.radiomics.wavelet import wavelet_bands

# By the prefix that their features' names get.
Filtered = dict[str, NDArray[np.floating]]
Filter = Callable[[Sample], Filtered]


def chosen_filters(settings: RadiomicsSettings) -> Iterator[Filter]:
    for image_type in settings.image_types:
        if image_type == "LoG":
            yield from (partial(_laplacian, sigma=sigma) for sigma in settings.log_sigmas)
        else:
            yield _FILTERS[image_type]


def _original(sample: Sample) -> Filtered:
    return {"original": sample.values()}


def _wavelet(sample: Sample) -> Filtered:
    return {f"wavelet-{name}": band[sample.inside] for name, band in wavelet_bands(sample).items()}


def _laplacian(sample: Sample, sigma: float) -> Filtered:
    if not laplacian.fits(sample, sigma):
        return {}
    # PyRadiomics says "3D" whatever the image.
    name = f"log-sigma-{sigma}-mm-3D".replace(".", "-")
    return {name: laplacian.laplacian_of_gaussian(sample, sigma)[sample.inside]}


def _values_and_peak(sample: Sample) -> tuple[NDArray[np.float64], np.float64]:
    """Each of the four tone curves maps the image's largest magnitude to itself."""
    # Any peak will do for a black image.
    return sample.values().astype(np.float64, copy=False), np.float64(sample.peak or 1)


def _square(sample: Sample) -> Filtered:
    values, peak = _values_and_peak(sample)
    return {"square": np.square(values * (1 / np.sqrt(peak)))}


def _square_root(sample: Sample) -> Filtered:
    values, peak = _values_and_peak(sample)
    return {"squareroot": np.copysign(np.sqrt(np.abs(values) * peak), values)}


def _logarithm(sample: Sample) -> Filtered:
    values, peak = _values_and_peak(sample)
    logarithms = np.copysign(np.log(np.abs(values) + 1), values)
    return {"logarithm": logarithms * (peak / (np.log(peak + 1) or 1))}


def _exponential(sample: Sample) -> Filtered:
    values, peak = _values_and_peak(sample)
    return {"exponential": np.exp(values * (np.log(peak) / peak))}


def _gradient(sample: Sample) -> Filtered:
    patch = sample.surroundings("edge")
    row_weight, column_weight = (0.5 / step for step in sample.spacing)
    across, down = patch[1:-1] * column_weight, patch[:, 1:-1] * row_weight
    squared = np.square(across[:, 2:] - across[:, :-2]) + np.square(down[2:] - down[:-2])
    return {"gradient": np.sqrt(squared[sample.inside]).astype(np.float32)}


def _binary_pattern(sample: Sample) -> Filtered:
    return {"lbp-2D": binary_pattern(sample)[sample.inside]}


_FILTERS: dict[str, Filter] = {
    "Original": _original,
    "Wavelet": _wavelet,
    "Square": _square,
    "SquareRoot": _square_root,
    "Logarithm": _logarithm,
    "Exponential": _exponential,
    "Gradient": _gradient,
    "LBP2D": _binary_pattern,
}
