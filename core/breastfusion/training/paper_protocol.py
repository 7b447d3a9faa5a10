"""A method measured as its paper measured it, leaks and all. Only the predictions are kept."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
from sklearn.model_selection import StratifiedKFold

from breastfusion.datasets.folds import draw_folds, patient_of
from breastfusion.datasets.pseudonyms import coded
from breastfusion.learning.calibration import Platt
from breastfusion.learning.ensemble import Ensemble
from breastfusion.learning.thresholds import Thresholds
from breastfusion.learning.trainer import Trainer
from breastfusion.learning.training_set import Classes, Flags, Member, TrainingSet, rows_of
from breastfusion.models.recipe import PaperProtocol, Recipe, ScoringUnit
from breastfusion.training.rows import Row
from breastfusion.training.scoring import described, scored
from breastfusion.training.training_sets import TrainingRow, training_set_of

SPLIT = "paper protocol"
_TENTHS = 10


def split_at_random(
    recipe: Recipe, rows: Sequence[TrainingRow], seed: int
) -> tuple[list[Row], Mapping[str, Member]]:
    """The held-out samples' predictions, and the members that made the last of them."""
    protocol, training_set = recipe.protocol, training_set_of(recipe, rows, seed)
    assert protocol is not None
    # The papers weigh every sample alike, and their members are not calibrated.
    training_set = replace(training_set, weight=np.ones(len(rows)))
    if protocol.augments_first:
        training_set = replace(training_set, is_copy=np.zeros(len(rows), bool))
    predicted = []
    for train, validation, test in _splits(protocol, training_set):
        learned = replace(training_set.part(train), validation=training_set.part(validation))
        members = {
            name: learner.fit(learned) for name, learner in recipe.ensemble_spec.members.items()
        }
        as_they_are = dict.fromkeys(members, Platt(1, 0))
        ensemble = Ensemble(members, as_they_are, Thresholds(0.5, 0.5), recipe.classes)
        predicted += _rows(recipe, rows, training_set, test, ensemble)
    return predicted, members


def fitted_on_test(
    recipe: Recipe, rows: Sequence[TrainingRow], by_patient: Ensemble, seed: int
) -> list[Row]:
    """The networks stay as they are. All else is fitted on the test patients, fold by fold."""
    training_set, folds = (
        training_set_of(recipe, rows, seed),
        draw_folds([row.case for row in rows]),
    )
    fold = np.array([folds[patient_of(row.case)] for row in rows])
    fixed = {name: _Fitted(by_patient.members[name]) for name in recipe.ensemble_spec.tuned}
    ensemble_spec = replace(
        recipe.ensemble_spec, members={**recipe.ensemble_spec.members, **fixed}, tuned=()
    )
    trainer = Trainer(ensemble_spec, training_set, fold)
    return [
        row
        for each in np.unique(fold).tolist()
        for row in _rows(recipe, rows, training_set, fold == each, trainer.fit(without=each))
    ]


@dataclass(frozen=True)
class _Fitted:
    member: Member

    def fit(self, training_set: TrainingSet) -> Member:
        return self.member

    def load(self, folder: Path, name: str, classes: Classes) -> Member:
        return self.member


def _splits(
    protocol: PaperProtocol, training_set: TrainingSet
) -> Iterator[tuple[Flags, Flags, Flags]]:
    """Training, validation and test rows. A copy follows its original, which precedes it."""
    assert protocol.test_share is not None
    originals = ~training_set.is_copy
    side = training_set.positive[originals]
    tenth = np.zeros(len(side), int)
    parts = min(_TENTHS, int(np.bincount(side).min()))
    folds = StratifiedKFold(parts, shuffle=True, random_state=training_set.seed)
    for index, (_, held) in enumerate(folds.split(side, side)):
        tenth[held] = index
    tenth = tenth[np.cumsum(originals) - 1]
    tested = max(round(parts * protocol.test_share), 1)
    validated = int(np.ceil(parts * protocol.validation_share))
    for start in range(0, parts if protocol.cross_validated else 1, tested):
        test = (start <= tenth) & (tenth < start + tested)
        validation = tenth >= parts - validated if validated else test
        yield ~test & ~validation, validation & originals, test & originals


def _rows(
    recipe: Recipe,
    rows: Sequence[TrainingRow],
    training_set: TrainingSet,
    test: Flags,
    ensemble: Ensemble,
) -> list[Row]:
    tested = [row for row, is_tested in zip(rows, test, strict=True) if is_tested]
    suffix = " patch" * (recipe.scoring_unit is ScoringUnit.PATCHES)
    return [
        described(recipe, row.case, {})
        | {"case": coded(row.case).name + suffix, "split": SPLIT, "truth": row.name}
        | {"outline": row.example.outline, "annotated": bool(row.case.annotated)}
        | scores
        for row, scores in zip(
            tested, scored(ensemble, rows_of(training_set.table, test)), strict=True
        )
    ]
