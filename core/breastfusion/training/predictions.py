"""The rows that a model folder keeps of its held-out cases."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import pandas as pd
from sklearn.utils import gen_batches

from breastfusion.datasets.case import Case
from breastfusion.datasets.folds import patient_of
from breastfusion.datasets.pseudonyms import coded
from breastfusion.evaluation.predictions import BREAST, BREAST_ANSWER, CROSS_VALIDATION, NO_FINDING
from breastfusion.learning.ensemble import Ensemble, Prediction, pooled
from breastfusion.learning.roi_source import RoiSource
from breastfusion.learning.training_set import ENSEMBLE
from breastfusion.models.folder import feature_table
from breastfusion.models.recipe import Recipe, ScoringUnit
from breastfusion.records.result import most_suspicious_first
from breastfusion.training.cohort import Example, MeasuredCohort
from breastfusion.training.eligibility import class_of

Row = dict[str, Any]
# By patient.
Folds = Mapping[str, int]

_SUBGROUPS = ("side", "scanner", "density", "magnification", "birads", "subtype", "physicians")
_AT_ONCE = 256


def identify(case: Case, folds: Folds, split: str = CROSS_VALIDATION) -> Row:
    """The columns that every table starts with."""
    fold, shown = folds.get(patient_of(case)), coded(case)
    return {
        "source": shown.source,
        "case": shown.name,
        "patient": shown.patient,
        "split": case.split if fold is None else split,
        "fold": "" if fold is None else fold,
        "label": case.label,
    }


def described(recipe: Recipe, case: Case, folds: Folds) -> Row:
    subgroups = {name: getattr(case, name) for name in _SUBGROUPS}
    return identify(case, folds) | subgroups | {"truth": class_of(recipe, case, case.label)}


def score_columns(prediction: Prediction) -> Row:
    classes = {f"p:{name}": share for name, share in prediction.classes.items()}
    answer = {"answer": prediction.suspicion}
    return {**prediction.members, ENSEMBLE: prediction.score} | classes | answer


def case_rows(
    cohort: MeasuredCohort, cases: Sequence[Case], ensemble: Ensemble, folds: Folds
) -> Iterator[Row]:
    """For each case, a row for each kind of outline, and one for each false mark."""
    recipe = cohort.recipe
    examples = [example for case in cases for example in cohort.measured[case].examples]
    predicted = _predictions(examples, ensemble, cohort.training_set.radiomics_names)
    breasts = _breast_columns(cohort, cases, ensemble, predicted)
    for case in cases:
        measured, identity = cohort.measured[case], described(recipe, case, folds)
        rows = {
            outline: identity
            | {"outline": outline, "annotated": measured.annotated, "tentative": False}
            for outline in RoiSource
        }
        if recipe.scoring_unit is ScoringUnit.PATCHES:
            for number, each in enumerate(measured.examples, 1):
                name = {"case": f"{identity['case']} patch {number}"}
                yield rows[each.outline] | name | score_columns(predicted[each])
            continue
        for outline in measured.outlines:
            own = [predicted[each] for each in measured.examples if each.outline is outline]
            if recipe.pools_findings and len(own) > 1:
                own = [pooled(own, ensemble.thresholds_)]
            if own and ensemble.marks_ and outline is RoiSource.AUTOMATIC:
                own = [ensemble.of_image(most_suspicious_first(own)[0])]
            answer = score_columns(most_suspicious_first(own)[0]) if own else _no_finding(ensemble)
            answer |= breasts.get(case, {}) if outline is RoiSource.AUTOMATIC else {}
            tentative = any(e.tentative for e in measured.examples if e.outline is outline)
            yield rows[outline] | {"tentative": tentative} | answer
        marks = recipe.scoring_unit is ScoringUnit.FINDINGS and not recipe.pools_findings
        if marks and not measured.partly_marked:
            false_mark = rows[RoiSource.FALSE_MARK] | {"label": "normal", "truth": None}
            false = [each for each in measured.examples if each.label in (None, "normal")]
            yield from (false_mark | score_columns(predicted[each]) for each in false)


def tile_rows(
    cohort: MeasuredCohort, cases: Sequence[Case], ensemble: Ensemble, folds: Folds
) -> Iterator[Row]:
    """For a recipe that has `parts`: a row for each part of a field, or for a field that is one."""
    tiles = [
        (case, Example(example.outline, example.label, measured))
        for case in (cases if cohort.recipe.parts else ())
        for example in cohort.measured[case].examples
        if example.label
        for measured in example.copies[: example.parts] or [example.measured]
    ]
    predicted = _predictions(
        [each for _, each in tiles], ensemble, cohort.training_set.radiomics_names
    )
    return (identify(case, folds) | {ENSEMBLE: predicted[each].score} for case, each in tiles)


def _breast_columns(
    cohort: MeasuredCohort,
    cases: Sequence[Case],
    ensemble: Ensemble,
    predicted: Mapping[Example, Prediction],
) -> dict[Case, Row]:
    """For each of a breast's two views, their joint score."""
    if not (calibration := ensemble.marks_ and ensemble.marks_.breast):
        return {}
    breasts, columns = defaultdict(list), dict[Case, Row]()
    for case in filter(cohort.breasts.__contains__, cases):
        breasts[cohort.breasts[case]].append(case)
    for pair in (own for own in breasts.values() if len(own) == 2):
        views = [
            [each for each in cohort.measured[case].examples if each.outline is RoiSource.AUTOMATIC]
            for case in pair
        ]
        highest = (max((predicted[mark].score for mark in own), default=0) for own in views)
        clear = any(not mark.tentative for own in views for mark in own)
        score, answer = calibration.answer(*highest, clear=clear) if any(views) else (0, NO_FINDING)
        columns |= {case: {BREAST: score, BREAST_ANSWER: answer} for case in pair}
    return columns


def write_rows(rows: Sequence[Row] | pd.DataFrame, path: Path) -> None:
    pd.DataFrame(rows).to_csv(path, index=False, float_format="%.5f")


def _predictions(
    examples: Sequence[Example], ensemble: Ensemble, names: Sequence[str]
) -> dict[Example, Prediction]:
    """Many at once, since asking a booster about one costs nearly as much."""
    predicted: dict[Example, Prediction] = {}
    for outline in {example.outline for example in examples}:
        own = [example for example in examples if example.outline is outline]
        for batch in gen_batches(len(own), _AT_ONCE):
            table = feature_table([example.measured for example in own[batch]], names)
            predicted |= zip(own[batch], ensemble.predictions(table, outline), strict=True)
    return {each: own.tentative() if each.tentative else own for each, own in predicted.items()}


def _no_finding(ensemble: Ensemble) -> Row:
    """An image in which nothing was found counts as the lowest score, and so as a missed cancer."""
    names = ensemble.classes.names
    negative = next(name for name in names if name not in ensemble.classes.positive)
    classes = {name: float(name == negative) for name in names}
    nothing = Prediction(0.0, None, dict.fromkeys(ensemble.members, 0.0), classes)
    return score_columns(nothing) | {"answer": NO_FINDING}
