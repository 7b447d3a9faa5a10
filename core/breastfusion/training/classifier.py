"""Training a classifier in three steps: fit, evaluate, export."""

import json
import logging
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
from tqdm import tqdm

from breastfusion.cards import (
    COST,
    EXPLANATIONS,
    FINGERPRINTS,
    HISTORY,
    PAPER_PROTOCOL,
    PREDICTIONS,
    TILES,
    Card,
    write_card,
)
from breastfusion.datasets.case import LEFT_OUT, Case
from breastfusion.datasets.folds import assign_folds, is_for_training, patient_of
from breastfusion.datasets.pseudonyms import coded
from breastfusion.evaluation.variants import BY_PAPER
from breastfusion.features.measurements import RADIOMICS
from breastfusion.learning.base import fit_clone
from breastfusion.learning.ensemble import Ensemble
from breastfusion.learning.members import RadiomicsMember
from breastfusion.learning.roi_source import RoiSource
from breastfusion.learning.training_set import Codes, Flags, TrainingSet
from breastfusion.models.folder import PERCENTILES, Distributions, Model, save_model
from breastfusion.models.recipe import RADIOMICS_MEMBER, Recipe, ScoringUnit
from breastfusion.training import paper_protocol, studies
from breastfusion.training.card import classifier_card, split_unit
from breastfusion.training.cohort import HOLD_OUT, MeasuredCohort, measure_cohort
from breastfusion.training.eligibility import class_of, without_further_tests
from breastfusion.training.predictions import Folds, Row, case_rows, tile_rows, write_rows

_FEWEST_GROUPS = 3
_log = logging.getLogger(__name__)


@dataclass(frozen=True, eq=False)
class FittedClassifier:
    cohort: MeasuredCohort
    folds: Folds
    # Fitted on every fold. It has no folder until it is exported.
    model: Model
    # By the fold that each was fitted without. A fine-tuned network has none.
    cross_validated: Mapping[int, Ensemble]
    # Likewise by the source, where there are several.
    without_source: Mapping[str, Ensemble]


def train(
    recipe: Recipe,
    cases: Sequence[Case],
    out: Path,
    *,
    seed: int,
    scheduler: str | None = None,
    fingerprints: Mapping[str, str],
    leaks: Sequence[str] = (),
) -> None:
    cohort, folds = _measured(recipe, cases, seed, scheduler)
    fitted = fit(cohort, folds, leaky=bool(leaks))
    export(fitted, evaluate(fitted), out, fingerprints)


def trial(
    recipe: Recipe, cases: Sequence[Case], *, seed: int, scheduler: str | None = None
) -> tuple[Card, list[Row]]:
    """The predictions by patient and by the paper's protocol, of a model that is not kept."""
    cohort, folds = _measured(recipe, without_further_tests(recipe, cases), seed, scheduler)
    fitted = fit(cohort, folds, by_source=False)
    by_paper, _ = paper_protocol.repeat(cohort, fitted.model.ensemble)
    return fitted.model.card, _held_out(fitted)[0] + by_paper


def _measured(
    recipe: Recipe, cases: Sequence[Case], seed: int, scheduler: str | None
) -> tuple[MeasuredCohort, Folds]:
    folds = assign_folds([case for case in cases if is_for_training(case)])
    if recipe.ensemble.tuned and not any(case.split == "test" for case in cases):
        cases = [replace(c, split=HOLD_OUT) if folds.get(patient_of(c)) == 0 else c for c in cases]
    return measure_cohort(recipe, cases, seed=seed, scheduler=scheduler), folds


def fit(
    cohort: MeasuredCohort, folds: Folds, *, leaky: bool = False, by_source: bool = True
) -> FittedClassifier:
    """An ensemble without each fold, one without each source, and one with all. The members,
    calibration and thresholds of each come from its own patients alone."""
    recipe, data = cohort.recipe, cohort.training_set
    fold = cohort.row_folds(folds)
    if recipe.ensemble.tuned and recipe.scoring_unit is ScoringUnit.BREAST:
        fold = _years_or_sites(cohort, otherwise=fold)
    left_out = [] if recipe.ensemble.tuned else sorted(set(folds.values()))
    memory: dict[Any, Any] = {}

    def fit_on(rows: Flags) -> Ensemble:
        return fit_clone(recipe.ensemble, data.part(rows), folds=fold[rows], memory=memory)

    *others, final = (fit_on(fold != n) for n in tqdm([*left_out, None], "Fitting", unit="fold"))
    # A reference is learned from every source.
    by_source = by_source and not recipe.learn_reference
    unseen = _without_each_source(cohort, folds, memory) if by_source else {}
    card = classifier_card(
        recipe,
        cohort.training,
        seed=cohort.seed,
        folds=len(left_out),
        sources_left_out=bool(unseen),
        tested=len(cohort.training) < len(cohort.measured),
        leaky=leaky,
        searched=any(row.example.outline is RoiSource.AUTOMATIC for row in cohort.rows),
        prevalence=_prevalence(cohort, fold),
    )
    model = Model(Path(), "", card, recipe, final, data.radiomics_names, _percentiles(final, data))
    return FittedClassifier(cohort, folds, model, dict(zip(left_out, others, strict=True)), unseen)


def _without_each_source(
    cohort: MeasuredCohort, folds: Folds, memory: dict[Any, Any]
) -> dict[str, Ensemble]:
    if len(cases := _with_hold_out(cohort)) > len(cohort.training):
        cohort, memory = replace(cohort, training=cases), {}
    data, fold = cohort.training_set, cohort.row_folds(folds)
    return {
        name: fit_clone(cohort.recipe.ensemble, data.part(rows), folds=fold[rows], memory=memory)
        for name, rows in tqdm(_rows_without_source(cohort, fold).items(), "Leaving sources out")
    }


def _with_hold_out(cohort: MeasuredCohort) -> list[Case]:
    """A source that is left out is the test, so the others' hold-out is free to learn from."""
    return [*cohort.training, *(case for case in cohort.measured if case.split == HOLD_OUT)]


def _rows_without_source(cohort: MeasuredCohort, fold: Codes) -> dict[str, Flags]:
    """For each source that can be spared: both classes remain whichever fold is left out."""
    data, source = cohort.training_set, np.array([row.case.source for row in cohort.rows])
    # A patient who is in two sources goes with either.
    kept = {
        s: ~np.isin(data.patient, data.patient[source == s]) for s in np.unique(source).tolist()
    }
    return {
        name: rows
        for name, rows in kept.items()
        if all(len(set(fold[rows & (data.positive == side)])) >= _FEWEST_GROUPS for side in (0, 1))
    }


def evaluate(fitted: FittedClassifier) -> dict[str, Any]:
    """By file name, the rows of each table and the content of each JSON file. No case is scored by
    an ensemble that learned from it, except by a paper's own protocol."""
    cohort, folds, model = fitted.cohort, fitted.folds, fitted.model
    rows, held_out = _held_out(fitted)
    files: dict[str, Any] = {PREDICTIONS: rows, TILES: _held_out(fitted, tile_rows)[0]}
    files |= {COST: studies.cost(model, cohort.rows[0].case)}
    files |= studies.side_studies(cohort, folds)
    files[PAPER_PROTOCOL], by_paper = paper_protocol.repeat(cohort, model.ensemble)
    runs = {f"by {split_unit(cohort.training)}": model.ensemble, BY_PAPER: by_paper}
    files[HISTORY] = [
        {"protocol": protocol} | epoch | {"learning_rate": f"{epoch['learning_rate']:.3g}"}
        for protocol, ensemble in runs.items()
        for epoch in (studies.epochs(ensemble) if ensemble else ())
    ]
    if cohort.recipe.scoring_unit is ScoringUnit.FINDINGS:
        files[EXPLANATIONS] = studies.heat_map_checks(held_out, folds, cohort.seed)
    return {name: content for name, content in files.items() if content}


def _held_out(
    fitted: FittedClassifier, rows_of: Callable[..., Iterator[Row]] = case_rows
) -> tuple[list[Row], dict[Case, Model]]:
    """The predictions, and for each case a model that never saw its patient."""
    cohort, folds, model = fitted.cohort, fitted.folds, fitted.model
    rows, held_out, learned = list[Row](), dict[Case, Model](), set(cohort.training)
    for source, ensemble in fitted.without_source.items():
        cases = [case for case in _with_hold_out(cohort) if case.source == source]
        rows += (row | {"split": LEFT_OUT} for row in rows_of(cohort, cases, ensemble, {}))
    for fold, ensemble in [*fitted.cross_validated.items(), (None, model.ensemble)]:
        cases = [
            c for c in cohort.measured if (folds[patient_of(c)] if c in learned else None) == fold
        ]
        rows += rows_of(cohort, cases, ensemble, {} if fold is None else folds)
        held_out |= dict.fromkeys(cases, replace(model, ensemble=ensemble))
    return rows, held_out


def export(
    fitted: FittedClassifier, files: Mapping[str, Any], out: Path, fingerprints: Mapping[str, str]
) -> None:
    """`files` are from `evaluate`, and `fingerprints` are by source and name."""
    learned_from = {
        f"{coded(case).source}/{coded(case).name}": fingerprints[f"{case.source}/{case.name}"]
        for case in fitted.cohort.training
    }
    for name, content in {**files, FINGERPRINTS: learned_from}.items():
        if name.endswith(".csv"):
            write_rows(content, out / name)
        else:
            (out / name).write_text(json.dumps(content))
    save_model(fitted.model, fitted.cohort.reference, out)
    write_card(out, replace(fitted.model.card, name=out.name))


def _years_or_sites(cohort: MeasuredCohort, *, otherwise: Codes) -> Codes:
    """What the calibration of whole breasts leaves out in turn, where the data names them."""
    # A patient stays in one group, though her exams span years.
    named = {patient_of(row.case): row.case.group for row in reversed(cohort.rows)}
    if not all(named.values()):
        return otherwise
    group = np.unique([str(named[patient_of(r.case)]) for r in cohort.rows], return_inverse=True)[1]
    sides = [np.bincount(cohort.training_set.positive[group == g], minlength=2) for g in set(group)]
    if len(sides) >= _FEWEST_GROUPS and np.min(sides) >= 2:
        return group
    _log.warning("Too few years or sites have both classes, so folds of patients are the groups.")
    return otherwise


def _prevalence(cohort: MeasuredCohort, fold: Codes) -> float:
    """False marks also calibrate, but a reader's prevalence is of real findings."""
    recipe, data = cohort.recipe, cohort.training_set
    counted = np.array([bool(class_of(recipe, row.case, row.example.label)) for row in cohort.rows])
    if recipe.ensemble.tuned == tuple(recipe.ensemble.members):
        counted &= fold == fold.min()
    return float(np.average(data.positive[counted], weights=data.weight[counted]))


def _percentiles(ensemble: Ensemble, data: TrainingSet) -> Distributions:
    member = ensemble.members_.get(RADIOMICS_MEMBER)
    classes = {"benign": ~data.positive, "malignant": data.positive}
    return {
        data.radiomics_names[column]: {
            label: np.nanpercentile(data.table[RADIOMICS][rows, column], PERCENTILES).tolist()
            for label, rows in classes.items()
        }
        for column in (member.columns_ if isinstance(member, RadiomicsMember) else ())
    }
