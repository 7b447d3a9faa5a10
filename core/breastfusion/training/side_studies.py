"""Running a recipe's studies fold by fold, and storing a prediction of every variant."""

import json
from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np
from tqdm import tqdm

from breastfusion.datasets.folds import patient_of
from breastfusion.learning.studies import LearningCurve
from breastfusion.learning.training_set import TrainingSet, rows_of
from breastfusion.models.recipe import Recipe
from breastfusion.training.rows import identify
from breastfusion.training.scoring import write_rows
from breastfusion.training.training_sets import TrainingRow


def run_studies(
    recipe: Recipe,
    rows: Sequence[TrainingRow],
    training_set: TrainingSet,
    folds: Mapping[str, int],
    out: Path,
) -> None:
    """A case is represented by its first labelled finding."""
    studies = dict(recipe.studies)
    if not recipe.ensemble_spec.tuned:
        studies["learning-curve"] = LearningCurve(recipe.ensemble_spec.members)
    fold = np.array([folds[patient_of(row.case)] for row in rows])
    first = {row.case: index for index, row in reversed([*enumerate(rows)]) if row.example.label}
    shown = np.isin(np.arange(len(rows)), list(first.values()))
    for name, study in studies.items():
        predicted, notes = [], []
        for each in tqdm(np.unique(fold).tolist(), f"Study: {name}", unit="fold"):
            held_out = shown & (fold == each)
            trial = study.trial(
                training_set.part(fold != each), rows_of(training_set.table, held_out)
            )
            notes.append(trial.notes)
            predicted += [
                identify(rows[index].case, folds)
                | {"truth": rows[index].name}
                | {variant: float(own[place]) for variant, own in trial.probabilities.items()}
                for place, index in enumerate(np.flatnonzero(held_out).tolist())
            ]
        write_rows(predicted, out / f"study-{name}.csv")
        if summary := study.summary(notes):
            (out / f"{name}.json").write_text(json.dumps(summary))
