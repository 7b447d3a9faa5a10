from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.metrics import roc_auc_score

from breastfusion.datasets.case import LEFT_OUT, OUTSIDE, Case
from breastfusion.datasets.folds import assign_folds, patient_of
from breastfusion.features.measurements import Measurements
from breastfusion.imaging.scan import Modality
from breastfusion.learning.ensemble import Ensemble
from breastfusion.learning.members import LogisticHead
from breastfusion.learning.roi_source import RoiSource
from breastfusion.models.catalogue import find_recipe
from breastfusion.training import classifier
from breastfusion.training.cohort import HOLD_OUT, Example, MeasuredCase, MeasuredCohort
from breastfusion.training.eligibility import eligible, for_paper


def cohort(**sources):
    """Each source has a number of cases, and a value that marks its cancers."""
    rng, measured = np.random.default_rng(0), {}
    for source, (count, sign) in sources.items():
        for index in range(count):
            label = ("benign", "malignant")[index % 2]
            values = Measurements({"a": rng.random()}, {"net": rng.random(1) + sign * (index % 2)})
            case = Case(str(index), Path(f"{source}{index}"), source, label=label)
            example = Example(RoiSource.SUPPLIED, label, values)
            measured[case] = MeasuredCase([example], [RoiSource.SUPPLIED], annotated=False)
    recipe = find_recipe("default", Modality.ULTRASOUND, {})
    recipe = replace(recipe, ensemble=Ensemble({"deep": LogisticHead(("net",), 1)}))
    return MeasuredCohort(recipe, measured, list(measured))


def fitted(**sources):
    cases = cohort(**sources)
    return classifier.fit(cases, assign_folds(cases.training))


def auc_without(name, model):
    data = model.cohort.training_set
    own = data.part(np.array([row.case.source == name for row in model.cohort.rows]))
    return roc_auc_score(own.positive, model.without_source[name].decision_function(own.table))


def test_a_source_is_scored_by_a_model_that_never_saw_it():
    model = fitted(north=(60, 1), south=(20, -1))
    assert auc_without("north", model) == auc_without("south", model) == 0


def test_a_source_too_small_to_learn_from_is_only_tested():
    assert list(fitted(north=(20, 1), south=(2, 1)).without_source) == ["south"]


def test_a_network_is_tested_on_all_of_a_left_out_source():
    plain = cohort(north=(60, 1), south=(20, -1))
    folds = assign_folds(plain.training)
    measured = {
        case if folds[patient_of(case)] else replace(case, split=HOLD_OUT): own
        for case, own in plain.measured.items()
    }
    recipe = replace(plain.recipe, ensemble=replace(plain.recipe.ensemble, tuned=("deep",)))
    held_out = MeasuredCohort(recipe, measured, [case for case in measured if not case.split])
    rows = pd.DataFrame(classifier._held_out(classifier.fit(held_out, folds))[0])
    unseen = rows[rows.split == LEFT_OUT].groupby("source")
    assert sorted(unseen.size()) == [20, 60]
    assert [roc_auc_score(own.label == "malignant", own.ensemble) for _, own in unseen] == [0, 0]
    assert (rows.split == HOLD_OUT).sum() == 16


def test_a_papers_protocol_takes_its_own_kind_of_data():
    def case(name, source, **more):
        return Case(name, Path(name), source, label="benign", **more)

    crop, view = case("crop", "films", boxes="all"), case("view", "films")
    tested, outside = replace(view, name="tested", split="test"), case("o", "far", split=OUTSIDE)
    recipe = find_recipe("hyfusion-x", Modality.MAMMOGRAM, {})
    assert eligible(recipe, [crop, view, tested, outside]) == [crop, tested, outside]
    assert for_paper(recipe, [crop, tested, outside]) == [crop]

    recipe, busi = find_recipe("hyfusion-x", Modality.ULTRASOUND, {}), case("b", "BUSI")
    assert (for_paper(recipe, [view, busi]), for_paper(recipe, [view])) == ([busi], [view])


def test_the_only_source_is_not_left_out():
    assert not fitted(north=(20, 1)).without_source
