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

from breastfusion.cards import FINGERPRINTS, PAPER_PROTOCOL, PREDICTIONS, write_card
from breastfusion.cohorts.batches import in_batches
from breastfusion.datasets.case import Case
from breastfusion.datasets.folds import FOLDS, assign_folds, is_for_training, patient_of
from breastfusion.datasets.pseudonyms import coded
from breastfusion.features.measurements import RADIOMICS
from breastfusion.learning.ensemble import Ensemble
from breastfusion.learning.lesson import Codes, Lesson, Member
from breastfusion.learning.members import Trees
from breastfusion.learning.outlines import Outline
from breastfusion.learning.trainer import Trainer
from breastfusion.recipes.model import PERCENTILES, Distributions, save_model
from breastfusion.recipes.recipe import TREES, Reads, Recipe
from breastfusion.training import paper_protocol
from breastfusion.training.card import card_of
from breastfusion.training.costs import write_cost, write_history
from breastfusion.training.eligibility import class_of
from breastfusion.training.examples import Measured, Placer, learn_reference, measure_cases
from breastfusion.training.explanation_checks import check_explanations
from breastfusion.training.lessons import Taught, lesson_of, require_both_sides, taught_by
from breastfusion.training.other_source import leave_sources_out
from breastfusion.training.places import places_in, supplied_places
from breastfusion.training.scoring import described, predictions, scored_examples, write_rows
from breastfusion.training.side_studies import run_studies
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
    if recipe.panel.tuned and not any(case.split == "test" for case in cases):
        cases = [replace(c, split=HOLD_OUT) if folds.get(patient_of(c)) == 0 else c for c in cases]
    training = {c: None for c in cases if is_for_training(c) and c.split != HOLD_OUT}

    reference = learn_reference(recipe, list(training), seed)
    recipe = recipe.with_reference(reference) if reference else recipe
    measure = partial(_measure, recipe, seed=seed, scheduler=scheduler)
    measured = measure([case for case in cases if case.curated], places_in)
    partly_marked = {c for c in cases if len(c.masks) > 1 or rows_by_image[c.image] > 1}
    taught = taught_by(recipe, measured.items(), partly_marked)
    found = [
        (row.case, row.name) for row in taught if is_for_training(row.case) and row.example.label
    ]
    require_both_sides(recipe, found, "with a {} finding to measure")
    learned = [row for row in taught if row.case in training]
    lesson = lesson_of(recipe, learned, seed)
    names = lesson.radiomics_names

    groups = _groups(recipe, learned, lesson, folds)
    trainer = Trainer(recipe.panel, lesson, groups)
    # The ensemble without no fold is the one that ships, and the one for cases in no fold.
    left_out = [None] if recipe.panel.tuned else [*range(FOLDS), None]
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
            if not (row["outline"] is Outline.FALSE_MARK and case in partly_marked)
        ]
    write_rows(rows, out / PREDICTIONS)
    distributions = _distributions(final, lesson)
    save_model(
        out, recipe, final, reference=reference, radiomics_names=names, distributions=distributions
    )
    write_cost(recipe, final, learned[0].case, names, out)
    run_studies(recipe, learned, lesson, folds, out)
    if not recipe.panel.tuned:
        leave_sources_out(recipe, learned, lesson, measured=measured, folds=folds, out=out)

    if recipe.protocol and recipe.protocol.supplied_outlines:
        taught = taught_by(recipe, measure(cases, supplied_places).items())
    by_paper = _by_paper(recipe, taught, final, seed, out)
    write_history({f"by {unit_of(training)}": final.members, paper_protocol.SPLIT: by_paper}, out)

    learned_from = {
        f"{shown.source}/{shown.name}": fingerprints[f"{case.source}/{case.name}"]
        for case, shown in zip(training, map(coded, training), strict=True)
    }
    (out / FINGERPRINTS).write_text(json.dumps(learned_from))
    tested = len(training) < len(measured)
    prevalence = _prevalence(recipe, learned, lesson, groups)
    card = card_of(
        out.name, recipe, [*training], seed=seed, tested=tested, leaks=leaks, prevalence=prevalence
    )
    write_card(out, card)
    if recipe.reads is Reads.FINDINGS:
        check_explanations(held_out, folds, out, seed)


def _measure(
    recipe: Recipe, cases: Sequence[Case], placer: Placer, *, seed: int, scheduler: str | None
) -> dict[Case, Measured]:
    work = partial(measure_cases, recipe=recipe, seed=seed, placer=placer)
    measured = in_batches(work, cases, title="Measuring", scheduler=scheduler)
    return dict(zip(cases, measured, strict=True))


def _groups(
    recipe: Recipe, rows: Sequence[Taught], lesson: Lesson, folds: Mapping[str, int]
) -> Codes:
    """What calibration leaves out in turn: the folds or, for whole breasts, years or sites."""
    by_fold = np.array([folds[patient_of(row.case)] for row in rows])
    # A patient stays in one group, though her exams span years.
    named = {patient_of(row.case): row.case.group for row in reversed(rows)}
    if recipe.reads is not Reads.BREAST or not all(named.values()):
        return by_fold
    names, group = np.unique([str(named[patient_of(r.case)]) for r in rows], return_inverse=True)
    if len(names) >= _FEWEST_GROUPS and all(
        np.bincount(lesson.positive[group == each], minlength=2).min() >= 2 for each in set(group)
    ):
        return group
    _log.warning("Too few years or sites have both classes, so folds of patients are the groups.")
    return by_fold


def _prevalence(recipe: Recipe, rows: Sequence[Taught], lesson: Lesson, groups: Codes) -> float:
    """False marks also calibrate, but a reader's prevalence is of real findings."""
    counted = np.array([bool(class_of(recipe, row.case, row.example.label)) for row in rows])
    if recipe.panel.tuned == tuple(recipe.panel.members):
        counted &= groups == groups.min()
    return float(np.average(lesson.positive[counted], weights=lesson.weight[counted]))


def _by_paper(
    recipe: Recipe, taught: Sequence[Taught], final: Ensemble, seed: int, out: Path
) -> Mapping[str, Member]:
    """Stores the predictions, and returns the members that were trained for them."""
    members: Mapping[str, Member] = {}
    if recipe.protocol is None:
        return members
    _log.warning("Measuring by the paper's protocol.")
    if recipe.protocol.test_share:
        rows, members = paper_protocol.split_at_random(recipe, taught, seed)
    else:
        tested = [row for row in taught if row.case.split in ("test", HOLD_OUT)]
        patients = {(patient_of(row.case), row.name) for row in tested}
        if min(sum(name == each for _, name in patients) for each in recipe.classes.names) < FOLDS:
            _log.warning("The test patients are too few for that.")
            return members
        rows = paper_protocol.fitted_on_test(recipe, tested, final, seed)
    write_rows(rows, out / PAPER_PROTOCOL)
    return members


def _distributions(ensemble: Ensemble, lesson: Lesson) -> Distributions:
    trees = ensemble.members.get(TREES)
    classes = {"benign": ~lesson.positive, "malignant": lesson.positive}
    return {
        lesson.radiomics_names[column]: {
            label: np.nanpercentile(lesson.table[RADIOMICS][rows, column], PERCENTILES).tolist()
            for label, rows in classes.items()
        }
        for column in (trees.columns if isinstance(trees, Trees) else ())
    }
