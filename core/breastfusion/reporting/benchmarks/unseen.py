"""What a classifier did at hospitals and laboratories that it had not seen."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from breastfusion.datasets.case import LEFT_OUT, OUTSIDE
from breastfusion.datasets.public.catalogue import about
from breastfusion.evaluation.classifier import Classifier, Group, call_rates
from breastfusion.evaluation.intervals import Estimate, mean_estimate, patient_weights
from breastfusion.evaluation.metrics import weighted_auc
from breastfusion.evaluation.predictions import ENSEMBLE, NO_FINDING, POSITIVE, judges_malignancy
from breastfusion.learning.thresholds import Suspicion
from breastfusion.reporting.benchmarks.tables import Headline, Row, Table

_REASSURING = [Suspicion.LOWER, NO_FINDING]
UNSEEN_NOTE = (
    "With no outline given. Nothing that scored a source had learned from it: not the search, the "
    "members, their votes, the calibration or the thresholds. Reassured and cleared both mean an "
    "answer of lower suspicion, or no finding. The row for all has the mean of the sources' AUCs, "
    "and counts all their images together."
)


def headlines(model: Classifier) -> list[Headline]:
    groups = unseen_groups(model)
    tested = [group for group in groups if group.members.has_both_classes]
    if not tested or tested[0].cohort.split != LEFT_OUT:
        return []
    names = ", ".join(group.cohort.source for group in tested)
    return [Headline("Mean AUC at a source not seen", names, _mean_auc(tested))]


def unseen_table(model: Classifier) -> Table:
    groups = unseen_groups(model)
    rows = [_row(group.cohort.source, [group]) for group in groups]
    rows += [_row("All", groups)] if len(groups) > 1 else []
    caveats = (about(group.cohort.source).caveats.get(group.outline) for group in groups)
    note = " ".join([UNSEEN_NOTE, *filter(None, caveats)])
    return Table("At sources that it had not seen", rows, note)


def physicians_table(model: Classifier) -> Table:
    note = (
        "Each physician called each image benign or malignant, and their vote is the number who "
        "called it malignant."
    )
    rows = [row for group in unseen_groups(model) for row in _beside_physicians(group)]
    return Table("Beside the physicians", rows, note)


def unseen_groups(model: Classifier) -> list[Group]:
    """Unaided, and only of a model that judges malignancy."""
    return [
        group
        for group in model.leading
        if group.cohort.split in (LEFT_OUT, OUTSIDE) and judges_malignancy(group.cases)
    ]


def _row(name: str, groups: list[Group]) -> Row:
    cases = pd.concat([group.cases for group in groups])
    cancers, others = cases[cases[POSITIVE]], cases[~cases[POSITIVE]]
    return {
        "Source": name,
        "Images": len(cases),
        "Cancers": len(cancers),
        "AUC": _mean_auc([group for group in groups if group.members.has_both_classes]),
        "Cancers reassured": _share(cancers, _REASSURING),
        "Cancers of higher suspicion": _share(cancers, [Suspicion.HIGHER]),
        "Benign cleared": _share(others, _REASSURING),
        "Benign of higher suspicion": _share(others, [Suspicion.HIGHER]),
    }


def _mean_auc(groups: list[Group]) -> Estimate:
    aucs = [
        weighted_auc(g.members.truth, g.members.of(ENSEMBLE), patient_weights(g.cases.patient))
        for g in groups
    ]
    return Estimate.of(np.mean(aucs, axis=0)) if aucs else Estimate(np.nan)


def _share(cases: pd.DataFrame, answers: list[str]) -> Estimate:
    patients = cases.source + "/" + cases.patient
    return mean_estimate(cases.answer.isin(answers), patients, share=True)


def _beside_physicians(group: Group) -> Iterator[Row]:
    cases, truth = group.cases, group.members.truth
    if "physicians" not in cases or (cases.physicians == "").any():
        return
    calls = np.array([list(each) for each in cases.physicians]) == "M"
    votes, weights = calls.sum(axis=1, dtype=float), patient_weights(cases.patient)
    auc, no_auc = _mean_auc([group]), Estimate(np.nan)
    readers = {
        "Model, higher suspicion": (cases.answer == Suspicion.HIGHER, auc),
        "Model, intermediate as well": (~cases.answer.isin(_REASSURING), auc),
        "The physicians' majority": (
            votes > calls.shape[1] / 2,
            Estimate.of(weighted_auc(truth, votes, weights)),
        ),
    } | {f"Physician {number}": (own, no_auc) for number, own in enumerate(calls.T, 1)}
    for reader, (called, own) in readers.items():
        rates = call_rates(group.members, called)
        yield {"Source": group.cohort.source, "Reader": reader, "AUC": own, **rates}
