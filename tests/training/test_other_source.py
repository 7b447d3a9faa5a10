from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.metrics import roc_auc_score

from breastfusion.datasets.case import Case
from breastfusion.datasets.folds import assign_folds
from breastfusion.datasets.pseudonyms import coded_source
from breastfusion.features.measurements import Measurements
from breastfusion.imaging.scan import Modality
from breastfusion.learning.members import LogisticHead
from breastfusion.learning.roi_source import RoiSource
from breastfusion.learning.trainer import EnsembleSpec
from breastfusion.models.catalogue import find_recipe
from breastfusion.training.examples import Example, Measured
from breastfusion.training.other_source import leave_sources_out
from breastfusion.training.training_sets import training_rows_of, training_set_of


def study(out, **sources):
    """Each source has a number of cases, and a value that marks its cancers."""
    rng, measured = np.random.default_rng(0), {}
    for source, (count, sign) in sources.items():
        for index in range(count):
            label = ("benign", "malignant")[index % 2]
            values = Measurements({"a": rng.random()}, {"net": rng.random(1) + sign * (index % 2)})
            case = Case(str(index), Path(f"{source}{index}"), source, label=label)
            example = Example(RoiSource.SUPPLIED, label, values)
            measured[case] = Measured([example], [RoiSource.SUPPLIED], annotated=False)
    recipe = find_recipe("default", Modality.ULTRASOUND, {})
    recipe = replace(recipe, ensemble_spec=EnsembleSpec({"deep": LogisticHead(("net",), 1)}))
    learned, folds = training_rows_of(recipe, measured.items()), assign_folds(list(measured))
    training_set = training_set_of(recipe, learned, 0)
    leave_sources_out(recipe, learned, training_set, measured=measured, folds=folds, out=out)
    path = out / "study-other-source.csv"
    return pd.read_csv(path) if path.exists() else None


def test_a_source_is_scored_by_a_model_that_never_saw_it(tmp_path):
    rows = study(tmp_path, north=(60, 1), south=(20, -1))
    north, south = map(coded_source, ("north", "south"))
    for source, other in ((north, south), (south, north)):
        own = rows[rows.source == source]
        assert own[f"trained on {source}"].isna().all()
        assert roc_auc_score(own.truth == "malignant", own[f"trained on {other}"]) == 0


def test_a_source_too_small_to_learn_from_is_only_tested(tmp_path):
    rows = study(tmp_path, north=(20, 1), south=(2, 1))
    assert rows.source.tolist() == [coded_source("south")] * 2


def test_one_source_gives_no_study(tmp_path):
    assert study(tmp_path, north=(20, 1)) is None
