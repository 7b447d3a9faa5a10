import json
from dataclasses import asdict

import numpy as np
import pytest
from scipy.special import expit
from sklearn.base import clone
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score

from breastfusion.learning.calibration import Platt
from breastfusion.learning.ensemble import Ensemble
from breastfusion.learning.kernel import KernelFusion
from breastfusion.learning.members import BoostedRadiomics, LogisticHead
from breastfusion.learning.selection import select
from breastfusion.learning.thresholds import Suspicion, Thresholds
from breastfusion.learning.training_set import (
    CONFIDENCE,
    ENSEMBLE,
    CalibrationGroups,
    as_table,
)

LEARNERS = {
    "radiomics": BoostedRadiomics(selected=10, trees=30),
    "deep": LogisticHead(("net",), 0.1),
    "fusion": KernelFusion({"net": 1, "radiomics": 0.5}, penalty=2, radiomics=10),
}
FOLD = np.arange(300) % 3


def cohort(signal):
    rng = np.random.default_rng(0)
    target = rng.random(300) < 0.4
    table = {"radiomics": rng.normal(size=(300, 1000)), "net": rng.normal(size=(300, 20))}
    for block in table.values():
        block[:, 3] += signal * target
    return as_table(table), target.astype(int)


def fitted_without(fold, table, target, memory=None):
    kept = fold != FOLD
    return Ensemble(LEARNERS).fit(table[kept], target[kept], folds=FOLD[kept], memory=memory)


@pytest.mark.parametrize(("signal", "low", "high"), [(0, 0.38, 0.6), (2, 0.92, 1)])
def test_cross_validation_finds_a_signal_and_invents_none(signal, low, high):
    table, target = cohort(signal)
    memory, held_out = {}, np.zeros(300)
    for fold in range(3):
        ensemble = fitted_without(fold, table, target, memory)
        held_out[fold == FOLD] = ensemble.predict_proba(table[fold == FOLD])[:, 1]
    assert low < roc_auc_score(target, held_out) < high


def test_nothing_is_learned_from_the_held_out_fold():
    """Not even through the members that ensembles share."""
    table, target = cohort(1)
    spoiled, memory = table.copy(), {}
    spoiled[FOLD == 0] = 9
    fitted_without(1, table, target ^ (FOLD == 0), memory)
    one = fitted_without(0, table, target)
    other = fitted_without(0, spoiled, target ^ (FOLD == 0), memory)
    assert one.thresholds_ == other.thresholds_
    np.testing.assert_array_equal(one.predict_proba(table), other.predict_proba(table))


def test_a_member_with_nearly_all_the_votes_decides():
    table, target = cohort(1)
    ensemble = Ensemble(LEARNERS, votes={"deep": 10_000}).fit(table, target, folds=FOLD)
    probabilities = ensemble.probabilities(table)
    np.testing.assert_allclose(probabilities[ENSEMBLE], probabilities["deep"], atol=1e-3)
    assert np.abs(probabilities[ENSEMBLE] - probabilities["radiomics"]).max() > 0.1


def test_each_kind_of_outline_is_calibrated_on_the_highest_finding_of_each_image():
    rng = np.random.default_rng(0)
    image = np.r_[np.arange(900), np.arange(900).repeat(3), np.arange(20)]
    outline = np.repeat(["supplied", "automatic", "crop"], [900, 2700, 20])
    cancer = (rng.random(900) < 0.5)[image]
    # Two of each image's three marks are false.
    real = (outline != "automatic") | (np.arange(len(image)) % 3 == 0)
    table = {"net": rng.normal(size=(len(image), 1)) + 1.5 * (cancer & real)[:, None]}
    table, images = as_table(table), CalibrationGroups(outline, image, cancer, -np.ones_like(image))

    def bias(kind, *, by_outline):
        ensemble = Ensemble({"deep": LEARNERS["deep"]}, by_outline=by_outline)
        target = (cancer & real).astype(int)
        ensemble.fit(table, target, folds=image % 3, calibration_groups=images)
        assert "crop" not in ensemble.outline_calibrations_
        scores = ensemble.probabilities(table[outline == kind], kind)[ENSEMBLE]
        return scores.reshape(900, -1).max(axis=1).mean() - cancer[:900].mean()

    assert bias("supplied", by_outline=False) < -0.1
    assert abs(bias("supplied", by_outline=True)) < 0.01
    assert abs(bias("automatic", by_outline=True)) < 0.01


@pytest.fixture(scope="module")
def marked():
    """Two marks in each view of 1,000 breasts. The first lies on the mass in 7 views of 10."""
    rng = np.random.default_rng(0)
    image = np.arange(2000).repeat(2)
    cancer = (rng.random(1000) < 0.5)[image // 2]
    real = (np.arange(4000) % 2 == 0) & (rng.random(4000) < 0.7)
    blocks = {"net": 1.5 * (cancer & real), CONFIDENCE: 1.5 * real}
    table = as_table({name: rng.normal(mean)[:, None] for name, mean in blocks.items()})
    images = CalibrationGroups(np.full(4000, "automatic"), image, cancer, image // 2)
    ensemble = Ensemble({"deep": LEARNERS["deep"]}, by_outline=True, weighs_marks=True)
    ensemble.fit(table, (cancer & real) * 1, folds=image // 2 % 3, calibration_groups=images)
    return ensemble, table, cancer, cancer & real


def test_a_mark_and_its_image_are_each_calibrated_on_their_own_truth(marked):
    ensemble, table, cancer, on_cancer = marked
    marks = ensemble.predictions(table, "automatic")
    scores = np.array([mark.score for mark in marks])
    assert scores.mean() == pytest.approx(on_cancer.mean(), abs=0.01)
    assert roc_auc_score(on_cancer, scores) > roc_auc_score(on_cancer, table["net"][:, 0]) + 0.02

    highest = [max(marks[n : n + 2]) for n in range(0, 4000, 2)]
    images = [ensemble.of_image(mark) for mark in highest]
    assert np.mean([mark.score for mark in highest]) < cancer.mean() - 0.1
    assert np.mean([each.score for each in images]) == pytest.approx(cancer.mean(), abs=0.02)
    for mark, each in zip(highest, images, strict=True):
        assert each.score >= mark.score
        assert list(each.classes.values()) == pytest.approx([1 - each.score, each.score])


def test_two_views_tell_more_than_the_higher_one(marked, tmp_path):
    fitted, table, cancer, _ = marked
    stored = json.loads(json.dumps(fitted.save(tmp_path), default=asdict))
    breast = clone(fitted).load(tmp_path, stored).marks_.breast
    views = fitted.probabilities(table, "automatic")[ENSEMBLE].reshape(1000, 2, 2).max(axis=2)
    scores = np.array([breast.answer(*pair)[0] for pair in views])
    assert scores.mean() == pytest.approx(cancer.mean(), abs=0.01)
    assert roc_auc_score(cancer[::4], scores) > roc_auc_score(cancer[::4], views.max(axis=1))
    assert breast.answer(0.7, 0) == breast.answer(0, 0.7) < breast.answer(0.7, 0.5)


def test_selection_skips_copies_and_constants():
    table, target = cohort(2)
    useful = table["radiomics"][:, 3]
    values = np.c_[np.ones(300), useful, np.exp(useful), table["net"][:, 3]]
    assert sorted(select(values, target, 4)) == [1, 3]


def test_platt_agrees_with_scikit_learn():
    rng = np.random.default_rng(1)
    scores = rng.normal(size=5000)
    target = rng.random(5000) < expit(2 * scores - 1)
    platt = Platt.fit(scores, target, np.ones(5000))
    reference = LogisticRegression(C=1e6).fit(scores[:, None], target)
    assert platt.slope == pytest.approx(reference.coef_[0, 0], abs=0.02)
    assert platt.intercept == pytest.approx(reference.intercept_[0], abs=0.02)
    assert not platt.muted
    assert Platt.fit(-scores, target, np.ones(5000)).muted


def test_thresholds_miss_few_cancers_and_raise_few_alarms():
    rng = np.random.default_rng(2)
    probabilities = rng.random(1000)
    malignant = rng.random(1000) < probabilities
    thresholds = Thresholds.fit(probabilities, malignant)
    answers = np.array([thresholds.suspicion(each) for each in probabilities])
    assert 0.04 < np.mean(answers[malignant] == Suspicion.LOWER) <= 0.05
    assert 0.14 < np.mean(answers[~malignant] == Suspicion.HIGHER) < 0.16
