"""Every estimator keeps scikit-learn's conventions, and scores the same once it is stored."""

import json
from dataclasses import asdict
from inspect import isabstract

import numpy as np
import pytest
from sklearn.base import clone, is_classifier
from sklearn.exceptions import NotFittedError
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import GridSearchCV
from sklearn.utils import estimator_checks
from sklearn.utils.validation import check_is_fitted

from breastfusion.features.trunk import TRUNK, Trunk
from breastfusion.learning.base import Classifier
from breastfusion.learning.ensemble import Ensemble
from breastfusion.learning.estimators import SubtypeHead
from breastfusion.learning.fine_tuning import FineTuning
from breastfusion.learning.fitting import Schedule
from breastfusion.learning.kernel import KernelFusion
from breastfusion.learning.members import BoostedRadiomics, LinearRadiomics, LogisticHead
from breastfusion.learning.training_set import as_table
from breastfusion.models.catalogue import METHODS, method_named
from breastfusion.networks.heads import Head
from breastfusion.networks.runtime import keras
from breastfusion.published.hyfusion_x import Boosting
from breastfusion.published.lr_pca import FAMILIES, OnComponents, SignificantComponents
from breastfusion.published.radiomics_fusion.selectors import RadiomicsInput, Selector
from breastfusion.published.screening_ensemble.soft_vote import SoftVote

ROWS = 180


class OneLayer(Trunk):
    def build(self):
        features = keras.Input((1, 1, 60))
        whole = keras.Model(features, keras.layers.Conv2D(4, 1)(features))
        return whole, None, whole


TRANSFORMERS = {
    "selected": RadiomicsInput(Selector("ANOVA", 4)),
    "components": SignificantComponents("per class"),
}
CLASSIFIERS = {
    "radiomics": BoostedRadiomics(selected=10, trees=30),
    "linear radiomics": LinearRadiomics(selected=10),
    "deep": LogisticHead(("x",), 0.1),
    "fusion": KernelFusion({"x": 1, "radiomics": 0.5}, penalty=2, radiomics=10),
    "subtypes": SubtypeHead(("x",)),
    "network": FineTuning(
        OneLayer("none", (1, 1), 1),
        Head(),
        Schedule(epochs=3, batch=30, rate=0.05),
        TRANSFORMERS["selected"],
    ),
    "vote": SoftVote(("x",)),
    **{k: Boosting(k, ((("x",), 8),), 20, 1.0) for k in ("xgboost", "adaboost", "catboost")},
    **{family: OnComponents("x", "per class", family) for family in FAMILIES},
    "ensemble": Ensemble({"deep": LogisticHead(("x",), 0.1)}),
}
ESTIMATORS = CLASSIFIERS | TRANSFORMERS


def cohort(seed):
    y = np.arange(ROWS) % 2
    values = np.random.default_rng(seed).normal(size=(ROWS, 60))
    values[:, :4] += 2 * y[:, None]
    return as_table({"x": values, "radiomics": values, TRUNK: values[:, None, None]}), y


def fitted(name):
    (X, y), estimator = cohort(0), clone(ESTIMATORS[name])
    with pytest.raises(NotFittedError):
        check_is_fitted(estimator)
    parameters = dict(vars(estimator))
    options = {"folds": np.arange(ROWS) // 60} if name == "ensemble" else {}
    assert estimator.fit(X["x"] if name in TRANSFORMERS else X, y, **options) is estimator
    check_is_fitted(estimator)
    assert {key: each for key, each in vars(estimator).items() if key[-1] != "_"} == parameters
    with pytest.raises(NotFittedError):
        check_is_fitted(clone(estimator))
    return estimator


def test_no_classifier_is_left_out():
    def descendants(kind):
        return {kind}.union(*map(descendants, kind.__subclasses__()))

    for name in METHODS:
        method_named(name)
    ours = {each for each in descendants(Classifier) if each.__module__.startswith("breastfusion")}
    assert {each for each in ours if not isabstract(each)} == set(map(type, CLASSIFIERS.values()))


@pytest.mark.parametrize("name", ESTIMATORS)
def test_a_constructor_only_keeps_its_parameters(name):
    estimator = clone(ESTIMATORS[name])
    assert set(vars(estimator)) == set(estimator.get_params(deep=False))
    estimator_checks.check_set_params(name, estimator)


@pytest.mark.parametrize("name", CLASSIFIERS)
def test_a_classifier_finds_a_signal_and_scores_the_same_when_loaded(name, tmp_path):
    classifier, (X, y) = fitted(name), cohort(1)
    scores, probabilities = classifier.decision_function(X), classifier.predict_proba(X)
    assert is_classifier(classifier)
    # One tree copes badly with a signal that is spread over many components.
    assert roc_auc_score(y, scores) > (0.7 if name == "tree" else 0.85)
    np.testing.assert_allclose(np.log(probabilities[:, 1] / probabilities[:, 0]), scores, atol=1e-4)
    np.testing.assert_allclose(probabilities.sum(axis=1), 1, atol=1e-6)
    np.testing.assert_array_equal(classifier.predict(X), classifier.classes_[1 * (scores > 0)])

    if name == "ensemble":
        stored = json.loads(json.dumps(classifier.save(tmp_path), default=asdict))
        loaded = clone(classifier).load(tmp_path, stored)
    else:
        classifier.save(tmp_path / name)
        loaded = clone(classifier).load(tmp_path / name)
    np.testing.assert_array_equal(loaded.decision_function(X), scores)


@pytest.mark.parametrize("name", TRANSFORMERS)
def test_a_transformer_treats_each_row_on_its_own(name):
    transformer, values = fitted(name), cohort(1)[0]["x"]
    np.testing.assert_allclose(transformer.transform(values[:3]), transformer.transform(values)[:3])


def test_scikit_learn_can_choose_a_members_parameters():
    search = GridSearchCV(CLASSIFIERS["fusion"], {"penalty": [1e6, 2]}, scoring="neg_log_loss")
    assert search.fit(*cohort(0)).best_params_ == {"penalty": 2}
