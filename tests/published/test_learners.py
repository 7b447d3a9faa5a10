from dataclasses import replace

import numpy as np
import pytest
import statsmodels.api as sm
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import expit, logit
from sklearn.feature_selection import SelectKBest
from sklearn.metrics import roc_auc_score

from breastfusion.learning.base import Classifier, fit_clone
from breastfusion.learning.calibration import at_prevalence
from breastfusion.learning.ensemble import Ensemble
from breastfusion.learning.training_set import ENSEMBLE, Classes, TrainingSet, as_table
from breastfusion.published.hyfusion_x import Boosting, best_by_anova
from breastfusion.published.lr_pca import SignificantComponents, score_p_values
from breastfusion.published.radiomics_fusion.selectors import RadiomicsInput, Selector
from breastfusion.published.screening_ensemble.soft_vote import fit_bswims
from breastfusion.published.screening_ensemble.views import pooled_views

THREE = Classes(("normal", "benign", "malignant"))


def training_set(signal, seed=0, classes=None, rows=180):
    classes, rng = classes or Classes(), np.random.default_rng(seed)
    target = np.arange(rows) % len(classes.names)
    values = rng.normal(size=(rows, 60))
    values[:, :4] += signal * target[:, None]
    table = as_table({"x": values})
    return TrainingSet(table, target, np.ones(rows), np.arange(rows), np.zeros(rows, bool), classes)


def test_three_classes_add_up_to_the_calibrated_score():
    training_rows, unseen = training_set(2, classes=THREE), training_set(2, seed=1, classes=THREE)
    ensemble = Ensemble({"x": Boosting("xgboost", ((("x",), 8),), 20, 1.0)})
    ensemble = fit_clone(ensemble, training_rows, folds=np.arange(180) // 60)
    shares = ensemble.predict_proba(unseen.table)
    np.testing.assert_allclose(shares[:, 2], ensemble.probabilities(unseen.table)[ENSEMBLE])
    np.testing.assert_allclose(shares.sum(axis=1), 1)
    assert ensemble.score(unseen.table, unseen.target) > 0.8


def test_a_tuned_member_is_fitted_once_and_no_copy_calibrates():
    fitted, scored = [], []

    class Spy(Classifier):
        def fit(self, X, y, sample_weight, *, groups, validation):
            fitted.append((set(groups // 60), validation.patient))
            return self

        def decision_function(self, X):
            scored.append(len(X))
            return X["x"][:, 0]

    training_rows = replace(training_set(1), is_copy=np.arange(180) % 3 == 0)
    fit_clone(Ensemble({"net": Spy()}, tuned=("net",)), training_rows, folds=np.arange(180) // 60)
    [(folds, validation)] = fitted
    assert folds == {1, 2}
    assert list(validation) == [row for row in range(60) if row % 3]
    assert scored == [40]


def test_anova_agrees_with_scikit_learn():
    training_rows = training_set(0.5, classes=THREE)
    reference = (
        SelectKBest(k=10)
        .fit(training_rows.table["x"], training_rows.target)
        .get_support(indices=True)
    )
    np.testing.assert_array_equal(
        best_by_anova(training_rows.table["x"], training_rows.target, 10), reference
    )


def test_p_values_agree_with_statsmodels():
    training_rows = training_set(0.5)
    values = training_rows.table["x"][:, :12]
    null = sm.GLM(training_rows.target, np.ones(180), family=sm.families.Binomial()).fit()
    reference = [null.score_test(exog_extra=column[:, None])[1] for column in values.T]
    np.testing.assert_allclose(
        score_p_values(values, training_rows.target), np.ravel(reference), rtol=1e-4
    )


def test_components_per_class_invent_no_signal():
    noise, unseen = training_set(0), training_set(0, seed=1, rows=1000)
    components = SignificantComponents("per class").fit(noise.table["x"], noise.target)
    for column in components.transform(unseen.table["x"]).T:
        assert 0.42 < roc_auc_score(unseen.target, column) < 0.58


def test_bswims_weighs_the_true_features_most():
    training_rows = training_set(1)
    weights = np.abs(fit_bswims(training_rows.table["x"], training_rows.target, 0).coef_[0])
    assert set(np.argsort(-weights)[:3]) <= {0, 1, 2, 3}


def test_a_gap_is_filled_from_the_five_nearest_training_rows():
    training_rows = training_set(6)
    fitted = RadiomicsInput(Selector("ANOVA", 4)).fit(
        training_rows.table["x"], training_rows.target
    )
    whole = training_set(6, seed=1).table["x"][:2]
    gapped = whole.copy()
    gapped[:, 0] = np.nan
    filled, true = fitted.transform(gapped), fitted.transform(whole)
    assert np.abs(filled - true).max() < 0.8
    assert filled[0].max() < 0 < filled[1].min()


def test_views_are_pooled_member_by_member():
    views = [{"radiomics": 0.8, "deep": 0.1}, {"radiomics": 0.2, "deep": 0.6}]
    assert pooled_views(views) == pytest.approx(0.7)


@given(st.floats(-3, 3), st.floats(0.05, 0.9), st.floats(0.001, 0.9))
def test_another_prevalence_follows_bayes_rule(evidence, calibrated, own):
    probability = expit(evidence + logit(calibrated))
    expected = own * np.exp(evidence) / (own * np.exp(evidence) + 1 - own)
    assert at_prevalence(probability, calibrated=calibrated, own=own) == pytest.approx(expected)
