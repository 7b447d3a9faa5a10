"""Tests between scores on the same cases. A patient's images count as one cluster."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy import stats
from statsmodels.stats.contingency_tables import mcnemar

from breastfusion.evaluation.intervals import (
    SEED,
    Difference,
    Estimate,
    Floats,
    PValue,
    Truth,
    patient_weights,
)
from breastfusion.evaluation.metrics import THRESHOLD, weighted_auc
from breastfusion.evaluation.paired_scores import PairedScores

# Of AUC or accuracy. Within it, two models count as equivalent.
MARGIN = 0.02
# Friedman's test needs this many scores, and as many blocks of patients.
MIN_RANKED = 3
_DRAWN_BLOCKS = 5


@dataclass(frozen=True)
class DifferenceTest:
    """A difference and its standard error. With no spread to judge it by, its tests give NaN."""

    value: float
    error: float
    degrees_of_freedom: int

    @property
    def p_value(self) -> float:
        return 2 * self._beyond(abs(self.value))

    @property
    def equivalence_p_value(self) -> float:
        """Of two one-sided tests (TOST): the larger, which is that of the nearer margin."""
        return self._beyond(MARGIN - abs(self.value))

    def _beyond(self, distance: float) -> float:
        if not self.error > 1e-12:
            return math.nan
        return float(stats.t.sf(distance / self.error, self.degrees_of_freedom))


@dataclass(frozen=True, eq=False)
class Ranking:
    blocks: int
    # Whether the blocks are the cross-validation's folds.
    folds: bool
    statistic: float
    p_value: float
    # 1 is the highest AUC. The best comes first.
    mean_ranks: pd.Series
    pair_p_values: pd.DataFrame


def paired_tests(pairs: Sequence[PairedScores]) -> list[dict[str, Estimate]]:
    """For each pair, its first score against its second. They are one family of tests."""
    results = [_compared(pair) for pair in pairs]
    for test in ("DeLong p", "McNemar p"):
        adjusted = holm([result[test].value for result in results])
        for result, p_value in zip(results, adjusted, strict=True):
            result[test] = PValue(float(p_value))
    return results


def delong_test(truth: Truth, first: Floats, second: Floats, patients: ArrayLike) -> DifferenceTest:
    """DeLong's test, as Obuchowski extended it to clusters (Biometrics 1997, 53:567)."""
    patient = _numbered(patients)
    sides = [truth, ~truth]
    counts = [len(np.unique(patient[side])) for side in sides]
    if min(counts) < 2:
        return DifferenceTest(math.nan, math.nan, 0)
    gains = _placements(truth, first) - _placements(truth, second)
    gap = float(gains[truth].mean())
    positive, negative = (np.bincount(patient, (gains - gap) * side) / side.sum() for side in sides)
    variance = (
        _unbiased(counts[0]) * positive @ positive
        + _unbiased(counts[1]) * negative @ negative
        + 2 * _unbiased(patient.max() + 1) * positive @ negative
    )
    # Student's t on the rarer class keeps the test's size with a handful of patients.
    return DifferenceTest(gap, math.sqrt(max(variance, 0)), min(counts) - 1)


def accuracy_test(first_right: Truth, second_right: Truth, patients: ArrayLike) -> DifferenceTest:
    patient = _numbered(patients)
    gains = first_right.astype(float) - second_right
    count = int(patient.max()) + 1
    if count < 2:
        return DifferenceTest(float(gains.mean()), math.nan, 0)
    sums = np.bincount(patient, gains - gains.mean()) / len(gains)
    return DifferenceTest(float(gains.mean()), math.sqrt(_unbiased(count) * sums @ sums), count - 1)


def mcnemar_p_value(first_right: Truth, second_right: Truth, patients: ArrayLike) -> float:
    """Exact where no patient tips the balance by more than one image. Otherwise McNemar's
    statistic is taken over each patient's net count, so that her images weigh as one draw."""
    net = np.bincount(_numbered(patients), first_right.astype(float) - second_right)
    if np.abs(net).max() <= 1:
        return float(mcnemar([[0, (net > 0).sum()], [(net < 0).sum(), 0]]).pvalue)
    return float(stats.chi2.sf(net.sum() ** 2 / (net @ net), 1))


def holm(p_values: ArrayLike) -> Floats:
    """Adjusted for the tests that could be made. statsmodels' version collects all garbage on
    each call, which is slow once TensorFlow is loaded."""
    adjusted = np.array(p_values, float)
    made = np.argsort(adjusted)[: (~np.isnan(adjusted)).sum()]
    adjusted[made] = np.maximum.accumulate(adjusted[made] * np.arange(len(made), 0, -1)).clip(0, 1)
    return adjusted


def rank(paired: PairedScores) -> Ranking | None:
    """Friedman's and Nemenyi's tests of the AUCs in separate groups of patients. None if there is
    too little to rank among the cases that all have scored."""
    paired = paired.between(paired.names)
    if len(paired.names) < MIN_RANKED or not paired.has_both_classes:
        return None
    folds = paired.cases.get("fold")
    by_fold = folds is not None and folds.notna().all() and folds.nunique() >= MIN_RANKED
    block = np.asarray(folds) if by_fold else drawn_blocks(paired)
    members = (block == np.unique(block)[:, None]).astype(float)
    areas = {name: weighted_auc(paired.truth, paired.of(name), members) for name in paired.names}
    # Rounded, so that equal areas tie.
    aucs = pd.DataFrame(areas).dropna().round(12)
    if len(aucs) < MIN_RANKED or (aucs.nunique(axis=1) == 1).all():
        return None
    statistic, p_value = map(float, stats.friedmanchisquare(*aucs.to_numpy().T))
    ranks = aucs.rank(axis=1, ascending=False).mean().sort_values(kind="stable")
    return Ranking(len(aucs), bool(by_fold), statistic, p_value, ranks, _nemenyi(ranks, len(aucs)))


def drawn_blocks(paired: PairedScores) -> np.ndarray:
    """Patients are shuffled and dealt out, one class after the other."""
    patients = paired.cases.patient.to_numpy()
    positive = pd.Series(paired.truth).groupby(patients).max()
    order = positive.sample(frac=1, random_state=SEED).sort_values(kind="stable").index
    return order.get_indexer(patients) % _DRAWN_BLOCKS


def _nemenyi(mean_ranks: pd.Series, blocks: int) -> pd.DataFrame:
    count, ranks = len(mean_ranks), mean_ranks.to_numpy()
    # Each p-value takes a numerical integral, and many gaps are alike.
    gaps, places = np.unique(np.abs(ranks[:, None] - ranks), return_inverse=True)
    error = math.sqrt(count * (count + 1) / (12 * blocks))
    p_values = stats.studentized_range.sf(gaps / error, count, np.inf)
    return pd.DataFrame(p_values[places], mean_ranks.index, mean_ranks.index)


def _compared(pair: PairedScores) -> dict[str, Estimate]:
    truth, patients = pair.truth, pair.cases.patient
    first, second = map(pair.of, pair.names)
    weights = patient_weights(patients)
    aucs = [weighted_auc(truth, scores, weights) for scores in (first, second)]
    first_right, second_right = ((scores >= THRESHOLD) == truth for scores in (first, second))
    gains = weights @ (first_right.astype(float) - second_right) / weights.sum(axis=1)
    auc = delong_test(truth, first, second, patients)
    accuracy = accuracy_test(first_right, second_right, patients)
    return {
        "AUC difference": Difference.of(aucs[0] - aucs[1]),
        "DeLong p": PValue(auc.p_value),
        "TOST p, AUC": PValue(auc.equivalence_p_value),
        "Accuracy difference": Difference.of(gains),
        "McNemar p": PValue(mcnemar_p_value(first_right, second_right, patients)),
        "TOST p, accuracy": PValue(accuracy.equivalence_p_value),
    }


def _placements(truth: Truth, scores: Floats) -> Floats:
    """For each case, the share of the other class that it is rightly ranked against."""
    below = stats.rankdata(scores)
    for side in (truth, ~truth):
        below[side] = (below[side] - stats.rankdata(scores[side])) / (~side).sum()
    return np.where(truth, below, 1 - below)


def _numbered(patients: ArrayLike) -> np.ndarray:
    return pd.factorize(np.asarray(patients, str))[0]


def _unbiased(count: int) -> float:
    return count / (count - 1)
