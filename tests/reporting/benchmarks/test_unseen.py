import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from breastfusion.cards import shipped_models
from breastfusion.evaluation.classifier import read_classifier
from breastfusion.evaluation.track_record import track_record
from breastfusion.learning.roi_source import RoiSource
from breastfusion.reporting.benchmarks.physicians import physicians_table
from breastfusion.reporting.benchmarks.questions import replies
from breastfusion.reporting.benchmarks.tables import OfHundred
from breastfusion.reporting.benchmarks.unseen import headlines, unseen_table
from tests.model_folders import scored, write_model

# The source, label, score, answer, and three physicians' calls.
CASES = [
    ("East", "malignant", 0.9, "higher", "MMM"),
    ("East", "malignant", 0.1, "lower", "MMB"),
    ("East", "benign", 0.3, "uncertain", "MBB"),
    ("East", "benign", 0.05, "lower", "MBB"),
    ("West", "malignant", 0.4, "uncertain", ""),
    ("West", "benign", 0.0, "no finding", ""),
    ("West", "normal", 0.0, "no finding", ""),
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


def replied(folder, cases, **where):
    """From each image's source, label and score."""
    rows = [
        scored(f"c{number}", label, score, source=source, split="outside", **where)
        for number, (source, label, score) in enumerate(cases)
    ]
    return replies(read_classifier(write_model(folder, rows)))


def test_sources_with_both_classes_are_counted_together_and_their_aucs_averaged(folder):
    model = read_classifier(folder)
    rows = {row["Source"]: row for row in unseen_table(model).rows}
    both = rows["East and West"]
    assert [row["AUC"].value for row in (rows["East"], rows["West"], both)] == [0.75, 1, 0.875]
    counts = [both[name] for name in ("Cancers missed", "Benign cleared", "Normal cleared")]
    assert counts == ["1 of 3", "2 of 3", "1 of 1"]
    assert rows["Cancers"]["Cancers missed"] == "0 of 1"
    assert [each.estimate.value for each in headlines(model)] == [0.875]


def test_the_questions_are_answered_in_whole_numbers(folder):
    said = replies(read_classifier(folder))
    assert said.missed.sentence == "Of 100 cancers, it missed 33."
    assert said.missed.detail.endswith(
        "Counted separately, for lack of the other class: 0 in 100 at Cancers."
    )
    assert said.cleared.sentence == "Of 100 benign lesions, it cleared 67."
    assert "2 of 3 images" in said.cleared.detail
    assert (said.missed.dots, said.cleared.dots) == ((33, 34, 33), (67, 33, 0))
    assert said.physicians == [
        "At East, 3 physicians missed 0 to 50 in 100 cancers and cleared 0 to 100 in 100 benign "
        "lesions. The model missed 50 and cleared 50."
    ]


def test_normal_tissue_is_no_benign_lesion_though_it_counts_in_the_auc(tmp_path):
    cases = {"malignant": 0.5, "benign": 0.7, "normal": 0.1}
    rows = [scored(label, label, score, split="outside") for label, score in cases.items()]
    (row,) = unseen_table(read_classifier(write_model(tmp_path, rows, modality="histology"))).rows
    assert (row["Benign cleared"], row["Normal cleared"]) == ("0 of 1", "1 of 1")
    assert row["AUC"].value == 0.5


def test_a_source_that_tuned_the_search_is_counted_apart(tmp_path):
    cases = [("East", "malignant", 0.1), ("East", "benign", 0.1)]
    said = replied(tmp_path, [*cases, ("CDD-CESM", "malignant", 0.9), ("CDD-CESM", "benign", 0.9)])
    assert (said.sources, said.missed.dots) == (["East"], (100, 0, 0))
    assert "was set on CDD-CESM" in " ".join(said.cautions)
    assert said.physicians == ["Not known: no physician's reading comes with CDD-CESM or East."]


def test_cancers_alone_answer_one_question_and_a_supplied_outline_is_owned_up_to(tmp_path):
    cases = [("East", "malignant", 0.1)] + [("East", "malignant", 0.9)] * 299
    said = replied(tmp_path, cases, outline="supplied")
    assert said.missed.sentence == "Of 100 cancers, it missed fewer than 1."
    assert said.missed.dots == (1, 0, 99)
    assert (said.cleared.sentence, said.cleared.dots) == (
        "No benign lesions were among these images.",
        None,
    )
    assert said.cautions == ["At East it did not search, and had a supplied outline."]


@given(st.integers(0, 2000), st.integers(0, 2000))
def test_only_none_reads_as_0_and_only_all_as_100(count, others):
    total = count + others
    figure = OfHundred(100 * count / max(total, 1), count=count, total=total).figure
    assert (figure == "0", figure == "100") == (count == 0 < others, others == 0 < count)


def test_the_shipped_ultrasound_models_answers_are_those_of_its_stored_cases():
    folder = shipped_models()["ultrasound"]
    rows = pd.read_csv(folder / "predictions.csv")
    rows = rows[(rows.split == "left-out source") & (rows.outline == "automatic")]
    shares = rows.answer.isin(["lower", "no finding"]).groupby(rows.label).mean()
    said = replies(read_classifier(folder))
    assert said.missed.sentence.endswith(f" {100 * shares.malignant:.0f}.")
    assert said.cleared.sentence.endswith(f" {100 * shares.benign:.0f}.")


def test_the_model_stands_beside_the_physicians_who_read_the_same_images(folder):
    rows = physicians_table(read_classifier(folder)).rows
    assert {row["Reader"]: (row["Cancers missed"], row["Benign cleared"]) for row in rows} == {
        "Model": ("1 of 2", "1 of 2"),
        "Model, if it cleared intermediate too": ("1 of 2", "2 of 2"),
        "Physicians' majority": ("0 of 2", "2 of 2"),
        "Physician 1": ("0 of 2", "0 of 2"),
        "Physician 2": ("0 of 2", "2 of 2"),
        "Physician 3": ("1 of 2", "2 of 2"),
    }
    assert [row["AUC"].value for row in rows if row["AUC"]] == [0.75, 1]


def test_radiologists_at_its_own_source_stand_in_and_are_said_to(tmp_path):
    read = [("malignant", "3"), ("malignant", "5"), ("benign", "2"), ("benign", "0")]
    rows = [
        scored(f"c{birads}", label, 0.5, source="Home", split="test") | {"birads": birads}
        for label, birads in read
    ]
    rows.append(scored("far", "malignant", 0.9, source="East", split="outside"))
    assert replies(read_classifier(write_model(tmp_path, rows))).physicians == [
        "Not known: no physician's reading comes with East.",
        "At Home, whose other patients it learned from, radiologists missed 50 in 100 cancers and "
        "cleared 100 in 100 benign lesions. The model missed 0 and cleared 0.",
    ]


def test_a_verdicts_record_is_from_left_out_sources_with_both_classes(folder):
    record = track_record(folder, RoiSource.AUTOMATIC)
    assert (record.split, record.sources) == ("left-out source", ("East", "West"))
    assert record.answers["higher"] == (1, 1)
