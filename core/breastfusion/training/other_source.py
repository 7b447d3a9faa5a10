"""Leaving out one source at a time: how a method does on images from somewhere new."""

from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np
from tqdm import tqdm

from breastfusion.datasets.case import Case
from breastfusion.datasets.folds import patient_of
from breastfusion.datasets.pseudonyms import coded_source
from breastfusion.evaluation.classifier import OTHER_SOURCE
from breastfusion.learning.ensemble import ENSEMBLE
from breastfusion.learning.roi_source import RoiSource
from breastfusion.learning.trainer import Trainer
from breastfusion.learning.training_set import Codes, Flags, TrainingSet
from breastfusion.models.recipe import Recipe
from breastfusion.training.examples import Measured
from breastfusion.training.rows import Row
from breastfusion.training.scoring import described, predictions, scored_examples, write_rows
from breastfusion.training.training_sets import TrainingRow


def leave_sources_out(
    recipe: Recipe,
    learned: Sequence[TrainingRow],
    training_set: TrainingSet,
    *,
    measured: Mapping[Case, Measured],
    folds: Mapping[str, int],
    out: Path,
) -> None:
    """Members and calibration are fitted again without the source. Nothing is written for data of
    one source, nor for a source without which too few patients remain."""
    source = np.array([row.case.source for row in learned])
    fold = np.array([folds[patient_of(row.case)] for row in learned])
    sources, rows = np.unique(source).tolist(), list[Row]()
    for left_out in tqdm(sources, "Leaving sources out", unit="source", disable=len(sources) < 2):
        kept = source != left_out
        if not _can_calibrate(training_set.positive[kept], fold[kept]):
            continue
        ensemble = Trainer(recipe.ensemble_spec, training_set.part(kept), fold[kept]).fit()
        variant = f"trained on {' and '.join(coded_source(s) for s in sources if s != left_out)}"
        tested = {case: each for case, each in measured.items() if case.source == left_out}
        examples = [example for each in tested.values() for example in each.examples]
        scores = scored_examples(examples, ensemble, training_set.radiomics_names)
        rows += [
            described(recipe, case, folds)
            | {name: row[name] for name in ("case", "outline") if name in row}
            | {variant: row[ENSEMBLE]}
            for case, each in tested.items()
            for row in predictions(recipe, case, each, ensemble, scores)
            if row["outline"] is not RoiSource.FALSE_MARK
        ]
    if rows:
        write_rows(rows, out / f"study-{OTHER_SOURCE}.csv")


def _can_calibrate(positive: Flags, fold: Codes) -> bool:
    """Both classes have to remain whichever fold is left out."""
    return all(len(set(fold[positive == side])) > 2 for side in (False, True))
