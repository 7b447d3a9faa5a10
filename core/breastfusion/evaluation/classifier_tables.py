"""What is reported of a classifier, for each test set and each kind of outline."""

from collections.abc import Sequence

import pandas as pd

from breastfusion.datasets.public import busi, mini_mias
from breastfusion.evaluation.calibration import slope_and_intercept
from breastfusion.evaluation.classification import THRESHOLD
from breastfusion.evaluation.groups import OUTLINES, Group
from breastfusion.evaluation.intervals import Estimate, mean_of
from breastfusion.evaluation.paired_scores import Level, PairedScores, pooling_of
from breastfusion.evaluation.paired_tables import PAIRED, paired_table, pairs_of
from breastfusion.evaluation.predictions import ENSEMBLE, NO_FINDING, SUBGROUPS, cohorts_of
from breastfusion.evaluation.tables import Headline, Row, Table
from breastfusion.evaluation.task import POSITIVE
from breastfusion.evaluation.track_record import answers_of
from breastfusion.learning.roi_source import RoiSource
from breastfusion.learning.thresholds import Suspicion

_CAVEATS = {
    (
        busi.SOURCE,
        RoiSource.SUPPLIED,
    ): "In BUSI the supplied outlines alone give the label away, so "
    "figures with them flatter the model.",
    (mini_mias.SOURCE, RoiSource.AUTOMATIC): "With automatic outlines, mini-MIAS includes "
    "calcifications and distortions, which a model trained on masses does not look for.",
}
_CALLED = f"An image is called positive from a probability of {THRESHOLD}."
_NOTHING_FOUND = "An image in which nothing was found scores 0, so a cancer in it counts as missed."


def headline_of(group: Group, basis: str) -> Headline:
    return Headline(f"AUC, {OUTLINES[group.outline]}", basis, group.ensemble.aucs()[ENSEMBLE])


def caveats_of(groups: Sequence[Group]) -> str:
    unfound = any((group.cases.answer == NO_FINDING).any() for group in groups)
    own = (_CAVEATS.get((group.cohort.source, group.outline)) for group in groups)
    return " ".join(filter(None, dict.fromkeys([_NOTHING_FOUND * unfound, *own])))


def auc_table(groups: Sequence[Group]) -> Table:
    rows = [
        group.names
        | group.members.sizes
        | {_capitalised(member): auc for member, auc in group.members.aucs().items()}
        for group in groups
    ]
    task = "".join({f"{group.members.task.name.capitalize()}." for group in groups})
    return Table("AUC", rows, f"{task} {caveats_of(groups)}".strip())


def member_rows(members: PairedScores, threshold: float) -> list[Row]:
    return [
        {"Member": _capitalised(member), **metrics}
        for member, metrics in members.metrics(threshold).items()
    ]


def ensemble_table(groups: Sequence[Group]) -> Table:
    rows = [group.names | group.ensemble.metrics()[ENSEMBLE] for group in groups]
    return Table(f"The ensemble at {THRESHOLD}", rows, _CALLED).without("AUC")


def members_table(groups: Sequence[Group]) -> Table:
    rows = [group.names | row for group in groups for row in member_rows(group.members, THRESHOLD)]
    return Table(f"Every member at {THRESHOLD}", rows, _CALLED)


def ablation_table(groups: Sequence[Group]) -> Table:
    rows = [
        group.names | row
        for group in groups
        for row in paired_table(pairs_of(group.members), "Member").rows
    ]
    return Table("The ensemble against each member", rows, PAIRED)


def answers_table(groups: Sequence[Group]) -> Table:
    rows = [
        group.names
        | {
            answer.capitalize(): f"{cancers} of {total}" if total else "none"
            for answer, (cancers, total) in answers_of(group.cases).items()
        }
        for group in groups
        if _judges(group.cases)
    ]
    note = "Cancers among the lesions that got each answer, at thresholds fixed without the case."
    return Table("Answers", rows, note)


def calibration_table(groups: Sequence[Group]) -> Table:
    rows = []
    for group in groups:
        scored = group.ensemble.where(group.cases.answer != NO_FINDING)
        slope, intercept = slope_and_intercept(
            scored.truth, scored.of(ENSEMBLE), scored.cases.patient
        )
        row: Row = {"Images": len(scored.cases), "Slope": slope, "Intercept": intercept}
        rows.append(group.names | row | {"Reading": _calibration_reading(slope, intercept)})
    note = (
        "Of the images that were scored. Ideally the slope is 1 and the intercept 0; the reading "
        "says where an interval excludes that. These intervals are from logistic regressions with "
        "standard errors clustered by patient."
    )
    return Table("Calibration", rows, note)


def caliper_table(groups: Sequence[Group]) -> Table:
    rows: list[Row] = [
        {**group.names, "Calipers or text": name, **part.sizes, "AUC": part.aucs()[ENSEMBLE]}
        for group in groups
        for name, annotated in {"without": False, "with": True}.items()
        if len((part := group.ensemble.where(group.cases.annotated == annotated)).cases)
    ]
    return Table("With and without calipers", rows, "The ensemble's AUC.")


def subgroup_table(groups: Sequence[Group]) -> Table:
    rows = []
    for group in groups:
        for column in group.cases.columns.intersection(SUBGROUPS):
            values = group.cases[column]
            # Shorter names first where they are numbers, so that 40× comes before 100×.
            names = sorted(set(values) - {""}, key=lambda n: (len(n) * n[0].isdigit(), n))
            for name in names:
                part = group.ensemble.where(values == name)
                metrics = part.metrics()[ENSEMBLE]
                row: Row = {"Divided by": column, "Subgroup": name, **part.sizes}
                row |= {each: metrics[each] for each in ("AUC", "Sensitivity", "Specificity")}
                rows.append(group.names | row)
    note = f"{_CALLED} Subgroups are many and small, so some will differ by chance."
    return Table("Subgroups", rows, note)


def pooled_table(groups: Sequence[Group], level: Level, modality: str | None) -> Table:
    rows = []
    for group in groups:
        if level in group.members.levels(modality):
            pooled = group.members.by(level, modality)
            metrics = pooled.metrics()
            row = pooled.sizes | {f"AUC, {name}": each["AUC"] for name, each in metrics.items()}
            rows.append(group.names | row | {"Accuracy": metrics[ENSEMBLE]["Accuracy"]})
    note = f"{pooling_of(level, modality)} Accuracy is the ensemble's, at {THRESHOLD}."
    return Table(f"By {level}", rows, note)


def normal_tissue_table(rows: pd.DataFrame) -> Table:
    table: list[Row] = []
    for cohort in cohorts_of(rows) if _judges(rows) else ():
        normal = cohort.rows[cohort.rows.label == "normal"]
        kinds = {
            "false marks": [RoiSource.FALSE_MARK],
            "normal images": [RoiSource.AUTOMATIC, RoiSource.WHOLE],
        }
        for name, outlines in kinds.items():
            own = normal[normal.outline.isin(outlines)]
            if len(own):
                higher = own.answer == Suspicion.HIGHER
                table.append(
                    {
                        "Test set": cohort.name,
                        "Scored": name,
                        "Called higher": f"{higher.sum()} of {len(own)}",
                        "Share": mean_of(higher, own.patient, share=True),
                    }
                )
    note = (
        "A false mark is an automatic finding on no known lesion. "
        "A normal image scores as its most suspicious mark."
    )
    return Table("False marks and normal images", table, note)


def worst_errors(group: Group, *, positive: bool, count: int = 10) -> pd.DataFrame:
    """The positives that scored lowest, or the negatives that scored highest, if called wrongly."""
    side = group.cases[group.cases[POSITIVE] == positive]
    wrong = side[(side[ENSEMBLE] >= THRESHOLD) != positive]
    return wrong.sort_values(ENSEMBLE, ascending=positive, kind="stable").head(count)


def _capitalised(name: str) -> str:
    """Leaves a name such as "KNN" as it is."""
    return name[:1].upper() + name[1:]


def _judges(rows: pd.DataFrame) -> bool:
    return bool(rows.answer.isin(list(Suspicion)).any())


def _calibration_reading(slope: Estimate, intercept: Estimate) -> str:
    faults = {
        "too extreme": slope.high < 1,
        "too timid": slope.low > 1,
        "too high": intercept.high < 0,
        "too low": intercept.low > 0,
    }
    found = ", ".join(fault for fault, shown in faults.items() if shown)
    return found or ("–" if pd.isna(slope.low) else "no fault shown")
