"""A classifier's stored predictions, divided by test set and by kind of outline."""

from dataclasses import dataclass
from pathlib import Path

import pandas as pd

from breastfusion.cards import PREDICTIONS, Card, damaged, read_card
from breastfusion.evaluation.paired_scores import PairedScores
from breastfusion.evaluation.predictions import (
    ENSEMBLE,
    Cohort,
    are_probabilities,
    cohorts_of,
    members_of,
    read_predictions,
)
from breastfusion.evaluation.tables import Row
from breastfusion.evaluation.task import Task, task_of
from breastfusion.learning.roi_source import RoiSource

# The first that a test set has is its headline.
OUTLINES = {
    RoiSource.AUTOMATIC: "automatic outline",
    RoiSource.WHOLE: "whole image",
    RoiSource.SUPPLIED: "supplied outline",
    RoiSource.CROP: "lesion crop",
}


@dataclass(frozen=True, eq=False)
class Group:
    """The images of one test set that lie on either side of the task, with one kind of outline."""

    cohort: Cohort
    outline: RoiSource
    members: PairedScores

    @property
    def names(self) -> Row:
        return {"Test set": self.cohort.name, "Outline": self.outline.value}

    @property
    def cases(self) -> pd.DataFrame:
        return self.members.cases

    @property
    def ensemble(self) -> PairedScores:
        return self.members.between([ENSEMBLE])


@dataclass(frozen=True, eq=False)
class Classifier:
    folder: Path
    card: Card
    rows: pd.DataFrame
    task: Task
    groups: list[Group]


def read_classifier(folder: Path) -> Classifier:
    card, rows = read_card(folder), read_predictions(folder)
    members, task, groups = members_of(rows), task_of(card, rows), []
    if not are_probabilities(rows[members]):
        raise damaged(folder, PREDICTIONS)
    for cohort in cohorts_of(rows):
        cases = task.cases(cohort.rows)
        for outline in OUTLINES:
            if len(own := cases[cases.outline == outline]):
                groups.append(Group(cohort, outline, PairedScores(own, own[members], task)))
    return Classifier(folder, card, rows, task, groups)
