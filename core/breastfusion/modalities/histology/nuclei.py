"""Single nuclei in an H&E image, and what they add up to."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

import cv2
import numpy as np
from numpy.typing import NDArray

from breastfusion.imaging.region import Box
from breastfusion.imaging.scan import Spacing
from breastfusion.modalities.histology.stains import StainBasis, estimate_basis, optical_density
from breastfusion.preprocessing.geometry import resized

# From RGB to the logits that a pixel lies in a nucleus, and in its core.
Network = Callable[[NDArray[np.float32]], NDArray[np.float32]]

# In pixels, as the network sees a typical nucleus.
RADIUS = 6.0
# The least logits of a nucleus and of its core, as suit held-out patients best.
_LEVELS = (-1, 1)
_MOST_PIXELS = 16e6
_PROBE = 384
_RADII = 2.5 * 1.3 ** np.arange(10)
# Optical density, below which nothing is stained.
_LEAST_STAIN = 0.03


@dataclass(frozen=True)
class NucleiSummary:
    count: int
    # The share of the tissue that nuclei cover.
    area_fraction: float
    per_megapixel: float
    # The diameter of a disc of the same area. None without nuclei.
    median_diameter_px: float | None
    # The coefficient of variation of nuclear area. None with fewer than two nuclei.
    pleomorphism: float | None
    # None where the scale is not known.
    per_mm2: float | None = None
    median_diameter_um: float | None = None


def find_nuclei(rgb: NDArray[np.float32], network: Network) -> NDArray[np.int32]:
    """0 for background, and 1 to the count for nuclei. Touching ones are parted by their cores."""
    shape, radius = rgb.shape[:2], typical_radius(rgb)
    scale = min(RADIUS / radius, np.sqrt(_MOST_PIXELS / np.prod(shape)))
    logits = network(resized(rgb, tuple(max(round(scale * side), 1) for side in shape)))
    nuclear, core = (resized(logits[..., n], shape) > level for n, level in enumerate(_LEVELS))
    if not (core := core & nuclear).any():
        return np.zeros(shape, np.int32)
    distance, nearest = cv2.distanceTransformWithLabels((~core).view(np.uint8), cv2.DIST_L2, 5)
    return np.asarray(nearest * (nuclear & (distance <= radius)), np.int32)


def typical_radius(rgb: NDArray[np.float32]) -> float:
    """Of the nuclei, in pixels. It stands in for the magnification, which few files state."""
    basis = estimate_basis(rgb)
    probes = [_chromatin(rgb[box.slices], basis) for box in _probes(rgb)]
    stroma = _stroma_level(probes)
    return _strongest_scale([np.maximum(probe, stroma) for probe in probes])


def summarise_nuclei(
    labels: NDArray[np.int32], tissue: NDArray[np.bool_], spacing: Spacing | None
) -> NucleiSummary:
    """Densities are per area of tissue. Nuclei cut by the border are counted but not measured."""
    areas = np.bincount(labels[labels > 0], minlength=1)
    count = int(np.count_nonzero(areas))
    tissue_area = max(int(np.count_nonzero(tissue | (labels > 0))), 1)
    whole = areas.copy()
    whole[np.concatenate([labels[0], labels[-1], labels[:, 0], labels[:, -1]])] = 0
    sizes = whole[whole > 0]
    diameter = float(2 * np.sqrt(np.median(sizes) / np.pi)) if sizes.size else None
    pixel_mm = None if spacing is None else float(np.sqrt(spacing.row_mm * spacing.column_mm))
    return NucleiSummary(
        count=count,
        area_fraction=float(areas.sum() / tissue_area),
        per_megapixel=1e6 * count / tissue_area,
        median_diameter_px=diameter,
        pleomorphism=float(sizes.std(ddof=1) / sizes.mean()) if sizes.size > 1 else None,
        per_mm2=count / (tissue_area * pixel_mm**2) if pixel_mm else None,
        median_diameter_um=1000 * diameter * pixel_mm if pixel_mm and diameter else None,
    )


def tiles_of(shape: tuple[int, ...], side: int) -> Iterator[Box]:
    for top in range(0, shape[0], side):
        for left in range(0, shape[1], side):
            yield Box(left, top, left + side, top + side).clipped(shape)


def _probes(rgb: NDArray[np.float32]) -> list[Box]:
    """Up to four tiles spread over those with structure, from which the size is judged."""
    tiles = list(tiles_of(rgb.shape, _PROBE))
    spread = np.array(
        [rgb[box.slices][::4, ::4, 0].std() * box.width * box.height for box in tiles]
    )
    busy = np.flatnonzero(spread >= 0.4 * spread.max())
    return [tiles[part[len(part) // 2]] for part in np.array_split(busy, min(len(busy), 4))]


def _chromatin(rgb: NDArray[np.float32], basis: StainBasis) -> NDArray[np.float32]:
    """Haematoxylin, steadied by the red channel's density: compression blurs hue, not darkness."""
    red = optical_density(rgb[..., 0], basis.glass[:1])
    return (basis.concentrations(rgb)[..., 0] * basis.vectors[0, 0] + red) / 2


def _stroma_level(probes: list[NDArray[np.float32]]) -> float:
    """Paler pixels are raised to this, or any tissue beside a gap would stand out as a nucleus."""
    values = np.concatenate([probe[::2, ::2].ravel() for probe in probes])
    stained = values[values > _LEAST_STAIN]
    if stained.size == 0:
        return 0.0
    usual, darkest = np.percentile(stained, [45, 99])
    return float(min(usual, 0.45 * darkest))


def _strongest_scale(probes: list[NDArray[np.float32]]) -> float:
    """The scale at which round blobs stand out most, by the determinant of the Hessian."""
    strengths = []
    for radius in _RADII:
        shrink = min(4 / radius, 1)
        sigma = radius * shrink / np.sqrt(2)
        responses = []
        for probe in probes:
            size = np.ceil(np.array(probe.shape[::-1]) * shrink).astype(int).tolist()
            small = cv2.resize(probe, size, interpolation=cv2.INTER_AREA)
            smooth = cv2.GaussianBlur(small, (0, 0), sigma)
            xx, yy, xy = (cv2.Sobel(smooth, -1, *order) / 4 for order in ((2, 0), (0, 2), (1, 1)))
            responses.append((np.maximum(xx * yy - xy**2, 0) * (xx < 0)).ravel() * sigma**4)
        # The weight offsets the grain of chromatin and fibres, which favours small scales.
        strengths.append(radius**0.5 * np.mean(np.concatenate(responses) ** 2))
    return float(_RADII[np.argmax(strengths)])
