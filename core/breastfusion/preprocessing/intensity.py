"""Steps that change grey values and move no pixel: brightness, contrast, noise and sharpness."""

import cv2
import numpy as np
import pywt
from numpy.typing import NDArray

from breastfusion.preprocessing.step import Step

_PERCENTILES = (0.5, 99.5)
_CLIP_LIMIT = 2.0
# Short of black and white, so that single channels have room beyond their mean.
_EXPOSED = (0.2, 0.9)
# A nearly even field, such as fat, must not have its noise raised into texture.
_LEAST_RANGE = 0.1
# One deviation in a picture of z-scores, which shows three to each side of the mean.
Z_STEP = 1 / 6

_SHARPENING = 0.5
_LAB_MEAN, _LAB_SPREAD, _LEAST_LAB_SPREAD = (62, 25, -18), (15, 8, 6), (4, 2, 2)


def stretch(
    grey: NDArray[np.float32],
    counted: NDArray[np.bool_] | None = None,
    *,
    percentiles: tuple[float, float] = _PERCENTILES,
) -> Step:
    """Spreads the `counted` pixels from black to white. The others become black."""
    values = grey[counted] if counted is not None and counted.any() else grey
    low, high = (float(value) for value in np.percentile(values, percentiles))
    picture = np.clip((grey - low) / max(high - low, 1e-6), 0, 1)
    if counted is not None:
        picture *= counted
    parameters = {
        "percentiles": "{} to {}".format(*percentiles),
        "black at": f"{low:.0%}",
        "white at": f"{high:.0%}",
    }
    return Step("Normalise brightness", picture.astype(np.float32), parameters)


def even_gamma(grey: NDArray[np.float32], counted: NDArray[np.bool_] | None = None) -> Step:
    """Brings bright tissue to mid-grey, which undoes the curve of a scanner or a screen."""
    values = grey[counted] if counted is not None and counted.any() else grey
    bright = np.clip(np.percentile(values, 75), 0.01, 0.99)
    gamma = float(np.clip(np.log(0.5) / np.log(bright), 0.4, 2.5))
    return Step("Normalise contrast", grey ** np.float32(gamma), {"gamma": f"{gamma:.2f}"})


def expose(rgb: NDArray[np.float32]) -> Step:
    """Evens out brightness and contrast. All channels change alike, so hues stay as they are."""
    low, high = (float(value) for value in np.percentile(rgb.mean(axis=-1), _PERCENTILES))
    gain = (_EXPOSED[1] - _EXPOSED[0]) / max(high - low, _LEAST_RANGE)
    picture = np.clip((rgb - high) * gain + _EXPOSED[1], 0, 1)
    parameters = {"darkest": f"{low:.0%}", "lightest": f"{high:.0%}", "gain": f"{gain:.2f}"}
    return Step("Normalise brightness", picture.astype(np.float32), parameters)


def even_colours(rgb: NDArray[np.float32], tissue: NDArray[np.float32]) -> Step:
    """Gives a section the mean and the spread of a usual one in L*a*b* (Reinhard 2001)."""
    lab = cv2.cvtColor(rgb, cv2.COLOR_RGB2Lab)
    # Glass counts only while there is little of it, or a fragment would be made black.
    weights = np.maximum(tissue, min(4 * tissue.mean() ** 2 + 1e-3, 1)).ravel()
    mean = np.average(lab.reshape(-1, 3), 0, weights)
    spread = np.sqrt(np.average((lab.reshape(-1, 3) - mean) ** 2, 0, weights))
    moved = (lab - mean) / np.maximum(spread, _LEAST_LAB_SPREAD) * _LAB_SPREAD + _LAB_MEAN
    picture = np.asarray(cv2.cvtColor(moved.astype(np.float32), cv2.COLOR_Lab2RGB), np.float32)
    parameters = {"method": "Reinhard", "mean L*a*b*": ", ".join(f"{each:.0f}" for each in mean)}
    return Step("Normalise the colours", picture.clip(0, 1), parameters)


def equalise(grey: NDArray[np.float32], tiles: tuple[int, int] = (4, 6)) -> Step:
    levels = np.rint(grey * 255).astype(np.uint8)
    picture = np.divide(cv2.createCLAHE(_CLIP_LIMIT, tiles).apply(levels), 255, dtype=np.float32)
    return Step("Raise local contrast", picture, {"method": "CLAHE", "clip limit": _CLIP_LIMIT})


def z_score(grey: NDArray[np.float32], mean: float, deviation: float) -> Step:
    picture = np.clip(0.5 + Z_STEP * (grey - mean) / deviation, 0, 1).astype(np.float32)
    parameters = {"training mean": f"{mean:.0%}", "training deviation": f"{deviation:.0%}"}
    return Step("Z-score", picture, parameters)


def smooth(grey: NDArray[np.float32], sigma: float) -> Step:
    picture = np.asarray(cv2.GaussianBlur(grey, (0, 0), sigma), np.float32)
    return Step("Smooth", picture, {"method": "Gaussian", "sigma": f"{sigma:g} px"})


def rebuild_from_haar(grey: NDArray[np.float32]) -> Step:
    """With the details soft-thresholded at the noise level. Unchanged, they would give back the
    very same picture."""
    approximation, details = pywt.dwt2(grey, "haar")
    diagonal = np.abs(details[2][details[2] != 0])
    # Donoho's estimate of the noise's deviation.
    noise = float(np.median(diagonal)) / 0.6745 if diagonal.size else 0.0
    shrunk = tuple(np.sign(band) * np.maximum(np.abs(band) - noise, 0) for band in details)
    picture = pywt.idwt2((approximation, shrunk), "haar")[: grey.shape[0], : grey.shape[1]]
    parameters = {"wavelet": "Haar", "threshold": f"{noise:.1%}"}
    return Step("Reduce noise", picture.clip(0, 1).astype(np.float32), parameters)


def sharpen(grey: NDArray[np.float32]) -> Step:
    picture = grey + _SHARPENING * (grey - smooth(grey, 2).picture)
    return Step("Sharpen", picture.clip(0, 1), {"method": "unsharp mask", "amount": _SHARPENING})


def apply_outline(grey: NDArray[np.float32], cover: NDArray[np.float32]) -> Step:
    return Step("Apply the outline", grey * cover, {"kept": f"{cover.mean():.0%} of the image"})
