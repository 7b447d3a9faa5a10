"""What is reported of several scores on the same cases."""

from collections.abc import Sequence

import numpy as np

from breastfusion.evaluation import paired
from breastfusion.evaluation.classification import THRESHOLD, weighted_auc
from breastfusion.evaluation.intervals import Amount, Difference, Estimate, PValue, patient_weights
from breastfusion.evaluation.paired_scores import PairedScores
from breastfusion.evaluation.ranking import rank
from breastfusion.evaluation.tables import Row, Table

SIGNIFICANT = 0.05
PAIRED = (
    "Each pair is tested on all the cases that both scored. A difference is the first model's "
    "figure less the other's. The tests cluster images by patient, and DeLong's and McNemar's p "
    "are adjusted by Holm's method for the pairs on one set of cases; the intervals are not. "
    f"TOST asks whether the difference lies within ±{paired.MARGIN}. The reading is of the first "
    f"model's AUC, at p < {SIGNIFICANT}; undecided does not mean equal."
)
# Of a long list, Nemenyi's test is shown against this many of the best.
_RIVALS = 6


def metric_table(
    paired_scores: PairedScores, title: str, kind: str, threshold: float = THRESHOLD
) -> Table:
    """The highest AUC first. `kind` is what the contestants are."""
    metrics = paired_scores.metrics(threshold)
    names = sorted(metrics, key=lambda name: -np.nan_to_num(metrics[name]["AUC"].value))
    note = (
        f"All on the same {paired_scores.size}. Calls are made at a probability of {threshold:g}."
    )
    return Table(title, [{kind: name, **metrics[name]} for name in names], note)


def pairs_of(paired_scores: PairedScores) -> list[PairedScores]:
    first, *others = paired_scores.names
    return [paired_scores.between([first, other]) for other in others]


def paired_table(pairs: Sequence[PairedScores], kind: str) -> Table:
    rows = [_pair_row(pair, kind) for pair in pairs if pair.has_both_classes]
    for column in ("DeLong p", "McNemar p"):
        adjusted = paired.holm([_value(row, column) for row in rows])
        for row, p_value in zip(rows, adjusted, strict=True):
            row[column] = PValue(float(p_value))
    return Table("Paired tests", [row | {"Reading": _reading(row)} for row in rows], PAIRED)


def ranking_table(paired_scores: PairedScores, kind: str) -> Table:
    title, ranking = "Friedman and Nemenyi", rank(paired_scores)
    if ranking is None:
        return Table(title, [])
    rivals = ranking.mean_ranks.index[:_RIVALS]
    rows = []
    for name, mean_rank in ranking.mean_ranks.items():
        row: Row = {kind: str(name), "Mean rank": Amount(float(mean_rank))}
        for rival, p_value in ranking.pair_p_values[name][rivals].items():
            row[f"p against {rival}"] = "" if rival == name else PValue(float(p_value))
        rows.append(row)
    blocks = "folds" if ranking.folds else "separate groups of patients, drawn at random"
    note = (
        f"Ranked by AUC in each of {ranking.blocks} {blocks}; 1 is the best. Friedman's χ² is "
        f"{ranking.statistic:.2f}, p {PValue(ranking.p_value)}. The other p-values are Nemenyi's. "
        "So few groups show large differences only."
    )
    return Table(title, rows, note)


def _pair_row(pair: PairedScores, kind: str) -> Row:
    truth, patients = pair.truth, pair.cases.patient
    first, second = map(pair.of, pair.names)
    weights = patient_weights(patients)
    aucs = [weighted_auc(truth, scores, weights) for scores in (first, second)]
    first_right, second_right = ((scores >= THRESHOLD) == truth for scores in (first, second))
    gains = weights @ (first_right.astype(float) - second_right) / weights.sum(axis=1)
    auc = paired.auc_gap(truth, first, second, patients)
    accuracy = paired.accuracy_gap(first_right, second_right, patients)
    return {
        kind: pair.names[0],
        "Against": pair.names[1],
        **pair.sizes,
        "AUC difference": Difference.of(aucs[0] - aucs[1]),
        "DeLong p": PValue(auc.p_value),
        "TOST p, AUC": PValue(auc.equivalence_p_value),
        "Accuracy difference": Difference.of(gains),
        "McNemar p": PValue(paired.mcnemar_p_value(first_right, second_right, patients)),
        "TOST p, accuracy": PValue(accuracy.equivalence_p_value),
    }


def _reading(row: Row) -> str:
    if _value(row, "TOST p, AUC") < SIGNIFICANT:
        return "equivalent"
    if _value(row, "DeLong p") < SIGNIFICANT:
        return "higher" if _value(row, "AUC difference") > 0 else "lower"
    return "undecided"


def _value(row: Row, column: str) -> float:
    cell = row[column]
    assert isinstance(cell, Estimate)
    return cell.value
