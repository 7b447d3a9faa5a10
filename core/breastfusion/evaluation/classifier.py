"""A classifier's stored scores, divided by test set and kind of outline, and its side studies."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from breastfusion.cards import HISTORY, PREDICTIONS, Card, damaged, read_card
from breastfusion.datasets.case import OUTSIDE
from breastfusion.evaluation.intervals import Estimate, Floats, mean_estimate, patient_weights
from breastfusion.evaluation.metrics import THRESHOLD, weighted_auc
from breastfusion.evaluation.paired_scores import Level, PairedScores
from breastfusion.evaluation.predictions import (
    BREAST,
    ENSEMBLE,
    POSITIVE,
    EvaluationSet,
    Task,
    class_columns,
    cohorts,
    is_tiled,
    model_task,
    read_json,
    read_predictions,
    read_rows,
    reading,
    score_columns,
)
from breastfusion.learning.roi_source import RoiSource

# The first that a test set has is its headline.
OUTLINES = (RoiSource.AUTOMATIC, RoiSource.WHOLE, RoiSource.SUPPLIED, RoiSource.CROP)
READERS = "radiologists"
# 0 asks for more imaging and 6 is a cancer already proven, so neither is a degree of suspicion.
# A plain 4 stands in the middle of its three parts.
BIRADS_RANKS = {"1": 1, "2": 2, "3": 3, "4a": 4, "4": 5, "4b": 5, "4c": 6, "5": 7}

LEARNING_CURVE = "learning-curve"
SELECTORS = "selectors"
# Only folders of the first release have this study.
OTHER_SOURCE = "other-source"
_HISTORY_COLUMNS = [
    *("protocol", "epoch", "learning_rate", "loss", "validation_loss", "validation_accuracy"),
    *("false_positives", "false_negatives"),
]


@dataclass(frozen=True, eq=False)
class Group:
    """The images of one test set that lie on either side of the task, with one kind of outline."""

    cohort: EvaluationSet
    outline: RoiSource
    members: PairedScores

    @property
    def cases(self) -> pd.DataFrame:
        return self.members.cases

    @property
    def rows(self) -> pd.DataFrame:
        """With the images that the task leaves out."""
        return self.cohort.rows[self.cohort.rows.outline == self.outline]

    @property
    def ensemble(self) -> PairedScores:
        return self.members.between([ENSEMBLE])

    @property
    def scores_breasts(self) -> bool:
        return BREAST in self.cases and bool(self.cases[BREAST].notna().any())

    def by(self, level: Level) -> PairedScores:
        """With the ensemble's own score of two views, where it gives one."""
        members = self.members
        if self.scores_breasts:
            joint = self.cases[BREAST].fillna(members.scores[ENSEMBLE])
            members = replace(members, scores=members.scores.assign(**{ENSEMBLE: joint}))
        return members.by(level)

    def against_readers(self) -> PairedScores | None:
        """The ensemble's probability and the BI-RADS category's rank, where there is one."""
        if "birads" not in self.cases or self.members.task.positive != "malignant":
            return None
        scores = self.members.scores.assign(**{READERS: self.cases.birads.map(BIRADS_RANKS)})
        both = replace(self.members, scores=scores).between([ENSEMBLE, READERS])
        return both if both.has_both_classes else None

    def worst_errors(self, *, positive: bool) -> pd.DataFrame:
        """Of those called wrongly, the ten positives that scored lowest, or negatives highest."""
        side = self.cases[self.cases[POSITIVE] == positive]
        wrong = side[(side[ENSEMBLE] >= THRESHOLD) != positive]
        return wrong.sort_values(ENSEMBLE, ascending=positive, kind="stable").head(10)


@dataclass(frozen=True, eq=False)
class Classifier:
    folder: Path
    card: Card
    rows: pd.DataFrame
    task: Task
    groups: list[Group]

    @property
    def leading(self) -> list[Group]:
        """The first of each test set, which is the product as it works unaided."""
        firsts: dict[str, Group] = {}
        for group in self.groups:
            firsts.setdefault(group.cohort.name, group)
        return list(firsts.values())


class Components(NamedTuple):
    """Correlations before and after PCA, and each component's p-value in a logistic regression."""

    feature_correlation: Floats
    correlation: Floats
    p_values: Floats


def read_classifier(folder: Path) -> Classifier:
    card, rows = read_card(folder), read_predictions(folder)
    members, task, groups = score_columns(rows), model_task(card, rows), []
    if not _are_probabilities(rows[members]):
        raise damaged(folder, PREDICTIONS)
    tiled = is_tiled(card)
    for cohort in cohorts(rows):
        cases = task.cases(cohort.rows)
        for outline in OUTLINES:
            if len(own := cases[cases.outline == outline]):
                paired = PairedScores(own, own[members], task.within(own), tiled)
                groups.append(Group(cohort, outline, paired))
    return Classifier(folder, card, rows, task, groups)


def class_rows(rows: pd.DataFrame, card: Card) -> pd.DataFrame:
    """Those of any of the model's classes, also of one that its task leaves out, such as normal."""
    rows = rows.assign(truth=rows.get("truth", rows.label))
    return rows[rows.truth.isin(card.classes)]


def class_calls(rows: pd.DataFrame, card: Card) -> tuple[pd.Series, dict[str, Floats]]:
    """Each row's most probable class, and each class's AUC against the rest in every resample."""
    chances = rows[class_columns(card)].set_axis(card.classes, axis=1)
    weights = patient_weights(rows.patient)
    return chances.idxmax(axis=1), {
        name: weighted_auc((rows.truth == name).to_numpy(), chances[name].to_numpy(), weights)
        for name in card.classes
    }


def called_right(rows: pd.DataFrame, card: Card) -> pd.Series:
    if len(card.classes) == 2:
        return (rows[ENSEMBLE] >= THRESHOLD) == rows.truth.isin(card.positive)
    return rows[class_columns(card)].set_axis(card.classes, axis=1).idxmax(axis=1) == rows.truth


def over_all_classes(rows: pd.DataFrame, card: Card) -> dict[str, Estimate]:
    """As papers report it. With over two, the AUC is the mean of each one's against the rest."""
    if len(card.classes) == 2:
        positive, weights = rows.truth.isin(card.positive), patient_weights(rows.patient)
        auc = weighted_auc(positive.to_numpy(), rows[ENSEMBLE].to_numpy(), weights)
    else:
        _, aucs = class_calls(rows, card)
        auc = np.mean([aucs[name] for name in aucs if name in set(rows.truth)], axis=0)
    accuracy = mean_estimate(called_right(rows, card), rows.patient, share=True)
    return {"accuracy": accuracy, "AUC": Estimate.of(auc)}


def call_rates(paired: PairedScores, called: ArrayLike) -> dict[str, Estimate]:
    """Of any reader's calls on these cases."""
    truth, patients = paired.truth, paired.cases.patient
    right = pd.Series(np.asarray(called) == truth)
    return {
        rate: mean_estimate(right[side], patients[side], share=True)
        for rate, side in {"Sensitivity": truth, "Specificity": ~truth}.items()
    }


def study_names(folder: Path) -> list[str]:
    return [path.stem.removeprefix("study-") for path in sorted(folder.glob("study-*.csv"))]


def read_study(model: Classifier, name: str) -> dict[str, PairedScores]:
    """For each test set, the scores of the model's variants. One may have left cases unscored."""
    file = f"study-{name}.csv"
    rows, test_sets = read_rows(model.folder, file, [model.task.column]), {}
    variants = score_columns(rows)
    if not _are_probabilities(rows[variants].fillna(0)):
        raise damaged(model.folder, file)
    rows = rows.assign(outline=rows.get("outline", ""))
    if name == OTHER_SOURCE:
        # Whatever a case was to the model itself, these variants never saw its source.
        rows = rows.assign(split=OUTSIDE)
    for cohort in cohorts(model.task.cases(rows)):
        for outline, cases in cohort.rows.groupby("outline", sort=False):
            scores = cases[variants].dropna(axis=1, how="all")
            if len(scores.columns):
                test_set = f"{cohort.name}, {outline}" if outline else cohort.name
                test_sets[test_set] = PairedScores(cases, scores, model.task)
    return test_sets


def read_components(folder: Path) -> Components | None:
    with reading(folder, "components.json") as path:
        if not (stored := read_json(folder, path.name)):
            return None
        return Components(*(np.array(stored[name], float) for name in Components._fields))


def read_history(folder: Path) -> pd.DataFrame | None:
    """A fine-tuned network's figures for each epoch, under each protocol."""
    with reading(folder, HISTORY) as path:
        if not path.exists():
            return None
        history = pd.read_csv(path)
        # Folders of the first release lack the AUC.
        return history[[*_HISTORY_COLUMNS, *history.columns.intersection(["validation_auc"])]]


def _are_probabilities(scores: pd.DataFrame) -> bool:
    numbers = scores.select_dtypes("number")
    return numbers.shape == scores.shape and bool(((numbers >= 0) & (numbers <= 1)).all(axis=None))
