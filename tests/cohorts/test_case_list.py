import shutil

import cv2
import msgspec
import pandas as pd
import pytest

from breastfusion.cohorts import cohort
from breastfusion.cohorts.case_list import CaseCorrection, Corrections, read_cohort, training_cases
from breastfusion.cohorts.cohort import CONFLICT, COPY, REMOVED, UNLABELLED, UNREADABLE
from breastfusion.cohorts.subgroups import levels, usual_subgroups
from breastfusion.imaging.reading import read_scan
from breastfusion.imaging.scan import Modality
from tests.own_cohorts import ULTRASOUND, checked, outline, picture, table


def read(place, uploaded=False, **corrections):
    return read_cohort(place, Corrections(**corrections), uploaded=uploaded)


def test_columns_are_found_by_their_content_and_the_others_are_kept(tmp_path):
    a, b = picture(tmp_path / "scans/a.png", 0), picture(tmp_path / "scans/b.png", 1)
    rows = (
        ("Nr", "Bild", "Befund", "Größe"),
        (1, "a", "Benign", "1,5"),
        (2, "B.png", "MALIGNANT", ""),
    )
    listed = read(table(tmp_path / "t.csv", ["Study"], *rows))
    assert listed.columns == {"image": "Bild", "label": "Befund"}
    assert [(c.image, c.label) for c in listed.cases.values()] == [(a, "benign"), (b, "malignant")]
    assert listed.cases["a"].columns == (("Nr", "1"), ("Größe", "1,5"))
    assert len(listed.notes) == 3


def test_zeros_and_ones_under_another_heading_are_not_taken_for_labels(tmp_path):
    picture(tmp_path / "a.png", 0), picture(tmp_path / "b.png", 1)
    place = table(tmp_path / "t.csv", ("image", "smoker"), ("a.png", 0), ("b.png", 1))
    assert [case.label for case in read(place).cases.values()] == [None, None]
    chosen = read(place, columns={"label": "smoker"})
    assert [case.label for case in chosen.cases.values()] == ["benign", "malignant"]


def test_numbers_give_way_to_labels_that_are_spelled_out_and_their_meaning_is_told(tmp_path):
    picture(tmp_path / "a.png", 0), picture(tmp_path / "b.png", 1)
    rows = ("image", "class", "Diagnosis"), ("a.png", 1, "benign"), ("b.png", 0, "malignant")
    assert read(table(tmp_path / "t.csv", *rows)).columns["label"] == "Diagnosis"
    [note] = read(table(tmp_path / "t.csv", *(row[:2] for row in rows))).notes
    assert "0 as benign and 1 as malignant" in note


def test_a_table_of_something_else_does_not_stop_class_folders(tmp_path):
    picture(tmp_path / "benign/a.png", 0)
    table(tmp_path / "scanner-log.csv", ("when", "what"), ("9:00", "on"))
    listed = read(tmp_path)
    assert listed.cases["benign/a.png"].label == "benign" and "scanner-log.csv" in listed.notes[0]


@pytest.mark.parametrize("every", [2, 40])
def test_a_few_images_of_another_kind_are_noticed(tmp_path, monkeypatch, every):
    for number in range(40):
        path = picture(tmp_path / f"benign/{number}.png", number)
        if number % every == 1:
            cv2.imwrite(str(path), cv2.imread(str(path))[:, :60])

    def kinds(cases):
        narrow = (read_scan(case.image).shape[1] == 60 for case in cases)
        return [Modality.MAMMOGRAM if each else Modality.ULTRASOUND for each in narrow]

    monkeypatch.setattr(cohort, "_kinds", kinds)
    checks = cohort.check(list(read(tmp_path).cases.values()), recognise=True)
    assert [each.modality for each in checks.values()].count("mammogram") == 40 // every


def test_a_word_that_is_no_label_stops_all_until_it_is_explained(tmp_path):
    picture(tmp_path / "a.png", 0), picture(tmp_path / "b.png", 1)
    place = table(tmp_path / "t.csv", ("image", "label"), ("a.png", "1"), ("b.png", "2"))
    assert '"2", in the column "label"' in read(place).problem
    listed = read(place, labels={"1": "benign", "2": "malignant"})
    assert listed.problem is None
    assert [(c.label, c.columns) for c in listed.cases.values()] == [
        ("benign", (("label", "1"),)),
        ("malignant", (("label", "2"),)),
    ]


def test_a_missing_image_does_not_take_another_studys_namesake(tmp_path):
    picture(tmp_path / "a.png", 0), picture(tmp_path / "old study/b.png", 1)
    listed = read(table(tmp_path / "t.csv", ["image"], ["a.png"], ["b.png"]))
    assert listed.cases["a.png"].problem is None
    assert 'fits "b.png"' in listed.cases["b.png"].problem


def test_an_uploaded_table_reaches_only_its_own_uploads(tmp_path):
    secret, folder = picture(tmp_path / "secret.png", 0), tmp_path / "files"
    own, _ = picture(folder / "a.png", 1), picture(folder / "b.png", 2)
    written = ["C:\\study\\a.png", str(secret), "../secret.png", "left/b.png", "right/b.png"]
    table(folder / "t.csv", ["image"], *([each] for each in written))
    first, *others = read(folder, uploaded=True).cases.values()
    assert first.image == own
    assert all(case.problem and not case.image.exists() for case in others)


def test_folders_say_what_the_table_has_no_column_for(tmp_path):
    for number, name in enumerate(["benign/a", "malignant/b", "malignant/c"]):
        picture(tmp_path / f"{name}.png", number)
    mask = outline(tmp_path / "benign/a_mask.png")
    table(tmp_path / "t.csv", ("file name", "patient"), ("a.png", "P1"), ("b.png", "P2"))
    listed = read(tmp_path)
    assert [(c.label, c.patient, c.masks) for c in listed.cases.values()] == [
        ("benign", "P1", (mask,)),
        ("malignant", "P2", ()),
    ]
    assert 'does not list 1 of the images, such as "malignant/c.png"' in listed.notes[-1]
    assert len(read(tmp_path, table="").cases) == 3

    table(tmp_path / "u.csv", ("image", "label"), ("a.png", "malignant"))
    assert "several tables (t.csv, u.csv)" in read(tmp_path).problem
    assert "give different labels for 1" in read(tmp_path, table="u.csv").notes[-2]


def test_a_column_that_only_training_reads_stops_nothing(tmp_path):
    picture(tmp_path / "a.png", 0)
    listed = read(table(tmp_path / "t.csv", ("image", "side"), ("a.png", "both")))
    assert listed.cases["a.png"].problem is None
    assert listed.cases["a.png"].columns == (("side", "both"),)


@pytest.fixture
def flawed(tmp_path):
    for number, name in enumerate("abcd"):
        picture(tmp_path / f"{name}.png", number)
    shutil.copy(tmp_path / "a.png", tmp_path / "a2.png")
    shutil.copy(tmp_path / "b.png", tmp_path / "b2.png")
    (tmp_path / "e.png").write_text("no picture")
    rows = "a,B,P1", "a2,B,P2", "b,B,P3", "b2,M,P3", "c,M,P2", "d,,", "e,M,", "c,M,P2"
    cells = (row.replace(",", ".png,", 1).split(",") for row in rows)
    return table(tmp_path / "t.csv", ("image", "label", "patient"), *cells)


def test_copies_conflicts_and_faults_are_left_out_and_copies_join_patients(flawed):
    rows = checked(flawed).table
    assert list(rows.left_out) == ["", COPY, CONFLICT, CONFLICT, "", UNLABELLED, UNREADABLE, COPY]
    assert rows.note[2] == "b2.png is malignant."
    assert rows.patient[0] == rows.patient[4] != rows.patient[2]
    assert rows.patient[5].startswith("no-id-")


def test_her_corrections_settle_a_conflict(flawed):
    cases = {"b2.png": CaseCorrection(left_out=True), "d.png": CaseCorrection("normal", "P3")}
    rows = checked(flawed, msgspec.structs.replace(ULTRASOUND, cases=cases)).table
    assert list(rows.left_out[2:6]) == ["", REMOVED, "", ""]
    assert (rows.label[5], rows.patient[5]) == ("normal", rows.patient[2])


def test_whatever_may_name_a_patient_is_no_subgroup_unless_she_chooses_it():
    patients = pd.Series([f"p{n // 3}" for n in range(24)])
    columns = pd.DataFrame(
        {
            "Nom": patients.str.upper(),
            "Seen": [f"2024-0{1 + n % 3}-01" for n in range(24)],
            "Akte": [str(700100 + 13 * n) for n in range(24)],
            "Zeile": [str(n) for n in range(24)],
            "Hospital record": [str(4711 + 137 * (n // 3)) for n in range(24)],
            "Frau": [f"Anna {n // 4}" for n in range(24)],
            "Radiologist": ["A", "B"] * 12,
            "StudyID": ["a", "b"] * 12,
            "Age": [str(30 + n * 7 % 41) for n in range(24)],
            "Scanner": ["GE", "ge ", "Philips", "n/a"] * 6,
        }
    )
    columns.loc[0, "Age"] = ">89"
    for known in patients, pd.Series(range(24)):
        assert usual_subgroups(columns, known) == ["Age", "Scanner"]
    assert levels(columns.Scanner).value_counts().to_dict() == {
        "GE": 12,
        "Philips": 6,
        "not stated": 6,
    }
    assert list(levels(pd.Series([*"123456789", ""])).unique()) == [
        "1 to 3",
        "4 to 6",
        "7 to 9",
        "not stated",
    ]


def test_training_reads_a_folders_table_only_where_the_folders_give_no_label(tmp_path):
    image = picture(tmp_path / "scans/a.png", 0)
    table(tmp_path / "t.csv", ("Bild", "label"), ("a.png", "malignant"))
    for place in tmp_path, tmp_path / "t.csv":
        assert [(c.image, c.label) for c in training_cases(place, print)] == [(image, "malignant")]
    image.parent.rename(tmp_path / "benign")
    assert [case.label for case in training_cases(tmp_path, print)] == ["benign"]
