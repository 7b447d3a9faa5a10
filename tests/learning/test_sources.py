import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from breastfusion.learning.ensemble import Ensemble, Prediction, pooled
from breastfusion.learning.members import LogisticHead
from breastfusion.learning.sources import ALWAYS, balanced, folds_by_source
from breastfusion.learning.thresholds import Suspicion, Thresholds
from breastfusion.learning.training_set import TrainingSet, as_table

THRESHOLDS = Thresholds(0.2, 0.6)
MEMBERS = {"holds": LogisticHead(("a",), 1), "local": LogisticHead(("b",), 1)}


def test_a_sources_look_cannot_predict_the_label():
    source = np.repeat([0, 1, 2], [400, 100, 50])
    target = np.r_[np.arange(400) < 40, np.arange(100) < 70, np.ones(50)].astype(int)
    data = TrainingSet(
        as_table({"a": source[:, None]}),
        target,
        np.ones(550),
        np.arange(550),
        source < 0,
        source=source,
    )
    weight = balanced(data).weight
    totals, cancers = np.bincount(source, weight), np.bincount(source, weight * target)
    assert totals / totals[0] == pytest.approx([1, 1, 0.1])
    assert cancers[:2] / totals[:2] == pytest.approx([110 / 500] * 2)
    assert set(zip(source, folds_by_source(data), strict=True)) == {(0, 0), (1, 1), (2, ALWAYS)}
    assert folds_by_source(data.part(source != 1)) is None


def test_a_member_that_works_only_inside_each_source_loses_its_votes():
    rng, source, target = np.random.default_rng(0), np.arange(900) // 300, np.arange(900) % 2
    # Each source marks its cancers in a column of its own.
    blocks = {"a": target[:, None], "b": 4 * np.eye(3)[source] * (target[:, None] - 0.5)}
    table = as_table({name: each + rng.normal(size=each.shape) for name, each in blocks.items()})
    across, within = (
        Ensemble(MEMBERS, by_source=flag).fit(
            table, target, folds=np.arange(900) % 5, sources=source
        )
        for flag in (True, False)
    )
    assert across.calibrations_["local"].muted
    assert not within.calibrations_["local"].muted
    assert across.votes_["holds"] >= across.votes_["local"]


def test_the_lower_threshold_holds_in_the_worst_source():
    source = np.repeat([0, 1], [900, 100])
    scores = np.r_[np.linspace(0.3, 1, 900), np.linspace(0, 1, 100)]
    scores, cancer = np.r_[scores, 0.1], np.r_[np.ones(1000, bool), False]
    missed = [
        np.mean(scores[900:1000] < Thresholds.fit(scores, cancer, groups).lower)
        for groups in (None, np.r_[source, 0])
    ]
    assert missed[0] > 0.25
    assert missed[1] <= 0.08


def tiles(*scores):
    return [
        Prediction(p, THRESHOLDS.suspicion(p), {"deep": p}, {"benign": 1 - p, "malignant": p})
        for p in scores
    ]


@given(st.lists(st.floats(0.001, 0.999), min_size=1, max_size=9), st.integers(1, 30))
def test_an_images_size_does_not_change_its_score(scores, times):
    once, repeated = (pooled(tiles(*each), THRESHOLDS) for each in (scores, scores * times))
    assert repeated.score == pytest.approx(once.score)
    assert np.mean(scores) - 1e-9 <= once.score <= max(scores) + 1e-9
    assert once.classes["malignant"] == pytest.approx(once.score)


def test_one_tile_of_cancer_is_not_averaged_away():
    assert pooled(tiles(0.99, *[0.05] * 8), THRESHOLDS).suspicion is Suspicion.HIGHER
    among_many = pooled(tiles(0.9, *[0.05] * 500), THRESHOLDS)
    assert among_many.score < THRESHOLDS.lower
    assert among_many.suspicion is Suspicion.UNCERTAIN
