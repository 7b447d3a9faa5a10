"""How far proposed descriptors agree with radiologists, and which are good enough to propose.

There is a row for each image and descriptor, with the radiologist's terms as its `truth`.
"""

import numpy as np
import pandas as pd

from breastfusion.evaluation.intervals import Estimate, divided, patient_weights
from breastfusion.evaluation.metrics import weighted_auc

# A term is proposed only if it has all three in cross-validation.
LEAST_AUC, LEAST_AGREED, FEWEST_PROPOSALS = 0.75, 0.5, 10
LEAST_KAPPA = 0.5
# Between a radiologist's several terms, of which the last is the most worrying.
AND = " & "
# Before a term, the column with its probability.
PREFIX = "p:"


def has_term(rows: pd.DataFrame, term: str) -> pd.Series:
    return rows.truth.str.split(AND).map(lambda terms: term in terms).astype(bool)


def term_auc(rows: pd.DataFrame, term: str) -> Estimate:
    truth, scores = has_term(rows, term).to_numpy(), rows[PREFIX + term].to_numpy(float)
    return Estimate.of(weighted_auc(truth, scores, patient_weights(rows.patient)))


def agreed(rows: pd.DataFrame, term: str) -> tuple[int, int]:
    """Of the images where it was the likeliest term: how many have it, and how many there are."""
    proposed = rows[rows.answer == term]
    return int(has_term(proposed, term).sum()), len(proposed)


def good_terms(rows: pd.DataFrame, terms: tuple[str, ...], *, steps: bool) -> list[str]:
    """Terms that are `steps` on a scale are judged together: a middle one's AUC means little."""
    if rows.empty:
        return []
    counts = {term: agreed(rows, term) for term in terms}
    tried = [term for term in terms if counts[term][1] >= FEWEST_PROPOSALS]
    if steps:
        return tried if kappa(rows, terms, weighted=True).value >= LEAST_KAPPA else []
    right = (term for term in tried if counts[term][0] >= LEAST_AGREED * counts[term][1])
    return [term for term in right if term_auc(rows, term).value >= LEAST_AUC]


def kappa(rows: pd.DataFrame, terms: tuple[str, ...], *, weighted: bool) -> Estimate:
    """Cohen's, against the most worrying term. `weighted` is by the squared distance."""
    truth, answer = (
        np.eye(len(terms))[[terms.index(said.split(AND)[-1]) for said in column]]
        for column in (rows.truth, rows.answer)
    )
    steps = np.subtract.outer(*[np.arange(len(terms))] * 2)
    cost, weights = steps**2 if weighted else steps != 0, patient_weights(rows.patient)
    seen = weights @ (truth @ cost * answer).sum(axis=1)
    by_chance = ((weights @ truth) @ cost * (weights @ answer)).sum(axis=1) / weights.sum(axis=1)
    return Estimate.of(1 - divided(seen, by_chance))
