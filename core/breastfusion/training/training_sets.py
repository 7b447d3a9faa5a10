"""From measured cases to the table that learners are fitted on."""

from collections import Counter
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass

import numpy as np

from breastfusion.datasets.case import Case
from breastfusion.datasets.folds import patient_of, require_patients
from breastfusion.features.measurements import Measurements
from breastfusion.learning.training_set import CalibrationGroups, TrainingSet
from breastfusion.modalities.profile import profile_of
from breastfusion.models.folder import table_of
from breastfusion.models.recipe import Recipe, ScoringUnit
from breastfusion.training.eligibility import class_of
from breastfusion.training.examples import Example, Measured


@dataclass(frozen=True, eq=False)
class TrainingRow:
    """One row of a training set."""

    case: Case
    example: Example
    measured: Measurements
    name: str

    @property
    def is_copy(self) -> bool:
        return self.measured is not self.example.measured


def training_rows_of(
    recipe: Recipe, measured: Iterable[tuple[Case, Measured]], partly_marked: Collection[Case] = ()
) -> list[TrainingRow]:
    """In a partly marked case, a mark away from the labelled lesion may lie on another."""
    rows = []
    for case, each in measured:
        for example in each.examples:
            name = class_of(recipe, case, example.label)
            is_false = example.label is None and case not in partly_marked
            if name is None and _normal_is_benign(recipe):
                learned = example.label or (
                    is_false and profile_of(recipe.modality).learns_false_marks
                )
                name = "benign" if learned else None
            if name:
                rows += [
                    TrainingRow(case, example, m, name) for m in (example.measured, *example.copies)
                ]
    return rows


def require_both_sides(recipe: Recipe, named: Sequence[tuple[Case, str | None]], kind: str) -> None:
    """`kind` has a place for the name of the class."""
    classes = recipe.classes
    negative = [name for name in classes.names if name not in classes.positive]
    for side, title in (negative, "benign"), (classes.positive, "malignant"):
        cases = [case for case, name in named if name in side]
        require_patients(cases, kind.format(title if classes.malignancy else side[0]))


def training_set_of(recipe: Recipe, rows: Sequence[TrainingRow], seed: int) -> TrainingSet:
    names = tuple(rows[0].measured.radiomics)
    patients = [patient_of(row.case) for row in rows]
    # Many images of one patient tell less than as many of different patients.
    counts = Counter(patients)
    weight = np.array([counts[patient] ** -0.5 for patient in patients])
    return TrainingSet(
        table_of([row.measured for row in rows], names),
        np.array([recipe.classes.names.index(row.name) for row in rows]),
        weight / weight.mean(),
        np.unique(patients, return_inverse=True)[1],
        np.array([row.is_copy for row in rows]),
        recipe.classes,
        seed,
        names,
        calibration_groups=_calibration_groups(recipe, rows),
    )


def _calibration_groups(recipe: Recipe, rows: Sequence[TrainingRow]) -> CalibrationGroups:
    cases = [row.case for row in rows]
    numbers = {case: number for number, case in enumerate(cases)}
    return CalibrationGroups(
        np.array([str(row.example.outline) for row in rows]),
        np.array([numbers[case] for case in cases]),
        np.array([class_of(recipe, case, case.label) in recipe.classes.positive for case in cases]),
    )


def _normal_is_benign(recipe: Recipe) -> bool:
    return recipe.scoring_unit is ScoringUnit.FINDINGS and "benign" in recipe.classes.names
