"""Runs, zones and dependences: three matrices that count things by size and grey level."""

import numpy as np
from numpy.typing import NDArray

from breastfusion.features.radiomics.kernel import kernel
from breastfusion.features.radiomics.levels import Levels


def _feature_names(small: str, large: str, size: str, unit: str, grey_unit: str) -> tuple[str, ...]:
    """PyRadiomics' names for what `_size_statistics` returns, in one matrix's own words."""
    return (
        f"{small}Emphasis",
        f"{large}Emphasis",
        f"LowGrayLevel{grey_unit}Emphasis",
        f"HighGrayLevel{grey_unit}Emphasis",
        f"{small}LowGrayLevelEmphasis",
        f"{small}HighGrayLevelEmphasis",
        f"{large}LowGrayLevelEmphasis",
        f"{large}HighGrayLevelEmphasis",
        "GrayLevelNonUniformity",
        "GrayLevelNonUniformityNormalized",
        f"{size}NonUniformity",
        f"{size}NonUniformityNormalized",
        f"{unit}Percentage",
        "GrayLevelVariance",
        f"{unit}Variance",
        f"{unit}Entropy",
    )


_RUN_NAMES = _feature_names("ShortRun", "LongRun", "RunLength", "Run", "Run")
_ZONE_NAMES = _feature_names("SmallArea", "LargeArea", "SizeZone", "Zone", "Zone")
_DEPENDENCE_NAMES = _feature_names(
    "SmallDependence", "LargeDependence", "Dependence", "Dependence", ""
)
# Every pixel has one dependence, so these would be first-order Uniformity and a constant.
_REDUNDANT = ("GrayLevelNonUniformityNormalized", "DependencePercentage")


def run_lengths(levels: Levels) -> dict[str, float]:
    """GLRLM: straight lines of one level, averaged over the four directions."""
    height, width = levels.grid.shape
    at_least = np.zeros((max(height, width), 4, len(levels.grey) + 1), np.uint32)
    longest = _count_run_starts(levels.grid, at_least)
    lengths = np.arange(1.0, longest + 1)
    reaching = at_least[1 : longest + 2].swapaxes(0, 1)
    runs = np.subtract(reaching[:, :-1], reaching[:, 1:], order="C")
    has_long_runs = at_least[2].any(axis=1).tolist()
    rows = [
        _size_statistics(runs[direction], lengths, levels.grey)
        for direction in range(4)
        if has_long_runs[direction] or _shares_a_line(levels.grid, direction)
    ]
    totals = map(sum, zip(*rows, strict=True))
    return {name: total / len(rows) for name, total in zip(_RUN_NAMES, totals, strict=True)}


def _shares_a_line(grid: NDArray[np.uint16], direction: int) -> bool:
    """PyRadiomics leaves out a direction in which the region is nowhere two pixels deep."""
    y, x = np.nonzero(grid)
    lines = (y, y - x, x, y + x)[direction]
    return len(np.unique(lines)) < len(lines)


@kernel
def _count_run_starts(grid: NDArray[np.uint16], at_least: NDArray[np.uint32]) -> int:
    """Count the runs that reach each length, and return the longest.

    The nth pixel of a run shows that it reaches n. Counting so needs no branch at a run's end.
    """
    width = grid.shape[1]
    # How far into its run each pixel is, for this row and the last, in three directions.
    depths = np.zeros((2, 3, width), np.uint32)
    one = np.uint32(1)
    for y in range(grid.shape[0] - 2):
        above, row = grid[y], grid[y + 1]
        before, now = depths[y % 2], depths[1 - y % 2]
        for slant in range(3):
            neighbour, reached, depth = above[slant:], before[slant, slant:], now[slant, 1:]
            for x in range(width - 2):
                depth[x] = reached[x] * (neighbour[x] == row[x + 1]) + one
        along = np.uint32(0)
        for x in range(width - 2):
            level = row[x + 1]
            if level:
                along = np.uint32(along * (row[x] == level) + one)
                at_least[along, 0, level] += one
                at_least[now[0, x + 1], 1, level] += one
                at_least[now[1, x + 1], 2, level] += one
                at_least[now[2, x + 1], 3, level] += one
    longest = 1
    while at_least[longest + 1].any():
        longest += 1
    return longest


def size_zones(levels: Levels) -> dict[str, float]:
    """GLSZM: patches of one level, joined at sides or corners."""
    room = int(levels.counts.sum())
    areas, zone_levels = np.empty(room, np.uint32), np.empty(room, np.uint16)
    count = _find_zones(levels.grid, np.empty(room, np.uint32), areas, zone_levels)
    matrix, sizes = _tally(areas[:count], zone_levels, len(levels.grey))
    return dict(zip(_ZONE_NAMES, _size_statistics(matrix, sizes, levels.grey), strict=True))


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


def dependence(levels: Levels) -> dict[str, float]:
    """GLDM: how many of its eight neighbours share a pixel's level."""
    matrix = np.zeros((9, len(levels.grey) + 1), np.uint32)
    _count_alike(levels.grid, matrix)
    statistics = _size_statistics(matrix, np.arange(1.0, 10.0), levels.grey)
    named = zip(_DEPENDENCE_NAMES, statistics, strict=True)
    return {name: value for name, value in named if name not in _REDUNDANT}


@kernel
def _count_alike(grid: NDArray[np.uint16], matrix: NDArray[np.uint32]) -> None:
    width = grid.shape[1] - 2
    alike = np.zeros(width, np.uint16)
    for y in range(grid.shape[0] - 2):
        above, row, below = grid[y], grid[y + 1], grid[y + 2]
        # Apart from the tally, this loop vectorises.
        for x in range(width):
            level = row[x + 1]
            alike[x] = (
                ((above[x] == level) + (above[x + 1] == level) + (above[x + 2] == level))
                + ((row[x] == level) + (row[x + 2] == level))
                + ((below[x] == level) + (below[x + 1] == level) + (below[x + 2] == level))
            )
        for x in range(width):
            if row[x + 1]:
                matrix[alike[x], row[x + 1]] += 1


@kernel
def _size_statistics(
    matrix: NDArray[np.uint32], sizes: NDArray[np.float64], grey: NDArray[np.float64]
) -> tuple[float, ...]:
    """`matrix` has a row for each of `sizes`, and after column 0 a column for each of `grey`."""
    by_size, by_level = np.zeros(len(sizes)), np.zeros(len(grey))
    total = small_low = small_high = large_low = large_high = count_logs = 0.0
    for row in range(len(sizes)):
        low = high = 0.0
        for column in range(len(grey)):
            count = float(matrix[row, column + 1])
            if count:
                by_size[row] += count
                by_level[column] += count
                low += count / grey[column] ** 2
                high += count * grey[column] ** 2
                count_logs += count * np.log2(count)
        total += by_size[row]
        small_low += low / sizes[row] ** 2
        small_high += high / sizes[row] ** 2
        large_low += low * sizes[row] ** 2
        large_high += high * sizes[row] ** 2

    small, large, size_bunching, mean_size, size_variance = _margin(by_size, sizes, total)
    low, high, grey_bunching, _, grey_variance = _margin(by_level, grey, total)
    return (
        small,
        large,
        low,
        high,
        small_low / total,
        small_high / total,
        large_low / total,
        large_high / total,
        grey_bunching * total,
        grey_bunching,
        size_bunching * total,
        size_bunching,
        1 / mean_size,
        grey_variance,
        size_variance,
        max(np.log2(total) - count_logs / total, 0.0),
    )


@kernel
def _margin(
    counts: NDArray[np.float64], values: NDArray[np.float64], total: float
) -> tuple[float, float, float, float, float]:
    """The means of 1/value² and of value², the sum of squared shares, the mean and the variance."""
    low = high = bunching = mean = variance = 0.0
    for index in range(len(values)):
        share = counts[index] / total
        low += share / values[index] ** 2
        high += share * values[index] ** 2
        bunching += share * share
        mean += share * values[index]
    for index in range(len(values)):
        variance += counts[index] / total * (values[index] - mean) ** 2
    return low, high, bunching, mean, variance
