"""Figures over all of a model's own classes, which is how papers report them."""

import numpy as np
import pandas as pd

from breastfusion.cards import Card
from breastfusion.evaluation.classification import THRESHOLD, weighted_auc
from breastfusion.evaluation.groups import Classifier, Group
from breastfusion.evaluation.intervals import Estimate, Floats, mean_of, patient_weights
from breastfusion.evaluation.predictions import ENSEMBLE, class_columns
from breastfusion.evaluation.tables import Row, Table


def classed(rows: pd.DataFrame, card: Card) -> pd.DataFrame:
    """The rows that belong to one of the model's classes."""
    rows = rows.assign(truth=rows.get("truth", rows.label))
    return rows[rows.truth.isin(card.classes)]


def rows_of(group: Group, card: Card) -> pd.DataFrame:
    """With the classes that the task leaves out, such as normal."""
    return classed(group.cohort.rows[group.cohort.rows.outline == group.outline], card)


def overall(rows: pd.DataFrame, card: Card) -> dict[str, Estimate]:
    """With more than two classes, the AUC is the mean of each class's against the rest."""
    if len(card.classes) == 2:
        positive = rows.truth.isin(card.positive)
        right = (rows[ENSEMBLE] >= THRESHOLD) == positive
        weights = patient_weights(rows.patient)
        auc = weighted_auc(positive.to_numpy(), rows[ENSEMBLE].to_numpy(), weights)
    else:
        right = _calls(rows, card) == rows.truth
        present = [aucs for name, aucs in _aucs(rows, card).items() if name in set(rows.truth)]
        auc = np.mean(present, axis=0)
    return {"accuracy": mean_of(right, rows.patient, share=True), "AUC": Estimate.of(auc)}


def class_table(model: Classifier) -> Table:
    table: list[Row] = []
    for group in model.groups if len(model.card.classes) > 2 else ():
        rows = rows_of(group, model.card)
        calls, aucs = _calls(rows, model.card), _aucs(rows, model.card)
        for name in model.card.classes:
            own, called = rows.truth == name, calls == name
            row: Row = {
                "Class": name,
                "Images": int(own.sum()),
                "AUC": Estimate.of(aucs[name]),
                "Sensitivity": mean_of(called[own], rows.patient[own], share=True),
                "Precision": mean_of(own[called], rows.patient[called], share=True),
            }
            row |= {f"Called {each}": int((calls[own] == each).sum()) for each in aucs}
            table.append(group.names | row)
    note = "Each class against all the others. An image is called as its most probable class."
    return Table("Each class", table, note)


def _probabilities(rows: pd.DataFrame, card: Card) -> pd.DataFrame:
    return rows[class_columns(card)].set_axis(card.classes, axis=1)


def _calls(rows: pd.DataFrame, card: Card) -> pd.Series:
    return _probabilities(rows, card).idxmax(axis=1)


def _aucs(rows: pd.DataFrame, card: Card) -> dict[str, Floats]:
    weights = patient_weights(rows.patient)
    return {
        str(name): weighted_auc((rows.truth == name).to_numpy(), scores.to_numpy(), weights)
        for name, scores in _probabilities(rows, card).items()
    }
