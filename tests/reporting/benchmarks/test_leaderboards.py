import json

import pandas as pd
import pytest
from sklearn.metrics import roc_auc_score

from breastfusion.evaluation.paired_scores import Level
from breastfusion.reporting.benchmarks.document import classifiers_in
from breastfusion.reporting.benchmarks.leaderboards import leaderboards
from breastfusion.reporting.benchmarks.paired import size_in_words
from tests.model_folders import scored, write_all_models, write_model, write_published_models

pytestmark = pytest.mark.filterwarnings("error")


def boards_in(root):
    folders = {folder.name: folder for folder in sorted(root.iterdir(), reverse=True)}
    boards = leaderboards(classifiers_in(folders).items())
    return {(board.source, board.name): board for board in boards}


@pytest.fixture(scope="module")
def root(tmp_path_factory):
    return write_published_models(write_all_models(tmp_path_factory.mktemp("models")))


@pytest.fixture(scope="module")
def boards(root):
    return boards_in(root)


def test_models_meet_only_where_they_had_the_same_task_and_help(boards):
    met = {key: list(board.entries) for key, board in boards.items() if len(board.entries) > 1}
    assert met == {
        ("BreakHis", "held-out cases, unaided"): ["histology", "tuned"],
        ("BUSI", "cross-validation, unaided"): ["ultrasound", "three-classes"],
        ("CBIS-DDSM", "test split, unaided"): ["mammogram", "screening-again", "screening"],
        ("CBIS-DDSM", "test split, lesion crop"): ["mammogram", "selecting"],
    }
    patches = boards["mini-MIAS", "cross-validation, lesion crop, normal against abnormal"]
    size = size_in_words(patches.paired_scores(["patches"]))
    assert size == "30 images (20 abnormal), 30 patients"


def test_a_leaderboard_is_on_the_cases_of_all_and_a_pair_on_its_own(root, boards):
    board = boards["CBIS-DDSM", "test split, unaided"]
    names = list(board.entries)
    table = board.leaderboard(names, Level.IMAGE)

    assert "the same 48 images (16 malignant), 24 patients" in table.note
    shared = pd.read_csv(root / "screening/predictions.csv").case
    expected = {}
    for name in names:
        rows = pd.read_csv(root / name / "predictions.csv")
        rows = rows[(rows.split == "test") & rows.outline.isin(["automatic", "whole"])]
        rows = rows[rows.case.isin(shared)]
        expected[name] = roc_auc_score(rows.label == "malignant", rows.ensemble)
    assert {row["Model"]: row["AUC"].value for row in table.rows} == pytest.approx(expected)
    assert [row["Model"] for row in table.rows] == sorted(expected, key=expected.get, reverse=True)

    tests = board.paired_tests(names, Level.IMAGE).rows
    assert [row["Images"] for row in tests] == [60, 48]
    difference = expected["mammogram"] - expected["screening"]
    assert tests[1]["AUC difference"].value == pytest.approx(difference)


def test_cases_are_paired_by_name_whatever_their_order(tmp_path):
    rows = [scored(f"c{n}", ("benign", "malignant")[n % 2], n / 10) for n in range(1, 9)]
    write_model(tmp_path / "a", rows)
    write_model(tmp_path / "b", rows[::-1])
    (board,) = boards_in(tmp_path).values()
    scores = board.paired_scores(["a", "b"]).scores
    assert scores.a.tolist() == scores.b.tolist() == [n / 10 for n in range(1, 9)]


def test_two_users_images_of_one_name_are_not_one_case(tmp_path):
    rows = [scored("1.png", "benign", 0.1), scored("2.png", "malignant", 0.9)]
    for name, marks in {"a": "01", "b": "23", "c": "01"}.items():
        known = {"Phantoms/1.png": marks[0], "Phantoms/2.png": marks[1]}
        (write_model(tmp_path / name, rows) / "fingerprints.json").write_text(json.dumps(known))
    met = {name: list(board.entries) for (_, name), board in boards_in(tmp_path).items()}
    assert met == {
        "cross-validation, unaided": ["c", "a"],
        "cross-validation, unaided, set 2": ["b"],
    }
