"""Training a recipe's ensemble, and storing a held-out prediction for every case."""

import logging
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import cast

import numpy as np
import pandas as pd
from tqdm import tqdm

from breastfusion.cards import PREDICTIONS, Card, write_card
from breastfusion.cohorts.batches import in_batches
from breastfusion.datasets.case import Case
from breastfusion.datasets.credits import sources_of
from breastfusion.datasets.folds import FOLDS, assign_folds, patient_of, require_patients
from breastfusion.evaluation.outlines import Outline
from breastfusion.features.measurements import RADIOMICS
from breastfusion.imaging.scan import Modality
from breastfusion.learning.ensemble import ENSEMBLE, Ensemble, Trainer
from breastfusion.learning.members import Table, Target, Trees
from breastfusion.networks.backbones import hub_id
from breastfusion.recipes.model import PERCENTILES, Distributions, save_ensemble, table_of
from breastfusion.recipes.recipe import TREES, Recipe
from breastfusion.training.examples import Example, Measured, measure_cases
from breastfusion.training.rows import Row, identify

_CLASSES = ("benign", "malignant")
_log = logging.getLogger(__name__)


def train(
    recipe: Recipe, cases: Sequence[Case], out: Path, *, seed: int, scheduler: str | None = None
) -> None:
    if unlabelled := sum(not case.label for case in cases):
        _log.warning("%d images have no label, and are left out.", unlabelled)
    rows_by_image = Counter(case.image for case in cases)
    cases = [case for case in cases if case.curated and case.label]
    folds = assign_folds(cases)
    training = [case for case in cases if patient_of(case) in folds]
    for label in _CLASSES:
        require_patients([case for case in training if case.label == label], f"labelled {label}")

    work = partial(measure_cases, recipe=recipe.name, modality=recipe.modality)
    measured = list(in_batches(work, cases, title="Measuring", scheduler=scheduler))
    # Where further masks or rows mark other lesions, a mark away from this one may lie on those.
    partly_marked = {c for c in cases if len(c.masks) > 1 or rows_by_image[c.image] > 1}
    learned = [
        (case, example)
        for case, each in zip(cases, measured, strict=True)
        for example in each.examples
        if patient_of(case) in folds
        and (example.label or (case not in partly_marked and _learns_false_marks(recipe)))
    ]
    for label in _CLASSES:
        found = [case for case, example in learned if example.label == label]
        require_patients(found, f"with a {label} finding to measure")
    names = list(learned[0][1].measured.radiomics)
    table = table_of([example.measured for _, example in learned], names)
    target = np.array([example.label == "malignant" for _, example in learned])
    patients = [patient_of(case) for case, _ in learned]
    fold = np.array([folds[patient] for patient in patients])
    trainer = Trainer(
        recipe.members, table, target, weight=_weights(patients), fold=fold, seed=seed
    )
    # The ensemble without no fold is the one that ships, and the one for test and outside cases.
    ensembles = {f: trainer.fit(without=f) for f in tqdm([*range(FOLDS), None], "Fitting")}

    rows = [
        identify(case, folds) | row
        for case, each in zip(cases, measured, strict=True)
        for row in _predictions(each, ensembles[folds.get(patient_of(case))], names)
        if not (row["outline"] is Outline.FALSE_MARK and case in partly_marked)
    ]
    final = ensembles[None]
    save_ensemble(out, final, names, _distributions(final, table, target, names))
    pd.DataFrame(rows).to_csv(out / PREDICTIONS, index=False, float_format="%.5f")
    write_card(out, _card(out.name, recipe, training, seed, tested=len(training) < len(cases)))


def _learns_false_marks(recipe: Recipe) -> bool:
    """A false mark in a mammogram teaches normal tissue. In ultrasound it is too often a shadow
    or another part of the lesion to be called benign."""
    return recipe.modality is Modality.MAMMOGRAM


def _weights(patients: Sequence[str]) -> np.ndarray:
    """Many images of one patient tell less than as many of different patients."""
    counts = Counter(patients)
    weights = np.array([counts[patient] ** -0.5 for patient in patients])
    return weights / weights.mean()


def _predictions(measured: Measured, ensemble: Ensemble, names: Sequence[str]) -> Iterator[Row]:
    def scored(example: Example) -> Row:
        members = ensemble.predict(table_of([example.measured], names))
        probabilities = {name: float(each[0]) for name, each in members.items()}
        return probabilities | {"answer": ensemble.thresholds.suspicion(probabilities[ENSEMBLE])}

    scores = {example: scored(example) for example in measured.examples}
    # An image in which nothing was found counts as the lowest score, and so as a missed cancer.
    nothing = dict.fromkeys([*ensemble.members, ENSEMBLE], 0.0) | {"answer": "no finding"}
    for outline in measured.outlines:
        own = [row for example, row in scores.items() if example.outline is outline]
        highest = max(own, key=lambda row: row[ENSEMBLE], default=nothing)
        yield {"outline": outline, "annotated": measured.annotated} | highest
    for example, row in scores.items():
        if example.label in (None, "normal"):
            mark = {"label": "normal", "outline": Outline.FALSE_MARK}
            yield mark | {"annotated": measured.annotated} | row


def _distributions(
    ensemble: Ensemble, table: Table, target: Target, names: Sequence[str]
) -> Distributions:
    classes: Mapping[str, Target] = {"benign": ~target, "malignant": target}
    return {
        names[column]: {
            label: np.percentile(table[RADIOMICS][rows, column], PERCENTILES).tolist()
            for label, rows in classes.items()
        }
        for column in cast(Trees, ensemble.members[TREES]).columns
    }


def _card(name: str, recipe: Recipe, cases: Sequence[Case], seed: int, *, tested: bool) -> Card:
    by_group = " (BUSI: by duplicate group)" * any(case.source == "BUSI" for case in cases)
    split = (
        f"{FOLDS}-fold cross-validation by patient{by_group}. Scaling, selection, calibration and "
        "thresholds are fitted inside the training folds."
    ) + " Test and outside cases are scored by the final model, which never saw them." * tested
    return Card(
        name=name,
        kind="classifier",
        modality=recipe.modality,
        recipe=recipe.name,
        summary=recipe.summary,
        intended_input=recipe.intended_input,
        split=split,
        known_failures=list(recipe.known_failures),
        sources=sources_of(cases),
        backbones=[hub_id(backbone) for backbone in recipe.backbones],
        seed=seed,
    )
