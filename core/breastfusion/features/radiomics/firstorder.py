"""Statistics of the intensities, wherever they lie."""

import math

import numpy as np
from numpy.typing import NDArray

from breastfusion.features.radiomics.kernel import kernel
from breastfusion.features.radiomics.levels import Levels


def first_order(
    values: NDArray[np.floating], ordered: NDArray[np.floating], levels: Levels, pixel_area: float
) -> dict[str, float]:
    count = len(values)
    ordered = ordered.astype(np.float64, copy=False)
    # Summed in the image's order: a flat region's skewness and kurtosis hang on the last digit.
    mean = float(values.astype(np.float64, copy=False).sum()) / count
    deviation, variance, third, fourth = _moments(ordered, mean)
    p10, p25, median, p75, p90 = (_quantile(ordered, q) for q in (0.1, 0.25, 0.5, 0.75, 0.9))
    middle = ordered[ordered.searchsorted(p10) : ordered.searchsorted(p90, side="right")]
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
        "MeanAbsoluteDeviation": deviation,
        "Mean": mean,
        "Median": median,
        "Minimum": lowest,
        "Range": highest - lowest,
        "RobustMeanAbsoluteDeviation": _moments(middle, float(middle.sum()) / len(middle))[0],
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


@kernel
def _moments(values: NDArray[np.floating], mean: float) -> tuple[float, float, float, float]:
    """The mean absolute deviation, and the second to fourth central moments."""
    first = second = third = fourth = 0.0
    for index in range(len(values)):
        deviation = values[index] - mean
        squared = deviation * deviation
        first += abs(deviation)
        second += squared
        third += squared * deviation
        fourth += squared * squared
    count = len(values)
    return first / count, second / count, third / count, fourth / count
