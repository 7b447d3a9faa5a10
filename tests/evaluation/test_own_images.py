import hashlib
import json

import pytest

from breastfusion.analysis.comparing import Outcome
from breastfusion.datasets.class_folders import images_and_masks
from breastfusion.datasets.manifest import Label, read_labels
from breastfusion.errors import InputError
from breastfusion.evaluation.own_images import own_paired_scores
from breastfusion.records.result import Status


def outcome(picture, score, status=Status.OK, **more):
    """Pictures of one name have one fingerprint."""
    mark = hashlib.shake_128(picture.encode()).hexdigest(72)
    return Outcome(status, probability_malignant=score, fingerprint=mark, **more)


def test_only_images_that_are_fair_to_every_model_count(tmp_path):
    scores = {"cancer": 0.9, "unfound": 0.6, "normal": 0.2, "refused": 0.5, "learned": 0.99}
    outcomes = {name: dict.fromkeys("ab", outcome(name, score)) for name, score in scores.items()}
    outcomes["unfound"]["b"] = outcome("unfound", None, Status.NO_FINDING)
    outcomes["refused"]["b"] = outcome("refused", None, Status.REFUSED)
    outcomes["copy"] = outcomes["cancer"]
    outcomes["disputed"] = outcomes["disputed copy"] = dict.fromkeys("ab", outcome("x", 0.5))
    labels = dict.fromkeys(outcomes, Label("malignant", "P1"))
    labels["normal"] = labels["disputed copy"] = Label("normal")
    known = {"A/1": outcomes["learned"]["a"].fingerprint}
    (tmp_path / "fingerprints.json").write_text(json.dumps(known))

    own = own_paired_scores(outcomes, labels, {"a": tmp_path / "none", "b": tmp_path})

    assert own.paired_scores.scores.to_dict("list") == {"a": [0.9, 0.6, 0.2], "b": [0.9, 0, 0.2]}
    assert own.paired_scores.size == "3 images (2 malignant), 2 patients"
    assert own.left_out == [
        "1 left out: refused, or not analysed, by at least one model.",
        "1 left out: in the training data of at least one model.",
        "2 left out: a copy of another image.",
        "1 left out: a copy has another label.",
    ]


def test_files_of_one_dicom_patient_are_one_cluster(tmp_path):
    outcomes = {name: {"a": outcome(name, 0.5, patient_key="k")} for name in "xy"}
    own = own_paired_scores(outcomes, dict.fromkeys("xy", Label("benign")), {"a": tmp_path})
    assert own.paired_scores.sizes["Patients"] == 1


def test_masks_go_with_their_images():
    names = ["a.png", "a_mask.png", "a_mask_1.png", "lone_mask.png", "b.dcm"]
    expected = {"a.png": ("a_mask.png", "a_mask_1.png"), "lone_mask.png": (), "b.dcm": ()}
    assert images_and_masks(names) == expected


def test_labels_find_their_images_by_file_name():
    table = "\ufeffImage,Label,Patient\nC:\\scans\\A.png,M,007\nb,benign,\nabsent.png,b,\n".encode()
    expected = {"a.png": Label("malignant", "007"), "b.dcm": Label("benign")}
    assert read_labels(table, ["a.png", "b.dcm", "c.png"]) == expected
    assert read_labels("image,label\n\u00e9,b".encode(), ["e\u0301.png"])


@pytest.mark.parametrize(
    ("table", "images", "message"),
    [
        ("image,label\nx/1.png,b\ny/1.png,m", ["1.png"], "rows that disagree"),
        ("image,label\n1.png,b", ["1.png", "1.png (2)"], "fits several images"),
        ("image,label\n1.png,b", ["2.png"], "None of the table's file names"),
        ("image,diagnosis\n1.png,b", ["1.png"], "has no labels"),
        ("image,label\n1.png,maybe", ["1.png"], '"maybe" is not a label'),
    ],
)
def test_a_table_that_cannot_be_matched_says_why(table, images, message):
    with pytest.raises(InputError, match=message):
        read_labels(table.encode(), images)


def test_what_a_table_of_labels_holds_besides_is_named():
    told = []
    table = b"image,label,box\na.png,B,1 2 3 4\nb.png,M,\n"
    assert read_labels(table, ["a.png"], tell=told.append) == {"a.png": Label("benign")}
    assert '"box"' in told[0]
    assert '"b.png"' in told[1]
