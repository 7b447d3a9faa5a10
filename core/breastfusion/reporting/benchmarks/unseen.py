"""What a classifier did at hospitals and laboratories that it had not seen."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd

from breastfusion.datasets.case import LEFT_OUT, OUTSIDE
from breastfusion.datasets.public.catalogue import about
from breastfusion.evaluation.classifier import Classifier, Group
from breastfusion.evaluation.intervals import Estimate, patient_weights
from breastfusion.evaluation.metrics import weighted_auc
from breastfusion.evaluation.predictions import ENSEMBLE, NO_FINDING, judges_malignancy
from breastfusion.learning.roi_source import RoiSource
from breastfusion.learning.thresholds import Suspicion
from breastfusion.reporting.benchmarks.tables import (
    OUTLINE_NAMES,
    Headline,
    OfHundred,
    Row,
    Table,
)
from breastfusion.words import listed

REASSURING = [Suspicion.LOWER, NO_FINDING]
_AIDED = (RoiSource.SUPPLIED, RoiSource.CROP)
_UNSEEN = (
    "Nothing that scored a source had learned from it: not the search, the members, their votes, "
    "the calibration or the thresholds. Missed and cleared both mean an answer of lower suspicion, "
    "or no finding. Counts are of images."
)
_POOLED = "The last row counts its sources' images together, and has the mean of their AUCs."


class Answers(NamedTuple):
    """How the images with one label were answered. The rest were of intermediate suspicion."""

    # Cancers missed, or other images cleared.
    reassured: OfHundred
    higher: OfHundred


def headlines(model: Classifier) -> list[Headline]:
    groups = unseen_groups(model)
    tested = [group for group in groups if group.members.has_both_classes]
    if not tested or tested[0].cohort.split != LEFT_OUT:
        return []
    return [
        Headline("Mean AUC at a source not seen", ", ".join(sources(tested)), _mean_auc(tested))
    ]


def unseen_table(model: Classifier) -> Table:
    groups = unseen_groups(model)
    rows, notes = [_row(group.cohort.source, [group]) for group in groups], [_UNSEEN]
    if not any(group.outline in _AIDED for group in groups):
        notes.insert(0, "With no outline given.")
    if len(together := pooled(groups)) > 1:
        rows.append(_row("All" if together == groups else listed(sources(together)), together))
        notes.append(_POOLED)
    if any("normal" in group.members.task.negatives for group in groups):
        notes.append("The AUC counts normal images with the benign ones.")
    return Table("At sources that it had not seen", rows, " ".join(notes + cautions(groups)))


def unseen_groups(model: Classifier) -> list[Group]:
    """Unaided where it was tested so, and only of a model that judges malignancy."""
    return [
        group
        for group in model.leading
        if group.cohort.split in (LEFT_OUT, OUTSIDE) and judges_malignancy(group.cases)
    ]


def pooled(groups: Sequence[Group]) -> list[Group]:
    """Those that are counted together. Missing few cancers is easy if few lesions are cleared, so
    both figures have to come from the same sources; and none may have tuned the search."""
    untouched = [group for group in groups if not about(group.cohort.source).teaches_search]
    whole = [group for group in untouched if {"malignant", "benign"} <= set(group.rows.label)]
    return whole or untouched or list(groups)


def answers(groups: Sequence[Group], label: str) -> Answers:
    rows = pd.concat([group.rows for group in groups])
    rows = rows[rows.label == label]
    kinds = (REASSURING, [Suspicion.HIGHER])
    return Answers(*(OfHundred.among(rows, rows.answer.isin(kind)) for kind in kinds))


def cautions(groups: Sequence[Group]) -> list[str]:
    aided = [
        f"At {group.cohort.source} it did not search, and had a {OUTLINE_NAMES[group.outline]}."
        for group in groups
        if group.outline in _AIDED
    ]
    own = (about(group.cohort.source).caveats.get(group.outline) for group in groups)
    apart = [group for group in groups if group not in pooled(groups)]
    alone = sources([group for group in apart if "benign" not in set(group.rows.label)])
    verb = "is" if len(alone) == 1 else "are"
    counted = f"With no benign lesions, {listed(alone)} {verb} counted apart."
    return [*aided, *filter(None, [counted * bool(alone), *own])]


def sources(groups: Sequence[Group]) -> list[str]:
    return [group.cohort.source for group in groups]


def _mean_auc(groups: Sequence[Group]) -> Estimate:
    aucs = [
        weighted_auc(g.members.truth, g.members.of(ENSEMBLE), patient_weights(g.cases.patient))
        for g in groups
        if g.members.has_both_classes
    ]
    return Estimate.of(np.mean(aucs, axis=0)) if aucs else Estimate(np.nan)


def _row(name: str, groups: Sequence[Group]) -> Row:
    cancers, benign, normal = (answers(groups, each) for each in ("malignant", "benign", "normal"))
    return {
        "Source": name,
        "Cancers missed": cancers.reassured.counts,
        "Missed, of 100": cancers.reassured,
        "Benign cleared": benign.reassured.counts,
        "Cleared, of 100": benign.reassured,
        "Normal cleared": normal.reassured.counts,
        "Higher suspicion, of 100 cancers": cancers.higher,
        "Higher suspicion, of 100 benign": benign.higher,
        "AUC": _mean_auc(groups),
    }
