"""Single nuclei in an H&E image, and what they add up to."""

from collections.abc import Iterator
from dataclasses import dataclass

import cv2
import numpy as np
from numpy.typing import NDArray
from scipy import ndimage
from skimage.filters import threshold_otsu
from skimage.morphology import remove_small_holes
from skimage.segmentation import watershed

from breastfusion.imaging.region import Box
from breastfusion.imaging.scan import Spacing
from breastfusion.modalities.histology.stains import StainBasis, estimate_basis, optical_density
from breastfusion.preprocessing.morphology import disc

_TILE = 1024
_PROBE = 384
_RADII = 2.5 * 1.3 ** np.arange(10)
# Optical density above the surroundings, below which nothing is a nucleus.
_LEAST_CONTRAST = 0.06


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


def find_nuclei(rgb: NDArray[np.float32]) -> NDArray[np.int32]:
    """0 for background, and 1 to the count for nuclei. Their size is estimated from the image."""
    basis = estimate_basis(rgb)
    labels = np.zeros(rgb.shape[:2], np.int32)
    probes = [_chromatin(rgb[box.slices], basis) for box in _probes(rgb)]
    stroma = _stroma_level(probes)
    probes = [np.maximum(probe, stroma) for probe in probes]
    radius = _typical_radius(probes)
    contrasts = np.concatenate([_contrast(probe, radius)[::2, ::2].ravel() for probe in probes])
    otsu = float(threshold_otsu(np.minimum(contrasts, np.percentile(contrasts, 99))))
    # The darkest nuclei pull Otsu's level up, past the rims of the paler ones.
    level = max(0.7 * otsu, _LEAST_CONTRAST)

    count = 0
    for core in _tiles(labels.shape, _TILE):
        frame = core.grown(10 * radius, 10 * radius).clipped(labels.shape)
        contrast = _contrast(np.maximum(_chromatin(rgb[frame.slices], basis), stroma), radius)
        found = _split(_nuclear(contrast, level, radius), contrast / level, radius)
        # A nucleus belongs to the tile that holds its centre, so none is cut or counted twice.
        rows, columns = np.nonzero(found)
        ids = found[rows, columns]
        areas = np.bincount(ids, minlength=1)
        x = np.bincount(ids, columns + frame.x0, 1) / np.maximum(areas, 1)
        y = np.bincount(ids, rows + frame.y0, 1) / np.maximum(areas, 1)
        keep = (core.x0 <= x) & (x < core.x1) & (core.y0 <= y) & (y < core.y1)
        keep &= areas >= max(0.4 * radius**2, 6)
        numbers = np.where(keep, count + np.cumsum(keep), 0).astype(np.int32)[found]
        np.copyto(labels[frame.slices], numbers, where=labels[frame.slices] == 0)
        count += int(keep.sum())
    return labels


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


def _tiles(shape: tuple[int, ...], side: int) -> Iterator[Box]:
    for top in range(0, shape[0], side):
        for left in range(0, shape[1], side):
            yield Box(left, top, left + side, top + side).clipped(shape)


def _probes(rgb: NDArray[np.float32]) -> list[Box]:
    """Up to four tiles spread over those with structure, from which size and level are set."""
    tiles = list(_tiles(rgb.shape, _PROBE))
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
    stained = values[values > _LEAST_CONTRAST / 2]
    if stained.size == 0:
        return 0.0
    usual, darkest = np.percentile(stained, [45, 99])
    return float(min(usual, 0.45 * darkest))


def _typical_radius(probes: list[NDArray[np.float32]]) -> float:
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


def _contrast(chromatin: NDArray[np.float32], radius: float) -> NDArray[np.float32]:
    """Chromatin above that of the cytoplasm and stroma around it."""
    smooth = cv2.GaussianBlur(chromatin, (0, 0), max(radius / 6, 0.7))
    side = round(5 * radius) | 1
    floor = cv2.morphologyEx(smooth, cv2.MORPH_OPEN, np.ones((side, side), np.uint8))
    return np.asarray(smooth - cv2.blur(floor, (side, side)), np.float32)


def _nuclear(contrast: NDArray[np.float32], level: float, radius: float) -> NDArray[np.bool_]:
    # Vesicular nuclei are rings.
    filled = remove_small_holes(contrast > level, max_size=round(1.5 * radius**2))
    return (
        cv2.morphologyEx(filled.astype(np.uint8), cv2.MORPH_OPEN, disc(max(round(radius / 3.5), 1)))
        > 0
    )


def _split(mask: NDArray[np.bool_], contrast: NDArray, radius: float) -> NDArray[np.int32]:
    """Part touching nuclei at waists and at pale seams."""
    depth = cv2.distanceTransform(mask.astype(np.uint8), cv2.DIST_L2, 5)
    height = cv2.GaussianBlur(
        np.minimum(depth / radius, 3) + 0.3 * contrast * mask, (0, 0), radius / 4
    )
    reach = np.ones((2 * round(0.7 * radius) + 1,) * 2, np.uint8)
    peaks = mask & (height >= cv2.dilate(height, reach))
    markers, count = ndimage.label(peaks, np.ones((3, 3)))
    labels = watershed(-height, markers, mask=mask)
    # A small nucleus in the lee of a large one has no peak of its own.
    rest, _ = ndimage.label(mask & (labels == 0))
    return np.where(rest > 0, rest + count, labels).astype(np.int32)
