"""Lesions by classical means: ranking the pieces of thresholded pictures, and outlining one."""

from collections.abc import Iterable

import cv2
import numpy as np
from numpy.typing import NDArray
from scipy import ndimage

from breastfusion.errors import InputError
from breastfusion.imaging.region import Box, Region
from breastfusion.preprocessing.geometry import cut
from breastfusion.preprocessing.morphology import disc

Blob = tuple[Box, float]

_SIDE = 96
_RAYS = 64
# Radii are shares of the ellipse that fits the box; beyond 1 lie the box's corners.
_RADII = np.linspace(0.2, 1.25, 43)
# Context around the box, without which an edge that lies on a tight box could not be seen.
_MARGIN = 0.125
_SMALLEST_BOX = 8


def find_blobs(
    picture: NDArray,
    masks: Iterable[NDArray[np.bool_]],
    field: NDArray[np.bool_],
    *,
    areas: tuple[float, float],
    usual_area: float,
) -> list[Blob]:
    """Pieces that are compact and brighter than their rim on every side, each with its score."""
    blobs = []
    for mask in masks:
        parted = cv2.morphologyEx(mask.astype(np.uint8), cv2.MORPH_OPEN, disc(2))
        _, labels, stats, _ = cv2.connectedComponentsWithStats(parted)
        for label, (x, y, width, height, area) in enumerate(stats.tolist()):
            if label == 0 or not areas[0] <= area <= areas[1]:
                continue
            box = Box(x, y, x + width, y + height)
            reach = max(round(np.sqrt(area) / 5), 2)
            frame = box.grown(reach, reach).clipped(mask.shape).slices
            piece = labels[frame] == label
            rim = (ndimage.distance_transform_edt(~piece) <= reach) & ~piece
            known = rim & field[frame]
            if not known.any():
                continue
            contrast = picture[frame][piece].mean() - np.percentile(picture[frame][known], 70)
            enclosed = known.sum() / rim.sum()
            plausible = np.exp(-(np.log(area / usual_area) ** 2) / 12)
            score = float(contrast * _roundness(piece) * enclosed**3 * plausible)
            if score > 0:
                blobs.append((box, score))
    return blobs


def best_boxes(
    blobs: list[Blob], working: tuple[int, ...], source: tuple[int, ...], count: int
) -> list[Blob]:
    """The best blobs at different places, as loose boxes in source pixels."""
    kept: list[Blob] = []
    for box, score in sorted(blobs, key=lambda blob: -blob[1]):
        box = box.grown(0.15 * box.width, 0.15 * box.height)
        if not any(box.same_place(other) for other, _ in kept):
            kept.append((box, score))
        if len(kept) == count:
            break
    scale = np.tile([source[1] / working[1], source[0] / working[0]], 2)
    return [
        (Box(*np.rint(np.array(box) * scale).astype(int).tolist()).clipped(source), score)
        for box, score in kept
    ]


def _roundness(piece: NDArray[np.bool_]) -> float:
    """1 for a disc, less for a long or ragged piece."""
    moments = cv2.moments(piece.astype(np.uint8))
    return min(moments["m00"] ** 2 / (2 * np.pi * (moments["mu20"] + moments["mu02"])), 1) ** 2


def trace_blob(grey: NDArray[np.float32], box: Box, *, dark: bool, usual_radius: float) -> Region:
    """The outline of the blob in `box`, by dynamic programming over rays from its centre. Where
    no edge shows, it tends to `usual_radius`."""
    box = box_on_image(box, grey.shape)
    if min(box.width, box.height) < _SMALLEST_BOX:
        return Region(box, np.ones((box.height, box.width), bool))

    square = _patch(grey, box)
    patch = _levelled(-square if dark else square)
    centre = _centre(patch)
    angles = np.linspace(0, 2 * np.pi, _RAYS, endpoint=False)
    directions = np.stack([np.sin(angles), np.cos(angles)])
    points = centre[:, None, None] + directions[:, :, None] * _RADII
    to_patch = (points / (1 + 2 * _MARGIN) + 1) * _SIDE / 2 - 0.5
    rays = ndimage.map_coordinates(patch, to_patch, order=1, mode="nearest")

    merit = _edge_merit(rays) - 2 * (_RADII - usual_radius) ** 2
    merit -= 20 * np.clip(np.abs(points).max(axis=0) - 1, 0, None)
    radii = ndimage.gaussian_filter1d(_mean_path(merit), 0.7, mode="wrap")
    return _filled(centre[:, None] + directions * radii, box)


def box_on_image(box: Box, shape: tuple[int, ...]) -> Box:
    box = box.clipped(shape)
    if box.width < 1 or box.height < 1:
        raise InputError(
            f"The box covers no pixel of this {shape[1]} × {shape[0]} image. "
            "A box has to lie on the image: draw it around the lesion."
        )
    return box


def _patch(grey: NDArray[np.float32], box: Box) -> NDArray[np.float32]:
    """The box and its margin as a square of fixed size, so that resolution does not matter."""
    crop = cut(grey, box.grown(_MARGIN * box.width, _MARGIN * box.height), "edge")
    method = cv2.INTER_AREA if min(crop.shape) >= _SIDE else cv2.INTER_LINEAR
    square = cv2.resize(crop, (_SIDE, _SIDE), interpolation=method)
    return np.asarray(cv2.GaussianBlur(square, (0, 0), 1.5), np.float32)


def _grid() -> NDArray[np.float64]:
    """Row and column of each pixel of the patch, from -1 to 1 across the box."""
    axis = ((np.arange(_SIDE) + 0.5) * 2 / _SIDE - 1) * (1 + 2 * _MARGIN)
    return np.stack(np.meshgrid(axis, axis, indexing="ij"))


def _levelled(patch: NDArray[np.float32]) -> NDArray[np.float64]:
    """Without the slope of the surroundings, and at unit contrast."""
    grid = _grid()
    distance = np.hypot(*grid)
    ring = (distance > 0.9) & (distance < 1.2)
    slope = (grid[:, ring] * patch[ring]).sum(axis=1) / (grid[:, ring] ** 2).sum(axis=1)
    level = patch - patch[ring].mean() - np.tensordot(slope, grid, 1)
    low, high = np.percentile(level[distance < 1.1], [10, 95])
    return (level - low) / max(high - low, 1e-3)


def _centre(patch: NDArray[np.float64]) -> NDArray[np.float64]:
    """The centre of brightness nearest to the middle of the box, by mean shift."""
    grid, centre = _grid()[:, ::2, ::2], np.zeros(2)
    mass = np.clip(patch[::2, ::2], 0.01, 1) ** 2
    for _ in range(3):
        weight = mass * np.exp(-((grid - centre[:, None, None]) ** 2).sum(axis=0) / 0.5)
        centre = (grid * weight).sum(axis=(1, 2)) / weight.sum()
    return np.clip(centre, -0.4, 0.4)


def _edge_merit(rays: NDArray[np.float64]) -> NDArray[np.float64]:
    """High where brightness falls outwards, with bright tissue before and dark after."""
    fall = -np.gradient(rays, _RADII, axis=1)
    halfway = (rays[:, :5].mean() + np.median(rays[:, _RADII > 0.9])) / 2
    enclosed = np.cumsum(np.clip(rays - halfway, -0.3, 0.3), axis=1) * (_RADII[1] - _RADII[0])
    return 1.5 * np.tanh(fall / 4) + 6 * enclosed


def _mean_path(merit: NDArray[np.float64]) -> NDArray[np.float64]:
    """Each ray's radius, averaged over all smooth closed paths weighted by their merit.

    The single best path would jump between rival edges when the box moves by a pixel.
    """
    likelihood = np.exp(3 * (merit - merit.max(axis=1, keepdims=True))) + 1e-12
    step = np.exp(-np.abs(_RADII[:, None] - _RADII) / 0.028)
    belief = likelihood.copy()
    for order in (range(_RAYS), range(_RAYS - 1, -1, -1)):
        message = np.ones(len(_RADII))
        # The first lap only closes the curve.
        for lap in range(2):
            for ray in order:
                if lap:
                    belief[ray] *= message
                message = step @ (message * likelihood[ray])
                message /= message.sum()
    return belief @ _RADII / belief.sum(axis=1)


def _filled(outline: NDArray[np.float64], box: Box) -> Region:
    y, x = (np.clip(outline, -1, 1) + 1) / 2
    corners = np.stack([x * box.width, y * box.height], axis=1) - 0.5
    mask = np.zeros((box.height, box.width), np.uint8)
    cv2.fillPoly(mask, [np.rint(corners * 16).astype(np.int32)], 1, shift=4)
    tight = Box.around(mask > 0)
    return Region(tight.moved(box.x0, box.y0), mask[tight.slices] > 0)
