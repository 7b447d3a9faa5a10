import hashlib
import json

from breastfusion.analysis.comparing import Outcome
from breastfusion.datasets.manifest import Label
from breastfusion.records.kinds import FindingKind
from breastfusion.records.result import Result, Status
from breastfusion.reporting.benchmarks.own_images import own_paired_scores
from breastfusion.reporting.benchmarks.paired import size_in_words, sizes
from tests.handmade import bare_finding


def outcome(picture, score, status=Status.OK, *, suspicion=None, classes=(), seconds=0.0, **more):
    """Pictures of one name have one fingerprint."""
    mark = hashlib.shake_128(picture.encode()).hexdigest(72)
    finding = bare_finding(score, FindingKind.LESION, suspicion, class_probabilities=dict(classes))
    result = Result("", status, findings=(finding,) * (status is Status.OK), seconds=seconds)
    return Outcome(result, fingerprint=mark, **more)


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

    paired, left_out = own_paired_scores(outcomes, labels, {"a": tmp_path / "none", "b": tmp_path})

    assert paired.scores.to_dict("list") == {"a": [0.9, 0.6, 0.2], "b": [0.9, 0, 0.2]}
    assert size_in_words(paired) == "3 images (2 malignant), 2 patients"
    assert left_out == [
        "1 left out: refused, or not analysed, by at least one model.",
        "1 left out: in the training data of at least one model.",
        "2 left out: a copy of another image.",
        "1 left out: a copy has another label.",
    ]


def test_files_of_one_dicom_patient_are_one_cluster(tmp_path):
    outcomes = {name: {"a": outcome(name, 0.5, patient_key="k")} for name in "xy"}
    paired, _ = own_paired_scores(outcomes, dict.fromkeys("xy", Label("benign")), {"a": tmp_path})
    assert sizes(paired)["Patients"] == 1
