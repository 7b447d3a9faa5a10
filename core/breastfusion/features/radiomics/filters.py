"""The image types. A filter reads the whole image and returns the region's pixels, row by row."""

from collections.abc import Callable, Iterator
from functools import partial

import numpy as np
from numpy.typing import NDArray

from breastfusion.features.radiomics import laplacian
from breastfusion.features.radiomics.binary_pattern import binary_pattern
from breastfusion.features.radiomics.kernel import kernel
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
    return {f"wavelet-{name}": band for name, band in wavelet_bands(sample).items()}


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
    roots = np.abs(values) * peak
    return {"squareroot": np.copysign(np.sqrt(roots, out=roots), values, out=roots)}


def _logarithm(sample: Sample) -> Filtered:
    values, peak = _values_and_peak(sample)
    logarithms = np.copysign(np.log(np.abs(values) + 1), values)
    return {"logarithm": logarithms * (peak / (np.log(peak + 1) or 1))}


def _exponential(sample: Sample) -> Filtered:
    values, peak = _values_and_peak(sample)
    return {"exponential": np.exp(values * (np.log(peak) / peak))}


def _gradient(sample: Sample) -> Filtered:
    weights = (0.5 / step for step in sample.spacing)
    return {"gradient": _steepness(sample.surroundings("edge"), *weights)[sample.inside]}


@kernel
def _steepness(
    patch: NDArray[np.float64], per_row: float, per_column: float
) -> NDArray[np.float32]:
    """By central differences, weighted before they are subtracted so as to round like ITK."""
    result = np.empty((patch.shape[0] - 2, patch.shape[1] - 2), np.float32)
    for y in range(result.shape[0]):
        for x in range(result.shape[1]):
            across = patch[y + 1, x + 2] * per_column - patch[y + 1, x] * per_column
            down = patch[y + 2, x + 1] * per_row - patch[y, x + 1] * per_row
            result[y, x] = np.sqrt(across * across + down * down)
    return result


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
