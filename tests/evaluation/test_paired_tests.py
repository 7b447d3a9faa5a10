import numpy as np
import pandas as pd
import pytest
from scipy import stats
from statsmodels.regression.linear_model import OLS
from statsmodels.stats.multitest import multipletests
from statsmodels.stats.weightstats import ttost_paired

from breastfusion.evaluation import paired_tests as paired
from breastfusion.evaluation.paired_scores import PairedScores
from breastfusion.evaluation.predictions import POSITIVE
from breastfusion.reporting.benchmarks.paired import paired_table

pytestmark = pytest.mark.filterwarnings("error")

RNG = np.random.default_rng(3)
TRUTH = np.arange(90) % 3 == 0
# Rounded, so that there are ties.
FIRST = (TRUTH + RNG.normal(size=90)).round(1)
SECOND = (0.6 * FIRST + RNG.normal(size=90)).round(1)
ALONE = np.arange(90)


def wins(scores):
    """Each positive against each negative."""
    return (np.sign(scores[TRUTH][:, None] - scores[~TRUTH]) + 1) / 2


def test_with_one_image_a_patient_it_is_delongs_test_from_the_definition():
    tables, contrast = np.array([wins(FIRST), wins(SECOND)]), np.array([1, -1])
    covariance = np.cov(tables.mean(axis=2)) / 30 + np.cov(tables.mean(axis=1)) / 60

    gap = paired.delong_test(TRUTH, FIRST, SECOND, ALONE)

    assert gap.value == pytest.approx(tables.mean(axis=(1, 2)) @ contrast)
    assert gap.error**2 == pytest.approx(contrast @ covariance @ contrast)
    assert gap.p_value == pytest.approx(2 * stats.t.sf(abs(gap.value) / gap.error, 29))


def test_the_clustered_error_is_near_a_jackknife_of_patients():
    # Some patients have images of both classes.
    patients = np.arange(90) // 2
    gains = wins(FIRST) - wins(SECOND)
    left = [gains[patients[TRUTH] != p][:, patients[~TRUTH] != p].mean() for p in range(45)]
    jackknife = np.sqrt(44 * np.var(left))
    error = paired.delong_test(TRUTH, FIRST, SECOND, patients).error
    assert error == pytest.approx(jackknife, 0.04)


def test_copies_of_a_patients_image_add_no_evidence():
    once = paired.delong_test(TRUTH, FIRST, SECOND, ALONE)
    repeated = paired.delong_test(*(each.repeat(4) for each in (TRUTH, FIRST, SECOND, ALONE)))
    assert repeated.p_value == pytest.approx(once.p_value)


def test_equal_models_are_seldom_told_apart_when_a_patients_images_are_alike():
    rng, patients = np.random.default_rng(0), np.arange(20).repeat(10)
    truth, alarms = patients < 8, np.zeros(2)
    for _ in range(300):
        first, second = (
            truth + rng.normal(size=(2, 20))[:, patients] + rng.normal(size=(2, 200)) / 3
        )
        alarms[0] += paired.delong_test(truth, first, second, patients).p_value < 0.05
        rights = ((scores > 0.5) == truth for scores in (first, second))
        alarms[1] += paired.mcnemar_p_value(*rights, patients) < 0.05
    assert (alarms / 300 < 0.08).all()


def test_mcnemar_is_exact_for_single_images_and_sums_a_patients():
    first, second = np.array([[1] * 9 + [0] * 2 + [1] * 5, [0] * 9 + [1] * 2 + [1] * 5], bool)
    exact = paired.mcnemar_p_value(first, second, range(16))
    assert exact == pytest.approx(stats.binomtest(2, 11).pvalue)
    thrice = paired.mcnemar_p_value(first.repeat(3), second.repeat(3), np.arange(16).repeat(3))
    assert thrice == pytest.approx(stats.chisquare([9, 2]).pvalue)


def test_equivalence_of_accuracy_is_statsmodels_tost():
    first, second = (FIRST > 0.5) == TRUTH, (FIRST > 0.6) == TRUTH
    expected = ttost_paired(first.astype(float), second.astype(float), -0.02, 0.02)[0]
    assert paired.accuracy_test(first, second, ALONE).equivalence_p_value == pytest.approx(expected)

    clusters = {"groups": ALONE // 7}
    fit = OLS(first * 1.0 - second, np.ones(90)).fit(cov_type="cluster", cov_kwds=clusters)
    assert paired.accuracy_test(first, second, ALONE // 7).error == pytest.approx(fit.bse[0])


def test_holm_is_statsmodels_and_passes_over_tests_that_were_not_made():
    adjusted = paired.holm([0.03, np.nan, 0.01, 0.6, 0.035])
    assert np.isnan(adjusted[1])
    expected = multipletests([0.03, 0.01, 0.6, 0.035], method="holm")[1]
    assert np.delete(adjusted, 1) == pytest.approx(expected)


def test_no_spread_or_one_patient_gives_no_p_value():
    same = paired.delong_test(TRUTH, FIRST, FIRST, ALONE)
    lone = paired.delong_test(TRUTH, FIRST, SECOND, np.where(TRUTH, -1, ALONE))
    assert np.isnan([same.p_value, same.equivalence_p_value, lone.p_value]).all()


def paired_with(truth, patients=None, **scores):
    patients = np.arange(len(truth)) if patients is None else patients
    cases = pd.DataFrame({"source": "A", "patient": patients, POSITIVE: truth})
    return PairedScores(cases, pd.DataFrame(scores))


def test_the_reading_is_of_the_first_against_each():
    rng, truth = np.random.default_rng(0), np.arange(600) % 2 == 0
    first = truth + rng.normal(size=600)
    others = {"worse": rng.normal(size=600), "better": first + truth}
    others |= {"alike": first + rng.normal(size=600) / 30, "unrelated": first.reshape(-1, 2)[::-1]}
    paired_scores = paired_with(
        truth, first=first, **{name: s.ravel() for name, s in others.items()}
    )
    readings = [row["Reading"] for row in paired_table(paired_scores.pairs(), "Model").rows]
    assert readings == ["higher", "lower", "equivalent", "undecided"]


def test_friedman_and_nemenyi_of_an_order_that_every_fold_agrees_on():
    truth = np.tile([True, True, False, False], 5)
    areas = {"middle": [4, 2, 3, 1], "best": [4, 3, 2, 1], "worst": [1, 2, 3, 4]}
    paired_scores = paired_with(truth, **{name: scores * 5 for name, scores in areas.items()})
    paired_scores.cases["fold"] = np.arange(20) // 4

    ranking = paired.rank(paired_scores)

    assert list(ranking.mean_ranks.items()) == [("best", 1), ("middle", 2), ("worst", 3)]
    assert (ranking.statistic, ranking.p_value) == pytest.approx((10, stats.chi2.sf(10, 2)))
    # Demšar 2006: a gap in mean rank has the standard error sqrt(k(k + 1) / 6N).
    expected = stats.studentized_range.sf(np.sqrt(2) * 2 / np.sqrt(3 * 4 / 30), 3, np.inf)
    assert ranking.pair_p_values["best"]["worst"] == pytest.approx(expected)
    assert paired.rank(paired_scores.between(["best", "worst"])) is None


def test_drawn_blocks_keep_a_patient_whole_and_share_out_the_classes():
    patients = np.arange(30).repeat(3)
    truth = patients < 10
    blocks = paired.drawn_blocks(paired_with(truth, patients, only=np.zeros(90)))
    assert (pd.Series(blocks).groupby(patients).nunique() == 1).all()
    assert np.bincount(blocks[truth]).tolist() == [6] * 5
