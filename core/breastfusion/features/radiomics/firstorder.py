"""Statistics of the intensities, wherever they lie."""

import math
from bisect import bisect_left, bisect_right

import numpy as np
from numpy.typing import NDArray

from breastfusion.features.radiomics.kernel import summing_kernel
from breastfusion.features.radiomics.levels import Levels


def first_order(
    values: NDArray[np.floating], ordered: NDArray[np.floating], levels: Levels, pixel_area: float
) -> dict[str, float]:
    count = len(values)
    # Summed in the image's order: a flat region's skewness and kurtosis hang on the last digit.
    mean = float(values.sum(dtype=np.float64)) / count
    variance, third, fourth = _moments(ordered, mean)
    p10, p25, median, p75, p90 = (_quantile(ordered, q) for q in (0.1, 0.25, 0.5, 0.75, 0.9))
    start, stop = bisect_left(ordered, p10, key=float), bisect_right(ordered, p90, key=float)
    lowest, highest = float(ordered[0]), float(ordered[-1])
    mean_square = variance + mean * mean
    shares = levels.counts / count
    return {
        "10Percentile": p10,
        "90Percentile": p90,
        "Energy": mean_square * count,
        "Entropy": abs(float(shares @ np.log2(shares))),
        "InterquartileRange": p75 - p25,
        # Not the excess kurtosis of IBSI, which is 3 less.
        "Kurtosis": fourth / variance / variance if variance else 0.0,
        "Maximum": highest,
        "MeanAbsoluteDeviation": _mean_deviation(ordered),
        "Mean": mean,
        "Median": median,
        "Minimum": lowest,
        "Range": highest - lowest,
        "RobustMeanAbsoluteDeviation": _mean_deviation(ordered[start:stop]),
        "RootMeanSquared": math.sqrt(mean_square),
        "Skewness": third / variance / math.sqrt(variance) if variance else 0.0,
        "TotalEnergy": mean_square * count * pixel_area,
        "Uniformity": float(shares @ shares),
        "Variance": variance,
    }


def _quantile(ordered: NDArray[np.floating], fraction: float) -> float:
    """`np.quantile` to the last digit, without its search through values that are in order."""
    index, part = divmod((len(ordered) - 1) * fraction, 1)
    below, above = ordered[int(index) : int(index) + 2].tolist()
    return below + (above - below) * part if part < 0.5 else above - (above - below) * (1 - part)


@summing_kernel
def _mean_deviation(values: NDArray[np.floating]) -> float:
    total = deviation = 0.0
    for index in range(len(values)):
        total += values[index]
    mean = total / len(values)
    for index in range(len(values)):
        deviation += abs(values[index] - mean)
    return deviation / len(values)


@summing_kernel
def _moments(values: NDArray[np.floating], mean: float) -> tuple[float, float, float]:
    """The second to fourth central moments."""
    second = third = fourth = 0.0
    for index in range(len(values)):
        deviation = values[index] - mean
        squared = deviation * deviation
        second += squared
        third += squared * deviation
        fourth += squared * squared
    return second / len(values), third / len(values), fourth / len(values)
