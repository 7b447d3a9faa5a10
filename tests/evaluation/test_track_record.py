import pytest

from breastfusion.errors import ModelError
from breastfusion.evaluation.track_record import OperatingPoint, track_record
from breastfusion.learning.roi_source import RoiSource
from tests.model_folders import scored, write_model


def pair(**where):
    return [scored("b", "benign", 0.1, **where), scored("m", "malignant", 0.9, **where)]


def test_counts_the_stored_answers_on_lesions(tmp_path):
    cancers = ["higher", "higher", "uncertain", "no finding"]
    benign = ["lower", "lower", "no finding", "uncertain", "higher"]
    # One score for all, so that only the answers can tell them apart.
    rows = [scored(f"m{n}", "malignant", 0.5, answer=a, patient="m") for n, a in enumerate(cancers)]
    rows += [scored(f"b{n}", "benign", 0.5, answer=a) for n, a in enumerate(benign)]
    rows += [scored("n", "normal", 0.9), scored("n", "normal", 0.9, outline="false mark")]

    record = track_record(write_model(tmp_path, rows), RoiSource.AUTOMATIC)

    assert (record.images, record.patients, record.malignant) == (9, 6, 4)
    assert record.at_lower == OperatingPoint(3 / 4, 3 / 5)
    assert record.at_higher == OperatingPoint(2 / 4, 4 / 5)
    assert record.answers == {
        "lower": (0, 2),
        "uncertain": (1, 2),
        "higher": (2, 3),
        "no finding": (1, 2),
    }


def test_prefers_the_test_split_unless_it_lacks_a_class(tmp_path):
    rows = pair() + pair(split="outside", source="Other") + pair(split="test")
    assert track_record(write_model(tmp_path, rows), RoiSource.AUTOMATIC).split == "test"

    # The same folder, trained again.
    record = track_record(write_model(tmp_path, rows[:-1]), RoiSource.AUTOMATIC)
    assert (record.split, record.images) == ("cross-validation", 2)


@pytest.mark.parametrize(
    ("stored", "wanted", "used"),
    [
        (["automatic", "supplied"], "supplied", "supplied"),
        (["automatic", "supplied"], "crop", "supplied"),
        (["automatic"], "supplied", "automatic"),
        (["crop"], "automatic", "crop"),
        (["whole"], "supplied", "whole"),
    ],
)
def test_names_the_outline_that_it_used(tmp_path, stored, wanted, used):
    folder = write_model(tmp_path, [row for kind in stored for row in pair(outline=kind)])
    assert track_record(folder, RoiSource(wanted)).outline is RoiSource(used)


@pytest.mark.parametrize(
    ("sources", "outline", "used"),
    [
        (["BUSI", "BrEaST"], "supplied", ("BrEaST",)),
        (["BUSI", "BrEaST"], "automatic", ("BUSI", "BrEaST")),
        (["BUSI"], "supplied", ("BUSI",)),
    ],
)
def test_leaves_out_the_supplied_outlines_of_busi(tmp_path, sources, outline, used):
    rows = [row for source in sources for row in pair(source=source, outline=outline)]
    record = track_record(write_model(tmp_path, rows), RoiSource(outline))
    assert (record.sources, record.patients) == (used, 2 * len(used))
    assert record.by_patient == ("BUSI" not in used)


def test_a_hold_out_serves_a_fine_tuned_network(tmp_path):
    more = {"truth": "benign", "p:benign": 0.9, "birads": "", "side": "L"}
    folder = write_model(tmp_path, [row | more for row in pair(split="hold-out")])
    assert track_record(folder, RoiSource.AUTOMATIC).split == "hold-out"


def test_a_model_with_no_malignant_class_has_no_record(tmp_path):
    folder = write_model(tmp_path, [row | {"answer": ""} for row in pair()])
    with pytest.raises(ModelError, match="does not judge malignancy"):
        track_record(folder, RoiSource.AUTOMATIC)


def test_patients_are_read_as_written(tmp_path):
    rows = [scored(name, "benign", 0.1) for name in ("7", "007", "NA", "null")] + pair()
    assert track_record(write_model(tmp_path, rows), RoiSource.AUTOMATIC).patients == 6


@pytest.mark.parametrize("content", [None, b"", b"case,score\na,1\n", b"\xff\xfe\x00"])
def test_a_damaged_table_is_named(tmp_path, content):
    write_model(tmp_path, [])
    if content is not None:
        (tmp_path / "predictions.csv").write_bytes(content)
    with pytest.raises(ModelError, match=r"predictions\.csv is missing or damaged"):
        track_record(tmp_path, RoiSource.AUTOMATIC)
