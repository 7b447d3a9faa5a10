import numpy as np
import pandas as pd
import pytest
from scipy.optimize import brentq
from scipy.special import expit
from sklearn.linear_model import LogisticRegression

from breastfusion.evaluation.metrics import net_benefit, precision_recall, roc, slope_and_intercept

RNG = np.random.default_rng(0)
LOGITS = RNG.normal(size=600) * 1.5
TRUTH = RNG.random(600) < expit(LOGITS)
PATIENTS = pd.Series(range(600))


def test_overconfident_scores_have_the_slope_and_intercept_of_other_fits():
    logits = 2 * LOGITS + 1
    slope, intercept = slope_and_intercept(TRUTH, expit(logits), PATIENTS)

    fit = LogisticRegression(C=1e9, tol=1e-8).fit(logits[:, None], TRUTH)
    assert slope.value == pytest.approx(fit.coef_[0, 0], 1e-3)
    assert slope.low < 0.5 < slope.high < 1
    shift = brentq(lambda a: expit(logits + a).mean() - TRUTH.mean(), -5, 5)
    assert intercept.value == pytest.approx(shift, 1e-3)


def test_true_probabilities_pass_and_copies_do_not_narrow_the_interval():
    slope, intercept = slope_and_intercept(TRUTH, expit(LOGITS), PATIENTS)
    assert slope.low < 1 < slope.high
    assert intercept.low < 0 < intercept.high
    again, _ = slope_and_intercept(TRUTH.repeat(4), expit(LOGITS).repeat(4), PATIENTS.repeat(4))
    assert again.low == pytest.approx(slope.low, 1e-3)


@pytest.mark.filterwarnings("error")
def test_classes_that_one_cut_divides_have_no_slope():
    truth, scores = np.array([False, False, True, True]), np.array([0, 0.2, 0.7, 1])
    assert np.isnan(slope_and_intercept(truth, scores, PATIENTS[:4])[0].value)


def test_the_curves_have_a_point_for_each_distinct_score():
    truth, scores = np.array([1, 1, 0, 0, 0], bool), np.array([0.9, 0.1, 0.2, 0.5, 0.1])
    np.testing.assert_allclose(roc(truth, scores), [[0, 0, 1 / 3, 2 / 3, 1], [0, 0.5, 0.5, 0.5, 1]])
    np.testing.assert_allclose(
        precision_recall(truth, scores), [[1, 0.5, 0.5, 0.5], [2 / 5, 1 / 3, 1 / 2, 1]]
    )


def test_net_benefit_weighs_false_alarms_by_the_odds_of_the_risk():
    truth, scores = np.array([1, 1, 0, 0, 0], bool), np.array([0.9, 0.1, 0.2, 0.5, 0.1])
    benefit = dict(zip(*net_benefit(truth, scores), strict=True))
    assert benefit[0.2] == pytest.approx((1 - 2 / 4) / 5)
    assert benefit[0.6] == pytest.approx(1 / 5)
