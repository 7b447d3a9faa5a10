"""A method measured as its paper measured it, leaks and all. Only the predictions are kept."""

import logging
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np
from sklearn.frozen import FrozenEstimator
from sklearn.model_selection import StratifiedKFold

from breastfusion.datasets.folds import FOLDS, draw_folds, patient_of
from breastfusion.evaluation.variants import BY_PAPER
from breastfusion.learning.base import fit_clone
from breastfusion.learning.ensemble import Ensemble
from breastfusion.learning.training_set import Flags, TrainingSet
from breastfusion.models.recipe import PaperProtocol, ScoringUnit
from breastfusion.training.cohort import HOLD_OUT, MeasuredCohort
from breastfusion.training.predictions import Row, described, score_columns

_TENTHS = 10
_log = logging.getLogger(__name__)


def repeat(cohort: MeasuredCohort, by_patient: Ensemble) -> tuple[list[Row], Ensemble | None]:
    """The predictions, and the last ensemble whose networks were trained for them, if any were."""
    if (protocol := cohort.recipe.protocol) is None or cohort.for_paper is None:
        return [], None
    _log.warning("Measuring by the paper's protocol.")
    cohort = cohort.for_paper
    if protocol.test_share:
        return _split_at_random(cohort, protocol)
    tested = [case for case in cohort.training if case.split in ("test", HOLD_OUT)]
    return _fitted_on_test(replace(cohort, training=tested), by_patient), None


def _split_at_random(cohort: MeasuredCohort, protocol: PaperProtocol) -> tuple[list[Row], Ensemble]:
    # The papers weigh every sample alike, and their members are not calibrated.
    data = replace(cohort.training_set, weight=np.ones(len(cohort.rows)))
    if protocol.augments_first:
        data = replace(data, is_copy=np.zeros(len(cohort.rows), bool))
    rows: list[Row] = []
    for train, validation, test in _splits(protocol, data):
        members = {
            name: fit_clone(member, data.part(train), validation=data.part(validation))
            for name, member in cohort.recipe.ensemble.members.items()
        }
        ensemble = Ensemble.uncalibrated(members, data.classes)
        rows += _rows(cohort, test, ensemble)
    return rows, ensemble


def _fitted_on_test(cohort: MeasuredCohort, by_patient: Ensemble) -> list[Row]:
    """The networks stay as they are. All else is fitted on the test patients, fold by fold."""
    patients = {(patient_of(row.case), row.class_name) for row in cohort.rows}
    if min(sum(name == each for _, name in patients) for each in by_patient.classes.names) < FOLDS:
        _log.warning("The test patients are too few for that.")
        return []
    fold = cohort.row_folds(draw_folds([row.case for row in cohort.rows]))
    frozen = {name: FrozenEstimator(by_patient.members_[name]) for name in by_patient.tuned}
    refitted = replace(by_patient, members={**by_patient.members, **frozen}, tuned=())
    rows, memory = list[Row](), dict[Any, Any]()
    for test in (fold == each for each in np.unique(fold)):
        data = cohort.training_set.part(~test)
        rows += _rows(cohort, test, fit_clone(refitted, data, folds=fold[~test], memory=memory))
    return rows


def _splits(protocol: PaperProtocol, data: TrainingSet) -> Iterator[tuple[Flags, Flags, Flags]]:
    """Training, validation and test rows. A copy follows its original, which precedes it."""
    assert protocol.test_share is not None
    originals = ~data.is_copy
    side = data.positive[originals]
    tenth = np.zeros(len(side), int)
    parts = min(_TENTHS, int(np.bincount(side).min()))
    folds = StratifiedKFold(parts, shuffle=True, random_state=data.seed)
    for index, (_, held) in enumerate(folds.split(side, side)):
        tenth[held] = index
    tenth = tenth[np.cumsum(originals) - 1]
    tested = max(round(parts * protocol.test_share), 1)
    validated = int(np.ceil(parts * protocol.validation_share))
    for start in range(0, parts if protocol.cross_validated else 1, tested):
        test = (start <= tenth) & (tenth < start + tested)
        validation = tenth >= parts - validated if validated else test
        yield ~test & ~validation, validation & originals, test & originals


def _rows(cohort: MeasuredCohort, test: Flags, ensemble: Ensemble) -> Iterator[Row]:
    suffix = " patch" * (cohort.recipe.scoring_unit is ScoringUnit.PATCHES)
    predictions = ensemble.predictions(cohort.training_set.table[test])
    for index, prediction in zip(np.flatnonzero(test), predictions, strict=True):
        tested = cohort.rows[index]
        row = described(cohort.recipe, tested.case, {})
        row |= {"case": row["case"] + suffix, "split": BY_PAPER, "truth": tested.class_name}
        row |= {"outline": tested.example.outline, "annotated": bool(tested.case.annotated)}
        yield row | score_columns(prediction)
