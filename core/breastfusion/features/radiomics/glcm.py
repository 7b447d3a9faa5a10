"""Grey level co-occurrence: pairs of touching pixels, averaged over the four directions."""

import math

import numpy as np
from numpy.typing import NDArray

from breastfusion.features.radiomics.kernel import kernel
from breastfusion.features.radiomics.levels import Levels

# PyRadiomics adds this to products of probabilities. It shows for rare levels in a large region.
EPSILON = float(np.finfo(np.float64).eps)

# In the order that `_statistics` returns them.
NAMES = (
    *("Autocorrelation", "JointAverage", "SumSquares", "Correlation"),
    *("JointEnergy", "JointEntropy", "MaximumProbability", "Imc1", "Imc2"),
    *("SumAverage", "SumEntropy", "ClusterTendency", "ClusterShade", "ClusterProminence"),
    *("DifferenceAverage", "DifferenceVariance", "DifferenceEntropy", "Contrast"),
    *("Id", "Idn", "Idm", "Idmn", "InverseVariance"),
)


def co_occurrence(levels: Levels) -> dict[str, float]:
    size = len(levels.grey)
    pairs = np.zeros((4, size + 1, size + 1), np.uint32)
    _count_pairs(levels.grid, pairs)
    totals, scaled = np.zeros(len(NAMES)), np.empty((4, size, size))
    directions = _describe(pairs, levels.grey, totals, scaled)
    features = dict(zip(NAMES, (totals / directions).tolist(), strict=True))
    return features | {"MCC": _maximal_correlation(scaled[:directions]) if size > 1 else 1.0}


def _maximal_correlation(scaled: NDArray[np.float64]) -> float:
    """The root of the second eigenvalue of Haralick's Q.

    Q is similar to the square of `scaled`, which is symmetric and so far cheaper to solve.
    """
    spectra = np.linalg.eigvalsh(scaled).tolist()
    return sum(sorted(map(abs, spectrum))[-2] for spectrum in spectra) / len(spectra)


@kernel
def _describe(
    pairs: NDArray[np.uint32],
    grey: NDArray[np.float64],
    totals: NDArray[np.float64],
    scaled: NDArray[np.float64],
) -> int:
    """Sum the statistics of the directions that have pairs, and return how many do."""
    size, directions = len(grey), 0
    joint, marginal = np.zeros((size, size)), np.zeros(size)
    for counts in pairs:
        total = 0.0
        for i in range(size):
            in_row = 0.0
            for j in range(size):
                joint[i, j] = counts[i + 1, j + 1] + counts[j + 1, i + 1]
                in_row += joint[i, j]
            marginal[i] = in_row
            total += in_row
        if not total:
            continue
        for i in range(size):
            marginal[i] /= total
        for i in range(size):
            for j in range(size):
                joint[i, j] /= total
                scaled[directions, i, j] = joint[i, j] / np.sqrt(
                    marginal[i] * marginal[j] + EPSILON
                )
        statistics = _statistics(joint, marginal, grey)
        for index in range(len(totals)):
            totals[index] += statistics[index]
        directions += 1
    return directions


@kernel
def _count_pairs(grid: NDArray[np.uint16], pairs: NDArray[np.uint32]) -> None:
    for y in range(grid.shape[0] - 2):
        above, row = grid[y], grid[y + 1]
        for x in range(grid.shape[1] - 2):
            level = row[x + 1]
            if level:
                pairs[0, level, row[x]] += 1
                pairs[1, level, above[x]] += 1
                pairs[2, level, above[x + 1]] += 1
                pairs[3, level, above[x + 2]] += 1


@kernel
def _information(p: float) -> float:
    return -p * np.log2(p) if p > 0 else 0.0


@kernel
def _statistics(
    joint: NDArray[np.float64], marginal: NDArray[np.float64], grey: NDArray[np.float64]
) -> tuple[float, ...]:
    size, top = len(grey), int(grey[-1])
    mean = variance = marginal_entropy = 0.0
    for i in range(size):
        mean += marginal[i] * grey[i]
        marginal_entropy += _information(marginal[i])
    for i in range(size):
        variance += marginal[i] * (grey[i] - mean) ** 2

    sums, differences = np.zeros(2 * top + 1), np.zeros(top)
    covariance = energy = entropy = largest = padding = 0.0
    for i in range(size):
        for j in range(i + 1):
            p = joint[i, j]
            if p > 0:
                # The matrix is symmetric, so a cell below the diagonal stands for two.
                mass = p if i == j else 2 * p
                independent = marginal[i] * marginal[j]
                sums[int(grey[i] + grey[j])] += mass
                differences[int(grey[i] - grey[j])] += mass
                covariance += mass * (grey[i] - mean) * (grey[j] - mean)
                energy += mass * p
                entropy -= mass * np.log2(p)
                largest = max(largest, p)
                padding += mass * EPSILON / independent
    mutual = max(2 * marginal_entropy - entropy, 0.0)

    sum_entropy = tendency = shade = prominence = 0.0
    for k in range(len(sums)):
        p, offset = sums[k], k - 2 * mean
        sum_entropy += _information(p)
        tendency += p * offset**2
        shade += p * offset**3
        prominence += p * offset**4

    step = step_variance = step_entropy = contrast = 0.0
    inverse = inverse_normalised = moment = moment_normalised = inverse_variance = 0.0
    for k in range(top):
        step += differences[k] * k
    for k in range(top):
        p = differences[k]
        step_variance += p * (k - step) ** 2
        step_entropy += _information(p)
        contrast += p * k * k
        inverse += p / (1 + k)
        inverse_normalised += p / (1 + k / top)
        moment += p / (1 + k * k)
        moment_normalised += p / (1 + (k / top) ** 2)
        inverse_variance += p / (k * k) if k else 0.0

    return (
        covariance + mean * mean,
        mean,
        variance,
        covariance / variance if variance else 1.0,
        energy,
        entropy,
        largest,
        (padding / math.log(2) - mutual) / marginal_entropy if marginal_entropy else 0.0,
        math.sqrt(-math.expm1(-2 * mutual)),
        2 * mean,
        sum_entropy,
        tendency,
        shade,
        prominence,
        step,
        step_variance,
        step_entropy,
        contrast,
        inverse,
        inverse_normalised,
        moment,
        moment_normalised,
        inverse_variance,
    )
