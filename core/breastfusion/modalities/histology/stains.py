"""Haematoxylin and eosin, separated and normalised by the method of Macenko (2009)."""

from dataclasses import dataclass

import cv2
import numpy as np
from numpy.typing import NDArray

from breastfusion.errors import InputError
from breastfusion.preprocessing.step import Step

# The usual reference slide: optical density in red, green and blue, and strong concentrations.
REFERENCE_VECTORS = np.array([[0.5626, 0.7201, 0.4062], [0.2159, 0.8012, 0.5581]], np.float32)
_REFERENCE_STRENGTHS = np.array([1.9705, 1.0308], np.float32)
_SAMPLES = 40_000
_LEAST_DENSITY = 0.15
_LEAST_ANGLE = np.radians(8)
# A stain that is all but absent must not be amplified into one that is there.
_MOST_GAIN = 3.0


@dataclass(frozen=True, eq=False)
class StainBasis:
    """What is estimated once for an image, so that its tiles are all separated alike."""

    glass: NDArray[np.float32]
    # Unit vectors of optical density in RGB: haematoxylin's row, then eosin's.
    vectors: NDArray[np.float32]
    # False where the image shows too little of two stains, and the reference's vectors are used.
    estimated: bool

    def concentrations(self, rgb: NDArray[np.float32]) -> NDArray[np.float32]:
        """Rows × columns × (haematoxylin, eosin), in units of optical density."""
        unmixed = cv2.transform(optical_density(rgb, self.glass), np.linalg.pinv(self.vectors).T)
        return np.maximum(unmixed, 0, dtype=np.float32)


def normalise_stains(rgb: NDArray[np.float32]) -> Step:
    """The image as it would look with the reference slide's colours, on white glass."""
    basis = estimate_basis(rgb)
    sample = basis.concentrations(thinned(rgb)).reshape(-1, 2)
    stained = sample[sample.sum(axis=1) > _LEAST_DENSITY]
    gains = np.ones(2, np.float32)
    if len(stained) > 0.01 * len(sample):
        strengths = np.percentile(stained, 99, axis=0)
        gains[:] = np.minimum(_REFERENCE_STRENGTHS / (strengths + 1e-6), _MOST_GAIN)
    picture = cv2.transform(basis.concentrations(rgb), -REFERENCE_VECTORS.T * gains)
    return Step(
        "Normalise the stains",
        np.exp(picture, dtype=np.float32),
        {
            "stain colours": "from this image" if basis.estimated else "reference",
            "haematoxylin gain": round(float(gains[0]), 2),
            "eosin gain": round(float(gains[1]), 2),
        },
    )


def estimate_basis(rgb: NDArray[np.float32]) -> StainBasis:
    """The two stains are the extreme hues in the plane that holds most optical densities."""
    glass = glass_colour(rgb)
    density = optical_density(thinned(rgb), glass).reshape(-1, 3)
    strength = np.linalg.norm(density, axis=1)
    # Hue means nothing near white, nor near black, where a channel has clipped.
    stained = density[(strength > 2 * _LEAST_DENSITY) & (density.max(axis=1) < 3.5)]
    fallback = StainBasis(glass, REFERENCE_VECTORS, estimated=False)
    if len(stained) < max(100, 0.01 * len(density)):
        return fallback

    plane = np.linalg.eigh(stained.T.astype(float) @ stained)[1][:, [2, 1]]
    plane[:, 0] *= np.sign(plane[:, 0].sum())
    along, across = (stained @ plane).T
    extremes = np.percentile(np.arctan2(across, along), [1, 99])
    vectors = np.stack([np.cos(extremes), np.sin(extremes)], axis=1) @ plane.T
    # Haematoxylin absorbs more red than eosin does.
    vectors = np.clip(vectors[np.argsort(-vectors[:, 0])], 0, None)
    vectors /= np.linalg.norm(vectors, axis=1, keepdims=True)
    if np.ptp(extremes) < _LEAST_ANGLE or vectors[0, 0] - vectors[1, 0] < 0.1:
        return fallback
    return StainBasis(glass, vectors.astype(np.float32), estimated=True)


def glass_colour(rgb: NDArray[np.float32]) -> NDArray[np.float32]:
    """The colour of the lightest pixels, which lamp and camera often leave pink or grey."""
    if rgb.ndim != 3:
        raise InputError(
            "This image is grey. Stains are told apart by their colour: use the colour original."
        )
    sample = thinned(rgb)
    # Cameras sharpen, which leaves halos lighter than glass: prefer patches to single pixels.
    patches = np.asarray(cv2.medianBlur(sample, 5))
    lightest = np.maximum(_lightest(patches), 0.88 * _lightest(sample))
    # Where tissue fills the field the lightest pixels are stained, and only so much is forgiven.
    return np.maximum(lightest, max(0.82 * lightest.max(), 0.6)).astype(np.float32)


def _lightest(rgb: NDArray) -> NDArray[np.float32]:
    lightness = rgb.sum(axis=2)
    return np.median(rgb[lightness >= np.percentile(lightness, 99)], axis=0)


def optical_density(rgb: NDArray[np.float32], glass: NDArray[np.float32]) -> NDArray[np.float32]:
    return np.log(glass) - np.log(np.maximum(rgb, 1 / 255))


def thinned(rgb: NDArray[np.float32]) -> NDArray[np.float32]:
    """An even sample of the pixels, with their colours unmixed by averaging."""
    stride = max(int(np.sqrt(rgb.shape[0] * rgb.shape[1] / _SAMPLES)), 1)
    return np.ascontiguousarray(rgb[::stride, ::stride])
