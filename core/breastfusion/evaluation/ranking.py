"""Friedman's test of three or more scores on the same cases, and Nemenyi's for each pair."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy.stats import friedmanchisquare

from breastfusion.evaluation.classification import weighted_auc
from breastfusion.evaluation.intervals import SEED
from breastfusion.evaluation.paired_scores import PairedScores

MIN_CONTESTANTS = 3
MIN_BLOCKS = 3
_DRAWN_BLOCKS = 5


@dataclass(frozen=True, eq=False)
class Ranking:
    blocks: int
    # Whether the blocks are the cross-validation's folds.
    folds: bool
    statistic: float
    p_value: float
    # 1 is the highest AUC. The best comes first.
    mean_ranks: pd.Series
    pair_p_values: pd.DataFrame


def rank(paired_scores: PairedScores) -> Ranking | None:
    """By AUC in separate groups of patients. None if there is too little to rank."""
    if len(paired_scores.names) < MIN_CONTESTANTS or not paired_scores.has_both_classes:
        return None
    folds = paired_scores.cases.get("fold")
    by_fold = folds is not None and folds.notna().all() and folds.nunique() >= MIN_BLOCKS
    block = np.asarray(folds) if by_fold else drawn_blocks(paired_scores)
    members = (block == np.unique(block)[:, None]).astype(float)
    aucs = pd.DataFrame(
        {
            name: weighted_auc(paired_scores.truth, paired_scores.of(name), members)
            for name in paired_scores.names
        }
    )
    # Rounded, so that equal areas tie.
    aucs = aucs.dropna().round(12)
    if len(aucs) < MIN_BLOCKS or (aucs.nunique(axis=1) == 1).all():
        return None
    # Imported here because it loads Matplotlib and seaborn.
    from scikit_posthocs import posthoc_nemenyi_friedman

    friedman = friedmanchisquare(*aucs.to_numpy().T)
    return Ranking(
        blocks=len(aucs),
        folds=bool(by_fold),
        statistic=float(friedman.statistic),
        p_value=float(friedman.pvalue),
        mean_ranks=aucs.rank(axis=1, ascending=False).mean().sort_values(kind="stable"),
        pair_p_values=posthoc_nemenyi_friedman(aucs),
    )


def drawn_blocks(paired_scores: PairedScores) -> np.ndarray:
    """Patients are shuffled and dealt out, one class after the other."""
    patients = paired_scores.cases.patient.to_numpy()
    positive = pd.Series(paired_scores.truth).groupby(patients).max()
    order = positive.sample(frac=1, random_state=SEED).sort_values(kind="stable").index
    return order.get_indexer(patients) % _DRAWN_BLOCKS
