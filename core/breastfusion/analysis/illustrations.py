"""Small pictures for the reader: outlines, layers and heat maps over an image."""

from collections.abc import Iterable

import cv2
import numpy as np
from numpy.typing import NDArray
from skimage.segmentation import find_boundaries

from breastfusion.imaging.region import Box
from breastfusion.modalities.histology.stains import (
    REFERENCE_VECTORS,
    estimate_basis,
    normalise_stains,
)
from breastfusion.preprocessing.geometry import resized
from breastfusion.preprocessing.morphology import reduced
from breastfusion.preprocessing.transform import Scaling
from breastfusion.records.heat_map import HeatMap, rendered
from breastfusion.records.result import Result
from breastfusion.records.slide import SlideFindings

Colour = tuple[int, int, int]
Picture = NDArray[np.uint8]

# From Okabe and Ito's palette for colour-blind readers.
SKY, BLUE, ORANGE, GREEN = (86, 180, 233), (0, 114, 178), (230, 159, 0), (0, 158, 115)
YELLOW = (240, 228, 66)
# The viewer's colour for a finding's outline.
CYAN = (95, 227, 224)
# The brightness of an image under a heat map, or a white mass would look hotter than the map says.
DIMMED = 0.65
# Its brightness rises steadily, so it can be read without its hues.
HEAT_RAMP = cv2.applyColorMap(np.arange(256, dtype=np.uint8)[None], cv2.COLORMAP_INFERNO)[
    0, :, ::-1
]


def in_colour(picture: NDArray[np.float32], longest_side: int) -> Picture:
    """A picture from 0 to 1 as 8-bit RGB, with its longer side at the given length."""
    scale = longest_side / max(picture.shape[:2])
    if scale > 1:
        picture = np.asarray(cv2.resize(picture, None, fx=scale, fy=scale), np.float32)
    levels = np.rint(255 * reduced(picture, longest_side).clip(0, 1)).astype(np.uint8)
    return levels if levels.ndim == 3 else np.dstack([levels] * 3)


def tinted(picture: Picture, layers: Iterable[tuple[NDArray[np.bool_], Colour]]) -> Picture:
    shown = picture.astype(np.float32)
    for mask, colour in layers:
        shown += 0.4 * resized(mask, picture.shape)[..., None] * (np.array(colour) - shown)
    return np.rint(shown).astype(np.uint8)


def outlined(picture: Picture, mask: NDArray, colour: Colour = SKY, *, width: int = 2) -> Picture:
    """`mask` covers the same area as the picture, at any size."""
    inside = (resized(mask, picture.shape) > 0.5).astype(np.uint8)
    contours, _ = cv2.findContours(inside, cv2.RETR_LIST, cv2.CHAIN_APPROX_SIMPLE)
    drawn = cv2.drawContours(picture.copy(), contours, -1, colour, width, cv2.LINE_AA)
    return np.asarray(drawn, np.uint8)


def heated(picture: Picture, heat_map: HeatMap, opacity: float) -> Picture:
    """`picture` shows the map's frame. Cold parts stay clear, so that the tissue shows."""
    values = heat_map.values if heat_map.as_seen is None else heat_map.as_seen
    heat = cv2.resize(values, picture.shape[1::-1]).clip(0, 1)
    alpha = opacity * heat[..., None]
    colours = HEAT_RAMP[np.rint(255 * heat).astype(np.uint8)]
    return np.rint((1 - alpha) * picture + alpha * colours).astype(np.uint8)


def with_heat(
    result: Result, pixels: NDArray[np.float32], area: Box, side: int, opacity: float = 0.7
) -> Picture:
    """`area` of the image's `pixels`, dimmed, under the heat maps of all its findings."""
    heat = rendered((finding.heat_map for finding in result.findings), pixels.shape)
    shown = pixels[area.slices]
    grey = DIMMED * (shown.mean(axis=-1) if shown.ndim == 3 else shown)
    return heated(in_colour(grey, side), HeatMap(area, heat[area.slices]), opacity)


def edged(picture: Picture, labels: NDArray[np.int32]) -> Picture:
    """A line around each labelled object, also where two touch."""
    fitted = cv2.resize(labels, picture.shape[1::-1], interpolation=cv2.INTER_NEAREST_EXACT)
    edges = find_boundaries(fitted, mode="thick")
    return np.where(edges[..., None], np.array(YELLOW, np.uint8), picture)


def probability_map(
    grey: NDArray[np.float32], tiles: Iterable[tuple[Box, float]], longest_side: int
) -> Picture:
    """Blue at 0, clear at a half, orange at 1."""
    shown = in_colour(grey, longest_side).astype(np.float32)
    scale = longest_side / max(grey.shape)
    for box, probability in tiles:
        tile = shown[Box(*(round(edge * scale) for edge in box)).slices]
        colour = np.array(BLUE if probability < 0.5 else ORANGE)
        tile += 0.8 * abs(2 * probability - 1) * (colour - tile)
    return np.rint(shown).astype(np.uint8)


def probabilities(found: SlideFindings, shape: tuple[int, ...]) -> NDArray[np.float32]:
    """Each tile's, over the slide at that size. 0 where there is none."""
    drawn = np.zeros(shape[:2], np.float32)
    for box, score in _tiles_at(found, shape):
        drawn[box.slices] = score
    return drawn


def slide_map(found: SlideFindings, grey: NDArray[np.float32], longest_side: int) -> Picture:
    return probability_map(grey, _tiles_at(found, grey.shape), longest_side)


def _tiles_at(found: SlideFindings, shape: tuple[int, ...]) -> Iterable[tuple[Box, float]]:
    scaling = Scaling(Box(0, 0, found.width, found.height), Box.whole(shape))
    return ((scaling.box(box), score) for box, score in found.tiles())


def stain_pictures(rgb: NDArray[np.float32]) -> dict[str, NDArray[np.float32]]:
    """Each stain alone, in its usual colour, then both at their usual strength."""
    amounts = estimate_basis(rgb).concentrations(rgb)
    return {
        name: np.exp(-amounts[..., [index]] * REFERENCE_VECTORS[index])
        for index, name in enumerate(("Haematoxylin", "Eosin"))
    } | {"Stains normalised": normalise_stains(rgb).picture}
