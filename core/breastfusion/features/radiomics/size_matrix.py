"""The statistics that runs, zones and dependences share: each counts things by size and level."""

import numpy as np
from numpy.typing import NDArray

from breastfusion.features.radiomics.kernel import kernel


def feature_names(small: str, large: str, size: str, unit: str, grey_unit: str) -> tuple[str, ...]:
    """PyRadiomics' names for what `size_statistics` returns, in one matrix's own words."""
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


@kernel
def size_statistics(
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
