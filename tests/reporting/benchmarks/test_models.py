import csv
import io
import math

import pandas as pd
import pytest

from breastfusion.evaluation.intervals import Estimate
from breastfusion.evaluation.predictions import read_predictions
from breastfusion.evaluation.segmentation import froc
from breastfusion.reporting.benchmarks.models import headlines, model_tables
from breastfusion.reporting.benchmarks.tables import as_spreadsheet
from tests.model_folders import marked, outlined, scored, write_model

pytestmark = pytest.mark.filterwarnings("error")


def column(folder, title, name):
    (table,) = (table for table in model_tables(folder) if table.title == title)
    cells = [row[name] for row in table.rows]
    return [cell.value if isinstance(cell, Estimate) else cell for cell in cells]


@pytest.fixture
def ultrasound(tmp_path):
    busi = {"source": "BUSI"}
    rows = [
        scored("m1", "malignant", 0.9, outline="supplied", **busi),
        scored("b1", "benign", 0.1, outline="supplied", **busi),
        scored("m1", "malignant", 0.9, annotated=True, **busi),
        scored("b1", "benign", 0.3, annotated=True, **busi),
        scored("m2", "malignant", 0, **busi),
        scored("b2", "benign", 0.1, **busi),
        scored("n1", "normal", 0, **busi),
        scored("n2", "normal", 0.95, **busi),
        *(scored("n2", "normal", p, outline="false mark", **busi) for p in (0.95, 0.3, 0.1)),
    ]
    return write_model(tmp_path, rows)


def test_auc_is_of_lesions_and_counts_an_unfound_cancer_against_the_model(ultrasound):
    assert column(ultrasound, "AUC", "Outline") == ["automatic", "supplied"]
    assert column(ultrasound, "AUC", "Images") == [4, 2]
    assert column(ultrasound, "AUC", "Ensemble") == [0.5, 1]
    assert column(ultrasound, "Answers", "No finding") == ["1 of 1", "none"]
    note = model_tables(ultrasound)[0].note
    assert "scores 0" in note
    assert "alone reveal the diagnosis" in note


def test_the_headline_is_the_automatic_outline(ultrasound):
    (headline,) = headlines(ultrasound)
    assert (headline.measure, headline.estimate.value) == ("AUC, automatic outline", 0.5)


def test_calipers_divide_the_figures(ultrasound):
    title = "With and without calipers"
    assert column(ultrasound, title, "Calipers or text")[:2] == ["without", "with"]
    assert column(ultrasound, title, "AUC")[:2] == [0, 1]


def test_false_marks_and_normal_images_are_counted_apart(ultrasound):
    called = column(ultrasound, "False marks and normal images", "Called higher")
    assert called == ["1 of 3", "1 of 2"]


def test_histology_is_also_averaged_by_patient(tmp_path):
    rows = [scored(f"m{p}", "malignant", p, patient="m") for p in (0.2, 0.9)]
    rows += [scored(f"b{p}", "benign", p, patient="b") for p in (0.1, 0.7)]
    folder = write_model(tmp_path, rows, modality="histology")
    assert column(folder, "AUC", "Ensemble") == [0.75]
    assert column(folder, "By patient", "AUC, ensemble") == [1]
    assert column(folder, "By patient", "Accuracy") == [1]


def test_a_breast_has_its_highest_view(tmp_path):
    views = [("a", "L", "malignant", 0.7), ("a", "L", "malignant", 0), ("a", "R", "benign", 0.6)]
    views += [("b", "L", "benign", 0.4), ("b", "L", "benign", 0.45), ("b", "R", "benign", 0.8)]
    rows = [
        scored(f"c{score}", label, score, patient=patient) | {"side": side}
        for patient, side, label, score in views
    ]
    folder = write_model(tmp_path, rows, modality="mammogram")
    assert column(folder, "By breast", "Breasts") == [4]
    assert column(folder, "By breast", "AUC, ensemble") == pytest.approx([2 / 3])
    assert column(folder, "By patient", "AUC, ensemble") == [0]


def test_radiologists_are_compared_where_they_gave_a_degree_of_suspicion(tmp_path):
    cases = [("malignant", "5", 0.9), ("malignant", "4a", 0.1), ("benign", "4b", 0.3)]
    cases += [
        ("benign", "2", 0.05),
        ("benign", "0", 0.99),
        ("malignant", "6", 0),
        ("benign", "", 1),
    ]
    rows = [scored(f"c{p}", label, p) | {"birads": birads} for label, birads, p in cases]
    folder = write_model(tmp_path, rows)
    expected = {"Images": 4, "AUC, model": 0.75, "AUC, radiologists": 0.75}
    expected |= {"Sensitivity, model": 0.5, "Sensitivity, radiologists": 1}
    expected |= {"Specificity, model": 0.5, "Specificity, radiologists": 0.5}
    (table,) = (each for each in model_tables(folder) if each.title == "Beside the radiologists")
    (row,) = table.rows
    assert {name: getattr(row[name], "value", row[name]) for name in expected} == expected


def test_subgroups_divide_the_figures(tmp_path):
    cases = [("100×", "malignant", 0.9), ("100×", "benign", 0.1), ("40×", "malignant", 0.2)]
    rows = [scored(f"c{p}", label, p) | {"magnification": power} for power, label, p in cases]
    folder = write_model(tmp_path, [*rows, scored("unknown", "benign", 0.5)])
    assert column(folder, "Subgroups", "Subgroup") == ["40×", "100×"]
    assert column(folder, "Subgroups", "Sensitivity") == [0, 1]


def test_dice_is_over_lesion_images_with_the_unfound_ones(tmp_path):
    rows = [
        outlined("a", 0.8),
        outlined("a", 0.9, given="box"),
        outlined("b", 0, findings=0),
        outlined("b", 0.7, given="box"),
        *(outlined(f"n{n}", None, findings=n // 3) for n in range(4)),
        outlined("a", 0.3, method="Classical"),
    ]
    folder = write_model(tmp_path, rows, kind="segmenter")
    expected = {
        "Lesion images": [2, 1],
        "Dice, unaided": [0.4, 0.3],
        "Dice, given a box": [0.8, math.nan],
        "Lesions with no clear finding": [0.5, 0],
        "Normal with no clear finding": [0.75, math.nan],
    }
    for name, values in expected.items():
        assert column(folder, "Lesion outlines", name) == pytest.approx(values, nan_ok=True)
    assert [each.estimate.value for each in headlines(folder)] == [0.4]


@pytest.fixture
def detector(tmp_path):
    rows = [
        # Two marks on the first mass, and one too faint to show on the second.
        *marked("two masses", 2, [(0.9, 1), (0.8, 1), (0.3, 2)]),
        *marked("one mass", 1, [(0.7, 0), (0.6, 1)]),
        *marked("no marks", 1, []),
        *marked("normal", 0, [(0.6, 0), (0.55, 0), (0.2, 0)]),
    ]
    return write_model(tmp_path, rows, kind="segmenter", modality="mammogram")


def test_shown_marks_are_counted_once_a_mass(detector):
    assert column(detector, "Masses", "Masses found") == [2 / 4]
    assert column(detector, "Masses", "False marks per image") == [3 / 4]
    assert column(detector, "Masses", "False marks per normal image") == [2]


def test_froc_steps_once_for_each_confidence(detector):
    false_marks, found = froc(read_predictions(detector))
    assert (4 * false_marks).tolist() == [0, 0, 0, 1, 2, 3, 3, 4]
    assert (4 * found).tolist() == [0, 1, 1, 1, 2, 2, 3, 3]


def test_a_detector_with_no_marks_and_no_masses_has_figures(tmp_path):
    folder = write_model(tmp_path, marked("a", 0, []), kind="segmenter", modality="mammogram")
    assert math.isnan(*column(folder, "Masses", "Masses found"))
    assert column(folder, "Masses", "False marks per image") == [0]
    assert froc(read_predictions(folder)).x.tolist() == [0]


def test_names_stay_text_in_a_spreadsheet():
    rows = pd.DataFrame({"case": ["=1+1.png", "-left.png", "Øre, 2.png"], "x0": [-1, 2, 3]})
    lines = list(csv.reader(io.StringIO(as_spreadsheet(rows).decode("utf-8-sig"))))
    assert lines[1:] == [["'=1+1.png", "-1"], ["'-left.png", "2"], ["Øre, 2.png", "3"]]
