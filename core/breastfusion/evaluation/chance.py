"""Whether a classifier's held-out scores show that it does better than chance."""

import math
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from breastfusion.datasets.case import LEFT_OUT
from breastfusion.evaluation.classifier import OUTLINES, Group, read_classifier
from breastfusion.evaluation.intervals import Estimate, patient_weights
from breastfusion.evaluation.metrics import weighted_auc
from breastfusion.evaluation.predictions import ENSEMBLE, PATIENT_AWARE

# With fewer ways to order the patients, luck gives a perfect one more often than 2.5% of the time.
_FEWEST_ORDERS = 40


def beats_chance(folder: Path) -> bool:
    """With some kind of outline, the 95% interval of its AUC lies above a half."""
    # The other two splits hold the same images again.
    groups = [
        group
        for group in read_classifier(folder).groups
        if group.cohort.split not in (LEFT_OUT, PATIENT_AWARE) and group.members.has_both_classes
    ]
    return any(_beats_chance([g for g in groups if g.outline is each]) for each in OUTLINES)


def _beats_chance(groups: Sequence[Group]) -> bool:
    """The AUC is taken within each test set, or a source's look could pass for skill."""
    sides = [
        [g.cases.patient[g.members.truth == side].nunique() for side in (0, 1)] for g in groups
    ]
    if math.prod(math.comb(sum(each), each[0]) for each in sides) < _FEWEST_ORDERS:
        return False
    aucs = np.array(
        [
            weighted_auc(g.members.truth, g.members.of(ENSEMBLE), patient_weights(g.cases.patient))
            for g in groups
        ]
    )
    # A small set may lack a class in some resamples.
    mean = np.ma.average(np.ma.masked_invalid(aucs), 0, [min(each) for each in sides])
    auc = Estimate.of(np.ma.filled(mean, np.nan))
    return (auc.value if math.isnan(auc.low) else auc.low) > 0.5
