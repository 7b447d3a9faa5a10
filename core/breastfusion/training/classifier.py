"""Training a recipe's ensemble, and storing a held-out prediction for every case."""

import json
import logging
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
from tqdm import tqdm

from breastfusion.analysis.batches import in_batches
from breastfusion.cards import FINGERPRINTS, PAPER_PROTOCOL, PREDICTIONS, write_card
from breastfusion.datasets.case import Case
from breastfusion.datasets.folds import FOLDS, assign_folds, is_for_training, patient_of
from breastfusion.datasets.pseudonyms import coded
from breastfusion.features.measurements import RADIOMICS
from breastfusion.learning.ensemble import Ensemble
from breastfusion.learning.members import Trees
from breastfusion.learning.roi_source import RoiSource
from breastfusion.learning.trainer import Trainer
from breastfusion.learning.training_set import Codes, Member, TrainingSet
from breastfusion.models.folder import PERCENTILES, Distributions, save_model
from breastfusion.models.recipe import TREES, Recipe, ScoringUnit
from breastfusion.training import paper_protocol
from breastfusion.training.card import card_of
from breastfusion.training.costs import write_cost, write_history
from breastfusion.training.eligibility import class_of
from breastfusion.training.examples import Measured, Placer, learn_reference, measure_cases
from breastfusion.training.explanation_checks import check_explanations
from breastfusion.training.other_source import leave_sources_out
from breastfusion.training.roi_selection import places_in, supplied_places
from breastfusion.training.scoring import described, predictions, scored_examples, write_rows
from breastfusion.training.side_studies import run_studies
from breastfusion.training.training_sets import (
    TrainingRow,
    require_both_sides,
    training_rows_of,
    training_set_of,
)
from breastfusion.training.wording import unit_of

HOLD_OUT = "hold-out"
_FEWEST_GROUPS = 3
_log = logging.getLogger(__name__)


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
    """`cases` are labelled. `fingerprints` are by source and name."""
    rows_by_image = Counter(case.image for case in cases)
    folds = assign_folds([case for case in cases if is_for_training(case)])
    named = [(c, class_of(recipe, c, c.label)) for c in cases if is_for_training(c)]
    require_both_sides(recipe, named, "labelled {}")
    if recipe.ensemble_spec.tuned and not any(case.split == "test" for case in cases):
        cases = [replace(c, split=HOLD_OUT) if folds.get(patient_of(c)) == 0 else c for c in cases]
    training = {c: None for c in cases if is_for_training(c) and c.split != HOLD_OUT}

    reference = learn_reference(recipe, list(training), seed)
    recipe = recipe.with_reference(reference) if reference else recipe
    measure = partial(_measure, recipe, seed=seed, scheduler=scheduler)
    measured = measure([case for case in cases if case.curated], places_in)
    partly_marked = {c for c in cases if len(c.masks) > 1 or rows_by_image[c.image] > 1}
    training_rows = training_rows_of(recipe, measured.items(), partly_marked)
    found = [
        (row.case, row.name)
        for row in training_rows
        if is_for_training(row.case) and row.example.label
    ]
    require_both_sides(recipe, found, "with a {} finding to measure")
    learned = [row for row in training_rows if row.case in training]
    training_set = training_set_of(recipe, learned, seed)
    names = training_set.radiomics_names

    groups = _groups(recipe, learned, training_set, folds)
    trainer = Trainer(recipe.ensemble_spec, training_set, groups)
    # The ensemble without no fold is the one that ships, and the one for cases in no fold.
    left_out = [None] if recipe.ensemble_spec.tuned else [*range(FOLDS), None]
    ensembles = {f: trainer.fit(without=f) for f in tqdm(left_out, "Fitting", unit="ensemble")}
    final, rows = ensembles[None], []
    held_out: dict[Case, Ensemble] = {}
    for fold, ensemble in ensembles.items():
        own = [c for c in measured if (folds[patient_of(c)] if c in training else None) == fold]
        held_out |= dict.fromkeys(own, ensemble)
        scores = scored_examples([e for c in own for e in measured[c].examples], ensemble, names)
        rows += [
            described(recipe, case, {} if fold is None else folds) | row
            for case in own
            for row in predictions(recipe, case, measured[case], ensemble, scores)
            if not (row["outline"] is RoiSource.FALSE_MARK and case in partly_marked)
        ]
    write_rows(rows, out / PREDICTIONS)
    distributions = _distributions(final, training_set)
    save_model(
        out, recipe, final, reference=reference, radiomics_names=names, distributions=distributions
    )
    write_cost(recipe, final, learned[0].case, names, out)
    run_studies(recipe, learned, training_set, folds, out)
    if not recipe.ensemble_spec.tuned:
        leave_sources_out(recipe, learned, training_set, measured=measured, folds=folds, out=out)

    if recipe.protocol and recipe.protocol.supplied_outlines:
        training_rows = training_rows_of(recipe, measure(cases, supplied_places).items())
    by_paper = _by_paper(recipe, training_rows, final, seed, out)
    write_history({f"by {unit_of(training)}": final.members, paper_protocol.SPLIT: by_paper}, out)

    learned_from = {
        f"{shown.source}/{shown.name}": fingerprints[f"{case.source}/{case.name}"]
        for case, shown in zip(training, map(coded, training), strict=True)
    }
    (out / FINGERPRINTS).write_text(json.dumps(learned_from))
    tested = len(training) < len(measured)
    prevalence = _prevalence(recipe, learned, training_set, groups)
    card = card_of(
        out.name, recipe, [*training], seed=seed, tested=tested, leaks=leaks, prevalence=prevalence
    )
    write_card(out, card)
    if recipe.scoring_unit is ScoringUnit.FINDINGS:
        check_explanations(held_out, folds, out, seed)


def _measure(
    recipe: Recipe, cases: Sequence[Case], placer: Placer, *, seed: int, scheduler: str | None
) -> dict[Case, Measured]:
    work = partial(measure_cases, recipe=recipe, seed=seed, placer=placer)
    measured = in_batches(work, cases, title="Measuring", scheduler=scheduler)
    return dict(zip(cases, measured, strict=True))


def _groups(
    recipe: Recipe, rows: Sequence[TrainingRow], training_set: TrainingSet, folds: Mapping[str, int]
) -> Codes:
    """What calibration leaves out in turn: the folds or, for whole breasts, years or sites."""
    by_fold = np.array([folds[patient_of(row.case)] for row in rows])
    # A patient stays in one group, though her exams span years.
    named = {patient_of(row.case): row.case.group for row in reversed(rows)}
    if recipe.scoring_unit is not ScoringUnit.BREAST or not all(named.values()):
        return by_fold
    names, group = np.unique([str(named[patient_of(r.case)]) for r in rows], return_inverse=True)
    if len(names) >= _FEWEST_GROUPS and all(
        np.bincount(training_set.positive[group == each], minlength=2).min() >= 2
        for each in set(group)
    ):
        return group
    _log.warning("Too few years or sites have both classes, so folds of patients are the groups.")
    return by_fold


def _prevalence(
    recipe: Recipe, rows: Sequence[TrainingRow], training_set: TrainingSet, groups: Codes
) -> float:
    """False marks also calibrate, but a reader's prevalence is of real findings."""
    counted = np.array([bool(class_of(recipe, row.case, row.example.label)) for row in rows])
    if recipe.ensemble_spec.tuned == tuple(recipe.ensemble_spec.members):
        counted &= groups == groups.min()
    return float(np.average(training_set.positive[counted], weights=training_set.weight[counted]))


def _by_paper(
    recipe: Recipe, training_rows: Sequence[TrainingRow], final: Ensemble, seed: int, out: Path
) -> Mapping[str, Member]:
    """Stores the predictions, and returns the members that were trained for them."""
    members: Mapping[str, Member] = {}
    if recipe.protocol is None:
        return members
    _log.warning("Measuring by the paper's protocol.")
    if recipe.protocol.test_share:
        rows, members = paper_protocol.split_at_random(recipe, training_rows, seed)
    else:
        tested = [row for row in training_rows if row.case.split in ("test", HOLD_OUT)]
        patients = {(patient_of(row.case), row.name) for row in tested}
        if min(sum(name == each for _, name in patients) for each in recipe.classes.names) < FOLDS:
            _log.warning("The test patients are too few for that.")
            return members
        rows = paper_protocol.fitted_on_test(recipe, tested, final, seed)
    write_rows(rows, out / PAPER_PROTOCOL)
    return members


def _distributions(ensemble: Ensemble, training_set: TrainingSet) -> Distributions:
    trees = ensemble.members.get(TREES)
    classes = {"benign": ~training_set.positive, "malignant": training_set.positive}
    return {
        training_set.radiomics_names[column]: {
            label: np.nanpercentile(
                training_set.table[RADIOMICS][rows, column], PERCENTILES
            ).tolist()
            for label, rows in classes.items()
        }
        for column in (trees.columns if isinstance(trees, Trees) else ())
    }
