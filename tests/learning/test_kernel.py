from dataclasses import replace

import numpy as np
import pytest
from scipy.spatial.distance import cdist
from sklearn.kernel_ridge import KernelRidge
from sklearn.metrics import roc_auc_score

from breastfusion.learning.base import fit_clone
from breastfusion.learning.kernel import KernelFusion
from breastfusion.learning.training_set import TrainingSet, as_table

LEARNER = KernelFusion({"net": 1}, penalty=0.5, curvature=3)
SEEN = np.arange(600) < 400


@pytest.fixture(scope="module")
def training_set():
    """Classes that no straight line divides."""
    rng = np.random.default_rng(0)
    table = {"radiomics": rng.random((600, 5)), "net": rng.uniform(-1, 1, (600, 6))}
    target = (table["net"][:, 0] * table["net"][:, 1] > 0).astype(int)
    return TrainingSet(
        as_table(table), target, rng.uniform(0.5, 1.5, 600), np.arange(600), np.zeros(600, bool)
    )


def held_out_scores(learner, training_set):
    return fit_clone(learner, training_set.part(SEEN)).decision_function(training_set.table[~SEEN])


def test_it_agrees_with_scikit_learns_exact_kernel_ridge(training_set):
    values = training_set.table["net"]
    scaled = (values - values[SEEN].mean(axis=0)) / values[SEEN].std(axis=0) / np.sqrt(6)
    # The mean squared distance is 2, and a large constant stands for the free intercept.
    gaussian = np.exp(-cdist(scaled, scaled[SEEN], "sqeuclidean"))
    kernel = scaled @ scaled[SEEN].T + 3 * gaussian + 1e4
    exact = KernelRidge(alpha=0.5, kernel="precomputed")
    exact.fit(kernel[SEEN], 4 * training_set.target[SEEN] - 2, training_set.weight[SEEN])
    expected = exact.predict(kernel[~SEEN])
    np.testing.assert_allclose(held_out_scores(LEARNER, training_set), expected, atol=0.03)


def test_a_few_landmarks_learn_what_a_line_cannot(training_set):
    curved, straight = (
        roc_auc_score(training_set.target[~SEEN], held_out_scores(learner, training_set))
        for learner in (replace(LEARNER, landmarks=100), replace(LEARNER, curvature=1e-6))
    )
    assert straight < 0.65
    assert curved > 0.9


def test_a_wild_or_missing_radiomics_value_stays_bounded(training_set):
    member = fit_clone(replace(LEARNER, shares={"net": 1, "radiomics": 0.2}), training_set)
    table = training_set.table[[0, 0, 0]]
    table["radiomics"][1:, 0] = 1e30, np.nan
    assert np.ptp(member.decision_function(table)) < 2
