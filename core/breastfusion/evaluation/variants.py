"""The stored predictions of the other forms of a method that its paper tried."""

from pathlib import Path

import pandas as pd

from breastfusion.cards import VARIANTS, Card
from breastfusion.datasets.case import LEFT_OUT, OUTSIDE
from breastfusion.evaluation.classifier import OUTLINES, called_right, class_rows
from breastfusion.evaluation.intervals import Estimate, mean_estimate, patient_weights
from breastfusion.evaluation.metrics import weighted_auc
from breastfusion.evaluation.predictions import ENSEMBLE, POSITIVE, cohorts, model_task, read_rows

# The split of predictions that were made as the paper made its own.
BY_PAPER = "paper protocol"
_COLUMNS = ["source", "case", "patient", "split", "label", "outline", ENSEMBLE]


def scored(rows: pd.DataFrame, card: Card) -> pd.DataFrame:
    """In a form that needs no card, since a variant may have other classes than its model. A case
    that is on neither side of the task, such as a normal image, has no POSITIVE."""
    rows = class_rows(rows, card).reset_index(drop=True)
    task = model_task(card, rows)
    return rows[_COLUMNS].assign(
        task=task.name,
        right=called_right(rows, card),
        **{POSITIVE: task.cases(rows)[POSITIVE].astype("Int64")},
    )


def read_variants(folder: Path) -> dict[str, pd.DataFrame]:
    if not (folder / VARIANTS).exists():
        return {}
    rows = read_rows(folder, VARIANTS, ["variant", *_COLUMNS, "task", "right", POSITIVE])
    return {str(name): own for name, own in rows.groupby("variant", sort=False)}


def by_patient(rows: pd.DataFrame, by_paper: pd.DataFrame) -> pd.DataFrame:
    """The largest test set of patients, of those most like the paper's in source and outline."""
    sources, outlines = (set(by_paper.get(column, ())) for column in ("source", "outline"))
    sets = [
        (cohort.source not in sources, outline not in outlines, -len(own), own)
        for cohort in cohorts(rows[~rows.split.isin([LEFT_OUT, OUTSIDE, BY_PAPER])])
        for outline in OUTLINES
        if len(own := cohort.rows[cohort.rows.outline == outline])
    ]
    return min(sets, key=lambda each: each[:3])[3] if sets else rows[:0]


def figures(rows: pd.DataFrame) -> dict[str, Estimate]:
    """Of rows that are `scored`: the accuracy over all classes, and the task's AUC."""
    sides = rows.dropna(subset=POSITIVE)
    auc = weighted_auc(
        sides[POSITIVE].to_numpy(bool), sides[ENSEMBLE].to_numpy(), patient_weights(sides.patient)
    )
    return {
        "Accuracy": mean_estimate(rows.right, rows.patient, share=True),
        "AUC": Estimate.of(auc),
    }
