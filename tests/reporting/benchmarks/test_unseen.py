import pytest

from breastfusion.evaluation.classifier import read_classifier
from breastfusion.evaluation.track_record import track_record
from breastfusion.learning.roi_source import RoiSource
from breastfusion.reporting.benchmarks.unseen import headlines, physicians_table, unseen_table
from tests.model_folders import scored, write_model

# The source, label, score, answer, and three physicians' calls.
CASES = [
    ("East", "malignant", 0.9, "higher", "MMM"),
    ("East", "malignant", 0.1, "lower", "MMB"),
    ("East", "benign", 0.3, "uncertain", "MBB"),
    ("East", "benign", 0.05, "lower", "MBB"),
    ("West", "malignant", 0.4, "uncertain", ""),
    ("West", "benign", 0.0, "no finding", ""),
    ("Cancers", "malignant", 0.8, "higher", ""),
]


@pytest.fixture
def folder(tmp_path):
    rows = [
        scored(f"c{number}", label, score, source=source, split=split, answer=answer)
        | {"physicians": calls}
        for split in ("left-out source", "cross-validation")
        for number, (source, label, score, answer, calls) in enumerate(CASES)
    ]
    return write_model(tmp_path, rows)


def test_each_left_out_source_is_counted_and_their_aucs_averaged(folder):
    model = read_classifier(folder)
    rows = {row["Source"]: row for row in unseen_table(model).rows}
    assert [rows[name]["AUC"].value for name in ("East", "West", "All")] == [0.75, 1, 0.875]
    assert rows["All"]["Images"] == 7
    assert rows["All"]["Cancers reassured"].value == 1 / 4
    assert rows["All"]["Benign cleared"].value == 2 / 3
    assert [each.estimate.value for each in headlines(model)] == [0.875]


def test_the_model_stands_beside_the_physicians_who_read_the_same_images(folder):
    rows = physicians_table(read_classifier(folder)).rows
    rates = {row["Reader"]: (row["Sensitivity"].value, row["Specificity"].value) for row in rows}
    assert rates == {
        "Model, higher suspicion": (0.5, 1),
        "Model, intermediate as well": (0.5, 0.5),
        "The physicians' majority": (1, 1),
        "Physician 1": (1, 0),
        "Physician 2": (1, 1),
        "Physician 3": (0.5, 1),
    }


def test_a_verdicts_record_is_from_left_out_sources_with_both_classes(folder):
    record = track_record(folder, RoiSource.AUTOMATIC)
    assert (record.split, record.sources) == ("left-out source", ("East", "West"))
    assert record.answers["higher"] == (1, 1)
