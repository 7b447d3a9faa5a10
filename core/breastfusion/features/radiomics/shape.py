"""Size and shape, from the outline that marching squares draws midway between pixels."""

import math

import cv2
import numpy as np
from numpy.typing import NDArray


def shape(inside: NDArray[np.bool_], spacing: tuple[float, float]) -> dict[str, float]:
    area, perimeter = _mesh(inside, spacing)
    minor, major = _axis_variances(inside, spacing)
    return {
        "Elongation": math.sqrt(minor / major),
        "MajorAxisLength": 4 * math.sqrt(major),
        "MaximumDiameter": _diameter(inside, spacing),
        "MeshSurface": area,
        "MinorAxisLength": 4 * math.sqrt(minor),
        "Perimeter": perimeter,
        "PerimeterSurfaceRatio": perimeter / area,
        "PixelSurface": int(np.count_nonzero(inside)) * spacing[0] * spacing[1],
        "Sphericity": 2 * math.sqrt(math.pi * area) / perimeter,
    }


def _mesh(inside: NDArray[np.bool_], spacing: tuple[float, float]) -> tuple[float, float]:
    """Area and perimeter, from how often each pattern of 2 × 2 pixels occurs."""
    height, width = spacing
    padded = np.pad(inside, 1).astype(np.uint8)
    pairs = padded[:, :-1] + 2 * padded[:, 1:]
    # Bits 0 and 1 are the upper two pixels, bits 2 and 3 the lower.
    patterns = pairs[:-1] + 4 * pairs[1:]
    cells = np.bincount(patterns[(patterns > 0) & (patterns < 15)], minlength=16)
    cells[15] = np.count_nonzero(patterns == 15)
    # Two pixels that meet at a corner only are outlined apart.
    corners = cells[[1, 2, 4, 8]].sum() + 2 * cells[[6, 9]].sum()
    notches = cells[[7, 11, 13, 14]].sum()
    level, upright = cells[[3, 12]].sum(), cells[[5, 10]].sum()
    area = (corners / 8 + (level + upright) / 2 + notches * 7 / 8 + cells[15]) * height * width
    slanted = (corners + notches) * math.hypot(height, width) / 2
    return float(area), float(slanted + level * width + upright * height)


def _diameter(inside: NDArray[np.bool_], spacing: tuple[float, float]) -> float:
    """The outline's farthest points are on its hull, which the ends of the rows determine."""
    rows = np.flatnonzero(inside.any(axis=1))
    first = inside.argmax(axis=1)[rows]
    last = inside.shape[1] - 1 - inside[:, ::-1].argmax(axis=1)[rows]
    ends = np.column_stack([np.tile(rows, 2), np.concatenate([first, last])])
    half_pixels = 2 * ends[:, None] + np.array([(0, 1), (0, -1), (1, 0), (-1, 0)])
    hull = cv2.convexHull(half_pixels.reshape(-1, 2).astype(np.int32)).reshape(-1, 2)
    points = hull * np.array(spacing) / 2
    return math.sqrt(np.square(points[:, None] - points).sum(axis=2).max())


def _axis_variances(inside: NDArray[np.bool_], spacing: tuple[float, float]) -> tuple[float, float]:
    """The variances of the pixels' positions along the minor and the major axis."""
    in_row, in_column = inside.sum(axis=1), inside.sum(axis=0)
    y, x = np.arange(len(in_row)), np.arange(len(in_column))
    # Python's integers keep these exact, so a straight line has a minor axis of exactly zero.
    count, sum_y, sum_x = int(in_row.sum()), int(in_row @ y), int(in_column @ x)
    yy = count * int(in_row @ y**2) - sum_y**2
    xx = count * int(in_column @ x**2) - sum_x**2
    xy = count * int(np.einsum("ij,j->i", inside, x) @ y) - sum_y * sum_x
    height, width = spacing[0] / count, spacing[1] / count
    down, across = yy * height**2, xx * width**2
    major = (down + across) / 2 + math.hypot((down - across) / 2, xy * height * width)
    return (yy * xx - xy**2) * (height * width) ** 2 / major, major
