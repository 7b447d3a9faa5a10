from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.metrics import roc_auc_score

from breastfusion.datasets.case import Case
from breastfusion.datasets.folds import assign_folds, patient_of
from breastfusion.datasets.pseudonyms import coded_source
from breastfusion.features.measurements import Measurements
from breastfusion.imaging.scan import Modality
from breastfusion.learning.ensemble import Ensemble
from breastfusion.learning.members import LogisticHead
from breastfusion.learning.roi_source import RoiSource
from breastfusion.models.catalogue import find_recipe
from breastfusion.training import classifier
from breastfusion.training.cohort import Cohort, Example, MeasuredCase
from breastfusion.training.studies import leave_sources_out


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
    return Cohort(recipe, measured, list(measured))


def study(**sources):
    cases = cohort(**sources)
    return pd.DataFrame(leave_sources_out(cases, assign_folds(cases.training)))


def test_a_source_is_scored_by_a_model_that_never_saw_it():
    rows = study(north=(60, 1), south=(20, -1))
    north, south = map(coded_source, ("north", "south"))
    for source, other in ((north, south), (south, north)):
        own = rows[rows.source == source]
        assert own[f"trained on {source}"].isna().all()
        assert roc_auc_score(own.truth == "malignant", own[f"trained on {other}"]) == 0


def test_a_source_too_small_to_learn_from_is_only_tested():
    rows = study(north=(20, 1), south=(2, 1))
    assert rows.source.tolist() == [coded_source("south")] * 2


def test_one_source_gives_no_study():
    assert study(north=(20, 1)).empty


def test_sources_can_be_the_folds():
    cases = cohort(north=(30, 1), east=(30, 1), west=(30, 1), south=(20, -1))
    sources = ["north", "east", "west", "south"]
    folds = {patient_of(case): sources.index(case.source) for case in cases.training}
    fitted = classifier.fit(cases, folds)
    assert list(fitted.cross_validated) == [0, 1, 2, 3]
    south = cases.training_set.part(cases.row_folds(folds) == 3)
    scores = fitted.cross_validated[3].decision_function(south.table)
    assert roc_auc_score(south.positive, scores) == 0
    assert fitted.cross_validated[3].thresholds_ != fitted.model.ensemble.thresholds_
