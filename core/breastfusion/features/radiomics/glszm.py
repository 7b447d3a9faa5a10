"""Grey level size zones: patches of one level, joined at sides or corners."""

import numpy as np
from numpy.typing import NDArray

from breastfusion.features.radiomics.kernel import kernel
from breastfusion.features.radiomics.levels import Levels
from breastfusion.features.radiomics.size_matrix import feature_names, size_statistics

NAMES = feature_names("SmallArea", "LargeArea", "SizeZone", "Zone", "Zone")


def size_zones(levels: Levels) -> dict[str, float]:
    room = int(levels.counts.sum())
    areas, zone_levels = np.empty(room, np.uint32), np.empty(room, np.uint16)
    count = _find_zones(levels.grid, np.empty(room, np.uint32), areas, zone_levels)
    matrix, sizes = _tally(areas[:count], zone_levels, len(levels.grey))
    return dict(zip(NAMES, size_statistics(matrix, sizes, levels.grey), strict=True))


@kernel
def _find_zones(
    grid: NDArray[np.uint16],
    parents: NDArray[np.uint32],
    areas: NDArray[np.uint32],
    levels: NDArray[np.uint16],
) -> int:
    """Union-find in one scan. Fills the start of `areas` and `levels`, and says how far."""
    width = grid.shape[1]
    labels = np.zeros((2, width), np.uint32)
    count = 0
    for y in range(grid.shape[0] - 2):
        above, row = grid[y], grid[y + 1]
        before, now = labels[y % 2], labels[1 - y % 2]
        for x in range(width - 2):
            level = row[x + 1]
            if not level:
                continue
            if above[x + 1] == level:
                # The pixel above touches the other three, so it has joined them already.
                label = before[x + 1]
            elif (row[x] == level) | (above[x] == level):
                label = now[x] if row[x] == level else before[x]
                if above[x + 2] == level:
                    other = before[x + 2]
                    while parents[label] != label:
                        parents[label] = parents[parents[label]]
                        label = parents[label]
                    while parents[other] != other:
                        parents[other] = parents[parents[other]]
                        other = parents[other]
                    parents[max(label, other)] = min(label, other)
            elif above[x + 2] == level:
                label = before[x + 2]
            else:
                label = np.uint32(count)
                parents[label], areas[label], levels[label] = label, 0, level
                count += 1
            now[x + 1] = label
            areas[label] += 1

    # A parent is older than its children, so one pass backwards gathers every area at its root.
    for part in range(count - 1, -1, -1):
        if parents[part] != part:
            areas[parents[part]] += areas[part]
    zones = 0
    for part in range(count):
        areas[zones], levels[zones] = areas[part], levels[part]
        zones += parents[part] == part
    return zones


@kernel
def _tally(
    areas: NDArray[np.uint32], levels: NDArray[np.uint16], level_count: int
) -> tuple[NDArray[np.uint32], NDArray[np.float64]]:
    """The matrix and its sizes. Only sizes that occur get a row: one zone can be the region."""
    largest = 0
    for zone in range(len(areas)):
        largest = max(largest, areas[zone])
    # Row numbers from 1. As n different sizes take n²/2 pixels or more, there are few.
    rows, size_count = np.zeros(largest + 1, np.uint32), 0
    for area in areas:
        if not rows[area]:
            size_count += 1
            rows[area] = size_count
    matrix, sizes = np.zeros((size_count, level_count + 1), np.uint32), np.zeros(size_count)
    for zone in range(len(areas)):
        row = rows[areas[zone]] - 1
        matrix[row, levels[zone]] += 1
        sizes[row] = areas[zone]
    return matrix, sizes
