"""Side studies in a model's folder: variants of it, each with held-out scores of the same cases."""

from dataclasses import dataclass
from itertools import combinations
from pathlib import Path

import numpy as np
import pandas as pd

from breastfusion.cards import HISTORY, damaged
from breastfusion.datasets.case import OUTSIDE
from breastfusion.evaluation.groups import Classifier
from breastfusion.evaluation.intervals import Amount, Estimate, Floats
from breastfusion.evaluation.paired_scores import PairedScores
from breastfusion.evaluation.predictions import (
    are_probabilities,
    cohorts_of,
    members_of,
    read_json,
    read_rows,
)
from breastfusion.evaluation.tables import Row, Table

LEARNING_CURVE = "learning-curve"
SELECTORS = "selectors"
COMPONENTS = "components"
OTHER_SOURCE = "other-source"

_PREFIX = "study-"
# The title of each, what its variants are, and what to know of it.
_WORDS = {
    LEARNING_CURVE: (
        "Learning curve",
        "Training patients",
        "Each image is scored on its first labelled finding, by the members' uncalibrated mean, so "
        "the last point is not the model's headline figure.",
    ),
    SELECTORS: (
        "Feature selectors",
        "Selector",
        "Stability is the mean overlap (Jaccard) of the features that two folds chose. The best of "
        "many rows owes some of its lead to chance.",
    ),
    COMPONENTS: ("Principal components and classifiers", "Variant", ""),
    OTHER_SOURCE: (
        "Trained on one source, tested on another",
        "Variant",
        "Only the classifier is trained again. The segmenter behind automatic outlines may have "
        "learned from other patients of the tested source.",
    ),
}
_METRICS = ("AUC", "Accuracy", "Sensitivity", "Specificity", "Precision", "F1")
_HISTORY_COLUMNS = [
    *("protocol", "epoch", "learning_rate", "loss", "validation_loss", "validation_accuracy"),
    *("false_positives", "false_negatives"),
]


@dataclass(frozen=True, eq=False)
class Components:
    """Correlations before and after PCA, and each component's p-value in a logistic regression."""

    feature_correlation: Floats
    correlation: Floats
    p_values: Floats


def study_names(folder: Path) -> list[str]:
    return [path.stem.removeprefix(_PREFIX) for path in sorted(folder.glob(f"{_PREFIX}*.csv"))]


def title_of(name: str) -> str:
    return _words(name)[0]


def read_study(model: Classifier, name: str) -> dict[str, PairedScores]:
    """For each test set. A variant may have left some cases unscored."""
    file = f"{_PREFIX}{name}.csv"
    rows, shared_tables = read_rows(model.folder, file, [model.task.column]), {}
    variants = members_of(rows)
    if not are_probabilities(rows[variants].fillna(0)):
        raise damaged(model.folder, file)
    rows = rows.assign(outline=rows.get("outline", ""))
    if name == OTHER_SOURCE:
        # Whatever a case was to the model itself, these variants never saw its source.
        rows = rows.assign(split=OUTSIDE)
    for cohort in cohorts_of(model.task.cases(rows)):
        for outline, cases in cohort.rows.groupby("outline", sort=False):
            scores = cases[variants].dropna(axis=1, how="all")
            if len(scores.columns):
                test_set = f"{cohort.name}, {outline}" if outline else cohort.name
                shared_tables[test_set] = PairedScores(cases, scores, model.task)
    return shared_tables


def study_table(model: Classifier, name: str) -> Table:
    title, kind, note = _words(name)
    chosen = read_json(model.folder, "selectors.json") if name == SELECTORS else {}
    rows = []
    for test_set, paired_scores in read_study(model, name).items():
        for variant in paired_scores.names:
            own = paired_scores.between([variant])
            metrics = own.metrics()[variant]
            row: Row = {"Test set": test_set, kind: variant, **own.sizes}
            row |= _subsets(chosen.get(variant, [])) if chosen else {}
            rows.append(row | {each: metrics[each] for each in _METRICS})
    return Table(title, rows, note)


def read_components(folder: Path) -> Components | None:
    file = "components.json"
    if not (stored := read_json(folder, file)):
        return None
    try:
        return Components(**{n: np.array(stored[n], float) for n in Components.__annotations__})
    except (KeyError, TypeError, ValueError) as error:
        raise damaged(folder, file) from error


def read_history(folder: Path) -> pd.DataFrame | None:
    """A fine-tuned network's figures for each epoch, under each protocol."""
    if not (folder / HISTORY).exists():
        return None
    try:
        return pd.read_csv(folder / HISTORY, usecols=_HISTORY_COLUMNS)
    except (OSError, ValueError) as error:
        raise damaged(folder, HISTORY) from error


def _words(name: str) -> tuple[str, str, str]:
    return _WORDS.get(name, (name.replace("-", " ").capitalize(), "Variant", ""))


def _subsets(folds: list[list[str]]) -> Row:
    subsets = [set(names) for names in folds]
    overlaps = [len(a & b) / len(a | b) for a, b in combinations(subsets, 2) if a | b]
    sizes = [len(subset) for subset in subsets]
    return {
        "Features": Amount(float(np.mean(sizes or np.nan))),
        "Stability": Estimate(float(np.mean(overlaps or np.nan))),
    }
