from collections import Counter
from dataclasses import replace
from pathlib import Path

import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from breastfusion.cards import models_root, read_card, shipped_models
from breastfusion.datasets.case import Case
from breastfusion.datasets.discovery import find_cases
from breastfusion.datasets.folds import FOLDS, assign_folds, draw_folds, is_for_training, patient_of
from breastfusion.datasets.public import bach
from breastfusion.errors import InputError


@pytest.fixture(scope="module")
def public(real_data):
    return find_cases(real_data)


def test_public_sets_have_their_published_counts(public):
    labels = Counter((case.source, case.label) for case in public if case.curated)
    for source, counts in {
        "BUSI": [296, 161, 72],
        "BrEaST": [154, 98, 4],
        "BreakHis": [303, 369, 0],
        "mini-MIAS": [63, 52, 207],
        "BUS-BRA": [134, 54, 0],
        "Shenzhen": [134, 159, 0],
        "CDD-CESM": [0, 166, 0],
        "TNBC": [0, 50, 0],
        "BreCaHAD": [0, 30, 0],
    }.items():
        assert [labels[source, label] for label in ("benign", "malignant", "normal")] == counts
    patients = Counter(key[:2] for key in {(c.source, c.split, c.patient) for c in public})
    assert patients["CBIS-DDSM", "train"] == 592
    assert patients["CBIS-DDSM", "test"] == 201
    assert patients["BreakHis", None] == 56
    assert patients["mini-MIAS", "outside"] == 161


def test_stored_folds_cover_the_training_patients_and_no_others(public):
    cards = (read_card(folder) for name, folder in shipped_models().items() if name != "recogniser")
    learned = {source.name for card in cards for source in card.sources}
    known = [case for case in public if case.source in learned and is_for_training(case)]
    stored = pd.read_csv(models_root() / "folds.csv").patient
    # BACH's terms keep it out of the test data.
    assert set(stored[~stored.str.startswith("BACH/")]) == set(map(patient_of, known))


def test_no_stored_fold_of_breakhis_rests_on_one_patient(public):
    cases = [case for case in public if case.source == "BreakHis"]
    folds = assign_folds(cases)
    assert folds == draw_folds(cases)
    benign = {patient_of(case) for case in cases if case.label == "benign"}
    assert sorted(Counter(map(folds.get, benign)).values()) == [2, 3, 3, 3, 3]


@pytest.mark.parametrize("first", [0, 1])
def test_one_of_bachs_stored_folds_is_the_patient_aware_validation_set(first, tmp_path):
    for letters in ("b", "is", "iv", "n"):
        (tmp_path / letters).mkdir()
        for number in range(first, first + 100):
            (tmp_path / letters / f"{letters}{number:03}.tif").touch()
    cases = find_cases(tmp_path)
    folds = assign_folds(cases)
    # As kaiko-ai/eva lists them.
    ranges = (41, 59), (60, 90), (139, 169), (240, 258), (260, 273), (345, 368)
    held_out = {number for number, case in enumerate(cases) if folds[patient_of(case)] == 0}
    assert held_out == {number for each in ranges for number in range(*each)}
    assert {cases[number].patient for number in held_out} == set(bach.ABOUT.validation_patients)
    assert (cases[100].name, cases[100].label, cases[100].subtype) == (
        "is001",
        "malignant",
        "in situ",
    )


def test_class_folders_give_labels_and_masks(tmp_path):
    for name in ("Benign/a.png", "Benign/a_mask.png", "malignant/b.JPG", "notes.txt", ".c.png"):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).touch()
    assert [(case.name, case.label, len(case.masks)) for case in find_cases(tmp_path)] == [
        ("Benign/a.png", "benign", 1),
        ("malignant/b.JPG", "malignant", 0),
    ]


@given(st.lists(st.integers(1, 90), min_size=FOLDS, max_size=30))
def test_every_fold_gets_as_many_patients_whatever_the_order(sizes):
    cases = [
        Case(f"{patient}-{image}", Path(), "own", patient=str(patient), label="benign")
        for patient, size in enumerate(sizes)
        for image in range(size)
    ]
    patients = Counter(draw_folds(cases).values())
    assert len(patients) == FOLDS
    assert max(patients.values()) - min(patients.values()) <= 1
    assert draw_folds(cases[::-1]) == draw_folds(cases)


def test_a_patient_on_both_sides_of_a_split_is_refused():
    case = Case("a", Path(), "own", patient="7", split="train")
    with pytest.raises(InputError, match="both the training and the test split"):
        assign_folds([case, replace(case, name="b", split="test")])
