import json

import numpy as np
import pandas as pd
import pytest
from scipy.stats import chi2, studentized_range
from sklearn.metrics import roc_auc_score

from breastfusion.evaluation import comparisons
from breastfusion.evaluation.document import classifiers_in
from breastfusion.evaluation.leaderboards import boards_of
from breastfusion.evaluation.paired_scores import Level, PairedScores
from breastfusion.evaluation.paired_tables import paired_table, pairs_of
from breastfusion.evaluation.ranking import drawn_blocks, rank
from breastfusion.evaluation.task import POSITIVE
from tests.model_folders import scored, write_all_models, write_model, write_published_models

pytestmark = pytest.mark.filterwarnings("error")


def boards_in(root):
    folders = {folder.name: folder for folder in sorted(root.iterdir(), reverse=True)}
    return {(board.source, board.name): board for board in boards_of(classifiers_in(folders))}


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
    assert patches.paired_scores(["patches"]).size == "30 images (20 abnormal), 30 patients"


def test_a_leaderboard_is_on_the_cases_of_all_and_a_pair_on_its_own(root, boards):
    board = boards["CBIS-DDSM", "test split, unaided"]
    names = list(board.entries)
    table = comparisons.leaderboard(board, names, Level.IMAGE)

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

    tests = comparisons.paired_tests(board, names, Level.IMAGE).rows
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


def contest_of(truth, patients=None, **scores):
    patients = np.arange(len(truth)) if patients is None else patients
    cases = pd.DataFrame({"source": "A", "patient": patients, POSITIVE: truth})
    return PairedScores(cases, pd.DataFrame(scores))


def test_the_reading_is_of_the_first_against_each():
    rng, truth = np.random.default_rng(0), np.arange(600) % 2 == 0
    first = truth + rng.normal(size=600)
    others = {"worse": rng.normal(size=600), "better": first + truth}
    others |= {"alike": first + rng.normal(size=600) / 30, "unrelated": first.reshape(-1, 2)[::-1]}
    paired_scores = contest_of(
        truth, first=first, **{name: s.ravel() for name, s in others.items()}
    )
    readings = [row["Reading"] for row in paired_table(pairs_of(paired_scores), "Model").rows]
    assert readings == ["higher", "lower", "equivalent", "undecided"]


def test_friedman_and_nemenyi_of_an_order_that_every_fold_agrees_on():
    truth = np.tile([True, True, False, False], 5)
    areas = {"middle": [4, 2, 3, 1], "best": [4, 3, 2, 1], "worst": [1, 2, 3, 4]}
    paired_scores = contest_of(truth, **{name: scores * 5 for name, scores in areas.items()})
    paired_scores.cases["fold"] = np.arange(20) // 4

    ranking = rank(paired_scores)

    assert list(ranking.mean_ranks.items()) == [("best", 1), ("middle", 2), ("worst", 3)]
    assert (ranking.statistic, ranking.p_value) == pytest.approx((10, chi2.sf(10, 2)))
    # Demšar 2006: a gap in mean rank has the standard error sqrt(k(k + 1) / 6N).
    expected = studentized_range.sf(np.sqrt(2) * 2 / np.sqrt(3 * 4 / 30), 3, np.inf)
    assert ranking.pair_p_values["best"]["worst"] == pytest.approx(expected)
    assert rank(paired_scores.between(["best", "worst"])) is None


def test_drawn_blocks_keep_a_patient_whole_and_share_out_the_classes():
    patients = np.arange(30).repeat(3)
    truth = patients < 10
    blocks = drawn_blocks(contest_of(truth, patients, only=np.zeros(90)))
    assert (pd.Series(blocks).groupby(patients).nunique() == 1).all()
    assert np.bincount(blocks[truth]).tolist() == [6] * 5
