"""A model beside the radiologists' BI-RADS assessments of the same cases."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from breastfusion.evaluation.classification import weighted_auc
from breastfusion.evaluation.groups import Group
from breastfusion.evaluation.intervals import Difference, Estimate, PValue, mean_of, patient_weights
from breastfusion.evaluation.paired import auc_gap
from breastfusion.evaluation.paired_scores import PairedScores
from breastfusion.evaluation.predictions import ENSEMBLE
from breastfusion.evaluation.tables import Row, Table
from breastfusion.learning.thresholds import Suspicion

READERS = "radiologists"
# 0 asks for more imaging and 6 is a cancer already proven, so neither is a degree of suspicion.
# A plain 4 stands in the middle of its three parts.
_RANKS = {"1": 1, "2": 2, "3": 3, "4a": 4, "4": 5, "4b": 5, "4c": 6, "5": 7}
_BIOPSY = _RANKS["4a"]
_NOTE = (
    "On the images with BI-RADS 1 to 5. The radiologists' call is BI-RADS 4 or 5, and the model's "
    "is an answer of uncertain or higher. The difference is the model's AUC less theirs, and p is "
    "DeLong's, clustered by patient. They could see the whole examination and the model saw one "
    "image, and their assessments helped decide who had a biopsy."
)


def against_readers(group: Group) -> PairedScores | None:
    """The ensemble's probability and the category's rank, where there is one."""
    if "birads" not in group.cases or group.members.task.positive != "malignant":
        return None
    scores = group.ensemble.scores.assign(**{READERS: group.cases.birads.map(_RANKS)})
    paired_scores = replace(group.members, scores=scores).between([ENSEMBLE, READERS])
    return paired_scores if paired_scores.has_both_classes else None


def radiologist_table(groups: Sequence[Group]) -> Table:
    rows = [group.names | _row(both) for group in groups if (both := against_readers(group))]
    return Table("Beside the radiologists", rows, _NOTE)


def _row(both: PairedScores) -> Row:
    truth, patients = both.truth, both.cases.patient
    model, readers = both.of(ENSEMBLE), both.of(READERS)
    weights = patient_weights(patients)
    ours, theirs = (weighted_auc(truth, scores, weights) for scores in (model, readers))
    calls = {
        "model": both.cases.answer.isin([Suspicion.UNCERTAIN, Suspicion.HIGHER]),
        READERS: both.scores[READERS] >= _BIOPSY,
    }
    row: Row = {
        "Images": len(truth),
        "AUC, model": Estimate.of(ours),
        f"AUC, {READERS}": Estimate.of(theirs),
        "Difference": Difference.of(ours - theirs),
        "p": PValue(auc_gap(truth, model, readers, patients).p_value),
    }
    for rate, side in {"Sensitivity": truth, "Specificity": np.invert(truth)}.items():
        for who, called in calls.items():
            right = (called == truth)[side]
            row[f"{rate}, {who}"] = mean_of(right, patients[side], share=True)
    return row
