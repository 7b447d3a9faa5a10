"""Folds by patient. Those of the public sets are stored, so that all models share them."""

import random
from collections import Counter
from collections.abc import Sequence

import pandas as pd

from breastfusion.cards import models_root
from breastfusion.datasets.case import OUTSIDE, Case
from breastfusion.errors import InputError

FOLDS = 5
SEED = 0
MIN_PATIENTS = FOLDS


def is_for_training(case: Case) -> bool:
    return case.curated and case.split not in ("test", OUTSIDE)


def patient_of(case: Case) -> str:
    """Unique across sources. An image with no patient counts as a patient of its own."""
    return case.joined_to or f"{case.source}/{case.patient or case.name}"


def assign_folds(cases: Sequence[Case]) -> dict[str, int]:
    """The fold of each patient who has a case to train on."""
    training = [case for case in cases if is_for_training(case)]
    tested = {patient_of(case) for case in cases if case.split == "test"}
    if both := sorted(tested & {patient_of(case) for case in training}):
        raise InputError(
            f"{len(both)} patients have images in both the training and the test split, which "
            "would make the test too easy. Put each patient's images on one side."
        )
    stored = pd.read_csv(models_root() / "folds.csv", index_col="patient")["fold"]
    folds = {p: int(stored[p]) for p in map(patient_of, training) if p in stored.index}
    return folds | draw_folds([case for case in training if patient_of(case) not in folds])


def source_folds(cases: Sequence[Case]) -> dict[str, int]:
    """A fold for each source, by patient. One who is in two sources goes with the first."""
    sources = {patient_of(case): case.source for case in reversed(cases)}
    names = sorted(set(sources.values()))
    return {patient: names.index(source) for patient, source in sources.items()}


def draw_folds(cases: Sequence[Case]) -> dict[str, int]:
    """Evens out the patients of each source and label, and only then their images: a fold that
    one patient fills can neither stop a network nor test it."""
    by_gravity = sorted(cases, key=lambda case: (case.label == "malignant", case.label == "benign"))
    kinds = {patient_of(case): (case.source, case.label) for case in by_gravity}
    sizes = Counter(map(patient_of, cases))
    patients = sorted(kinds)
    random.Random(SEED).shuffle(patients)
    placed: Counter[tuple[object, int]] = Counter()
    images = placed.copy()
    folds = {}
    for patient in sorted(patients, key=lambda each: -sizes[each]):
        kind = kinds[patient]
        fold = min(range(FOLDS), key=lambda each: (placed[kind, each], images[kind, each]))
        folds[patient] = fold
        placed[kind, fold] += 1
        images[kind, fold] += sizes[patient]
    return folds


def require_patients(cases: Sequence[Case], kind: str) -> None:
    """Every fold needs patients to be tested on, and more to be trained on."""
    count = len(set(map(patient_of, cases)))
    if count < MIN_PATIENTS:
        raise InputError(
            f"Training needs at least {MIN_PATIENTS} patients {kind}, and the data has {count}."
        )
