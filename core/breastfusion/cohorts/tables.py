"""What is reported of a validation. The page, the command line and the export all show these."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace

import numpy as np
import pandas as pd
import plotly.graph_objects as go

from breastfusion.cohorts.scoring import OTHER_OUTLINE, REFUSED
from breastfusion.cohorts.subgroups import NOT_STATED, levels, numbers_in
from breastfusion.cohorts.validation import OTHER_KIND, Validated, Validation
from breastfusion.evaluation.intervals import (
    Estimate,
    mean_estimate,
    patient_weights,
    with_exact_interval,
)
from breastfusion.evaluation.metrics import weighted_net_benefit
from breastfusion.evaluation.paired_scores import Level, PairedScores
from breastfusion.evaluation.predictions import ENSEMBLE, NO_FINDING, POSITIVE, names_patients
from breastfusion.learning.thresholds import Suspicion
from breastfusion.models.catalogue import title_of
from breastfusion.reporting.benchmarks import charts, classifier, paired
from breastfusion.reporting.benchmarks.tables import OUTLINE_NAMES, Row, Table, patients_cell
from breastfusion.reporting.benchmarks.unseen import REASSURING

# With fewer of either class, one image moves a rate by ten points or more.
FEW = 10
RISKS = (0.02, 0.1, 0.2, 0.5)
SAME_RANKING = (
    "Each fold is calibrated separately, which lowers the AUC a little. In use, the recalibrated "
    "model ranks findings as the original does."
)
_WORST = 10
_MIDDLE = "median (quartiles)"

ModelTable = Callable[[Validation], Table]


def by_model(title: str, note: str) -> Callable[[Callable[[Validated], Iterable[Row]]], ModelTable]:
    """From a function that gives one model's rows, to one that gives all models' table."""

    def decorate(rows: Callable[[Validated], Iterable[Row]]) -> ModelTable:
        def table(validation: Validation) -> Table:
            named = [{"Model": each.name} | row for each in validation.tested for row in rows(each)]
            return Table(title, named, note)

        return table

    return decorate


def cautions(validation: Validation) -> Iterator[str]:
    """What she has to know before she reads a figure."""
    if len(validation.cases) and not names_patients(validation.cases):
        yield (
            "No patients are named, so each image counts as one. If a patient has several images, "
            "the intervals are too narrow."
        )
    for each in validation.models:
        name = title_of(each.name)
        cases, reasons = each.cases, each.excluded.left_out.value_counts()
        reasons = reasons.drop(OTHER_KIND, errors="ignore") if len(cases) else reasons
        if len(reasons):
            counts = ", ".join(f"{reason} ({count:,})" for reason, count in reasons.items())
            yield f"For {name}, {len(cases):,} images are included. Left out: {counts}."
        if cancers := ((each.rows.left_out == REFUSED) & (each.rows.label == "malignant")).sum():
            yield f"{name} refused {cancers:,} of the cancers, which are left out of every figure."
        if held_out := cases.held_out.sum():
            yield (
                f"{name} was trained on {held_out:,} of these images, so their held-out scores "
                "from cross-validation are used."
                + f" {SAME_RANKING}"
                * bool(each.model.card.recalibration)
            )
        if OTHER_OUTLINE in reasons:
            way = "without" if each.model.protocol.use_outlines else "with"
            yield f"For the held-out scores of {name}, validate {way} your outlines."
        if forced := cases.forced.sum():
            yield (
                f"{name} would have refused {forced:,} of the images, whose scores may mean "
                "nothing."
            )
        if len(cases) and (fewest := np.bincount(cases[POSITIVE], minlength=2).min()) < FEW:
            yield (
                f"{name}: with under {FEW} images of a class, the figures say very little."
                if fewest
                else f"{name}: the images are all of one class, so there is no AUC."
            )


def cohort_table(validation: Validation) -> Table:
    cohort, cases = validation.cohort, validation.cases
    parts = {"All": cases} | {label.capitalize(): own for label, own in cases.groupby("label")}

    def row(name: str, cell: Callable[[pd.Series], str], values: pd.Series) -> Row:
        cells = {title: cell(values[own.index]) for title, own in parts.items()}
        return {"Characteristic": name, **cells}

    def shares(title: str, values: pd.Series) -> list[Row]:
        present = values[cases.index].sort_values().unique()
        return [row(f"{title}: {level}", _share, values == level) for level in present]

    table = cohort.table
    rows = [row("Images", _distinct, table.case)]
    rows += [row("Patients", _distinct, table.patient)] if names_patients(cases) else []
    rows += shares("Modality", table.modality) if cases.modality.nunique() > 1 else []
    if (outlined := table.outline.isin(["mask", "box"])).any():
        rows.append(row("With an outline", _share, outlined))
    if cases.pixel_mm.notna().any():
        rows.append(row(f"Pixel size in mm, {_MIDDLE}", _quartiles, table.pixel_mm))
    for name in cohort.subgroups:
        if (numbers := numbers_in(cohort.columns[name])) is None:
            rows += shares(name, levels(cohort.columns[name]))
            continue
        rows.append(row(f"{name}, {_MIDDLE}", _quartiles, numbers))
        if numbers[cases.index].isna().any():
            rows.append(row(f"{name}: {NOT_STATED}", _share, numbers.isna()))
    note = "Images included for at least one model."
    return Table("The cohort", rows if len(cases) else [], note)


def exclusion_table(validation: Validation) -> Table:
    rows: list[Row] = [
        {
            "Model": each.name,
            "Reason": str(reason).capitalize(),
            "Images": len(own),
            "Malignant": int((own.label == "malignant").sum()),
        }
        for each in validation.models
        for reason, own in each.excluded.groupby("left_out")
    ]
    return Table("Left out", rows)


@by_model(
    "Discrimination",
    "Each model is tested on all its included images. An image in which nothing was found scores "
    "0. A lower Brier score is better.",
)
def discrimination_table(model: Validated) -> Iterator[Row]:
    metrics, cases = model.scores.metrics()[ENSEMBLE], model.cases
    outlines = cases.outline[cases.answer != NO_FINDING].unique()
    yield {
        "Task": model.scores.task.name,
        "Scored on": ", ".join(OUTLINE_NAMES[each] for each in sorted(outlines)) or "–",
        "Images": len(cases),
        "Patients": patients_cell(cases),
        "Positive": int(cases[POSITIVE].sum()),
        **{name: metrics[name] for name in ("AUC", "Average precision", "Brier")},
    }


@by_model(
    "Without the normal images", "Normal images are easier to tell from cancer than benign ones."
)
def lesion_table(model: Validated) -> Iterator[Row]:
    if model.model.judges_malignancy and {"normal", "benign"} <= set(model.cases.label):
        lesions = model.scores.where(model.cases.label != "normal")
        yield {"Images": len(lesions.cases), "AUC": lesions.aucs()[ENSEMBLE]}


@by_model("By patient", "A patient's score is her highest image score or, in histology, the mean.")
def patient_table(model: Validated) -> Iterator[Row]:
    if Level.PATIENT in model.scores.levels():
        patients = model.scores.by(Level.PATIENT)
        sizes: Row = {"Patients": len(patients.cases), "Positive": int(patients.truth.sum())}
        yield sizes | {"AUC": patients.aucs()[ENSEMBLE]}


@by_model(
    "At each model's own thresholds",
    "Missed and cleared mean an answer of lower suspicion, or no finding. The last two columns "
    "count only higher suspicion as positive. Intervals are at least as wide as Clopper–Pearson's.",
)
def threshold_table(model: Validated) -> Iterator[Row]:
    if model.model.judges_malignancy:
        cases = model.cases
        cancers, others = cases[cases[POSITIVE]], cases[~cases[POSITIVE]]
        yield {
            "Cancers missed": f"{cancers.answer.isin(REASSURING).sum():,} of {len(cancers):,}",
            "Others cleared": f"{others.answer.isin(REASSURING).sum():,} of {len(others):,}",
            **rates(cases),
            "Sensitivity, higher": _rate(cancers, cancers.answer == Suspicion.HIGHER),
            "Specificity, higher": _rate(others, others.answer != Suspicion.HIGHER),
        }


def rates(cases: pd.DataFrame) -> dict[str, Estimate]:
    """With intermediate and higher suspicion as positive."""
    cancers, others = cases[cases[POSITIVE]], cases[~cases[POSITIVE]]
    return {
        "Sensitivity": _rate(cancers, ~cancers.answer.isin(REASSURING)),
        "Specificity": _rate(others, others.answer.isin(REASSURING)),
    }


def _as_in_benchmarks(of_groups: classifier.GroupTable) -> ModelTable:
    def table(validation: Validation) -> Table:
        rows = [
            {"Model": model.name} | row
            for model in validation.tested
            for row in of_groups([model.group]).without("Test set", "Outline").rows
        ]
        return replace(of_groups([]), rows=rows)

    return table


calibration_table = _as_in_benchmarks(classifier.calibration_table)
radiologist_table = _as_in_benchmarks(classifier.radiologist_table)
halfway_table = _as_in_benchmarks(classifier.ensemble_table)


@by_model(
    "Net benefit",
    "True positives per image, minus false positives weighted by the odds of the threshold risk. A "
    "model helps where it beats both acting on all and acting on none (0).",
)
def net_benefit_table(model: Validated) -> Iterator[Row]:
    truth, scores = model.scores.truth, model.scores.of(ENSEMBLE)
    weights = patient_weights(model.cases.patient)
    for risk in RISKS if model.scores.has_both_classes else ():
        own, of_all = (weighted_net_benefit(truth, each, weights, risk) for each in (scores, 1.0))
        yield {
            "Acting from a risk of": f"{risk:.0%}",
            "By the model": Estimate.of(own),
            "On all": Estimate.of(of_all),
            "Difference": Estimate.of(own - of_all),
        }


@by_model(
    "Outlines",
    "The model's detections, against your masks and boxes. A lesion is found if its box holds a "
    "finding's centre. Dice compares all findings with all masks in an image.",
)
def outline_table(model: Validated) -> Iterator[Row]:
    if len(searched := model.cases.dropna(subset="found")):
        masked = searched.dropna(subset="dice")
        yield {
            "Images with an outline": len(searched),
            "Lesion found": _rate(searched, searched.found == 1),
            "Images with a mask": len(masked),
            "Mean Dice": mean_estimate(masked.dice, masked.patient),
            "Median Dice (quartiles)": _quartiles(masked.dice),
        }


def subgroup_table(validation: Validation) -> Table:
    rows = []
    for name in validation.cohort.subgroups:
        values = levels(validation.cohort.columns[name])
        for level in values.cat.categories:
            for model in validation.tested:
                part = model.scores.where(values[model.cases.index] == level)
                if len(part.cases):
                    row: Row = {"Divided by": name, "Subgroup": level, "Model": model.name}
                    row |= {"Images": len(part.cases), "Positive": int(part.truth.sum())}
                    judged = part.cases if model.model.judges_malignancy else part.cases[:0]
                    rows.append(row | {"AUC": part.aucs()[ENSEMBLE]} | rates(judged))
    note = (
        "Sensitivity and specificity count intermediate and higher suspicion as positive. "
        "Subgroups are many and small, so some will differ by chance."
    )
    return Table("Subgroups", rows, note)


def paired_table(validation: Validation) -> Table:
    pairs = [pair for each in validation.comparisons for pair in each.pairs()]
    table = paired.paired_table(pairs, "Model")
    # Models of two tasks would name their positives in two ways.
    sizes = {pair.task.positive.capitalize() for pair in pairs}
    rows = [{"Positive" if c in sizes else c: cell for c, cell in r.items()} for r in table.rows]
    return replace(table, rows=rows)


def worst_errors(model: Validated, *, positive: bool) -> pd.DataFrame:
    """The positives that scored lowest, or the others that scored highest, unless the model's
    answer was right."""
    cases = model.cases[model.cases[POSITIVE] == positive]
    right = cases.answer.isin([Suspicion.HIGHER] if positive else REASSURING)
    if not model.model.judges_malignancy:
        right = (cases[ENSEMBLE] >= 0.5) == positive
    return cases[~right].sort_values(ENSEMBLE, ascending=positive, kind="stable").head(_WORST)


@by_model("Worst errors", "The lowest-scoring positives and the highest-scoring negatives.")
def error_table(model: Validated) -> Iterator[Row]:
    for positive in True, False:
        for case in worst_errors(model, positive=positive).itertuples():
            yield {
                "Case": case.case,
                "Label": case.label,
                "Probability": Estimate(getattr(case, ENSEMBLE)),
                "Answer": case.answer,
            }


def all_tables(validation: Validation) -> dict[str, Table]:
    """By file name. None of them names an image or a patient."""
    tables = {
        "cohort": cohort_table,
        "left-out": exclusion_table,
        "discrimination": discrimination_table,
        "without-normal-images": lesion_table,
        "by-patient": patient_table,
        "thresholds": threshold_table,
        "calibration": calibration_table,
        "net-benefit": net_benefit_table,
        "outlines": outline_table,
        "paired-tests": paired_table,
        "radiologists": radiologist_table,
        "subgroups": subgroup_table,
        "at-a-half": halfway_table,
        "worst-errors": error_table,
    }
    return {name: table for name, make in tables.items() if (table := make(validation)).rows}


def shared_cases(validation: Validation) -> list[PairedScores]:
    """For curves, which compare only on the same images. Models with few in common stand apart."""
    sets = []
    for comparison in validation.comparisons:
        shared = comparison.between(comparison.names)
        if shared.has_both_classes and 2 * len(shared.cases) >= len(comparison.cases):
            sets.append(shared)
        else:
            sets += (comparison.between([name]) for name in comparison.names)
    return [each for each in sets if each.has_both_classes]


def dice_chart(validation: Validation) -> go.Figure | None:
    overlaps = {each.name: each.cases.dice.dropna() for each in validation.tested}
    overlaps = {name: own for name, own in overlaps.items() if len(own)}
    return charts.spread_chart("Outlines", "Dice of each image", overlaps) if overlaps else None


def subgroup_chart(subgroups: Table) -> go.Figure | None:
    series: dict[str, dict[str, Estimate]] = {}
    for row in subgroups.rows:
        if isinstance(auc := row["AUC"], Estimate) and not np.isnan(auc.value):
            series.setdefault(str(row["Model"]), {})[f"{row['Divided by']}: {row['Subgroup']}"] = (
                auc
            )
    return charts.forest_chart("Subgroups", "AUC", series) if series else None


def _rate(cases: pd.DataFrame, hits: pd.Series) -> Estimate:
    """Resampling a few patients gives too narrow an interval, and the exact one knows none."""
    rate = mean_estimate(hits, cases.patient, share=True)
    resampled = with_exact_interval(rate, cases.patient.nunique())
    exact = with_exact_interval(Estimate(rate.value), len(cases))
    return replace(rate, low=min(resampled.low, exact.low), high=max(resampled.high, exact.high))


def _distinct(values: pd.Series) -> str:
    return f"{values.nunique():,}"


def _share(holds: pd.Series) -> str:
    return f"{holds.sum():,} ({holds.mean():.0%})"


def _quartiles(values: pd.Series) -> str:
    low, middle, high = values.quantile([0.25, 0.5, 0.75])
    return "–" if np.isnan(middle) else f"{middle:.3g} ({low:.3g}–{high:.3g})"
