import json

import pytest

from breastfusion import analyze
from breastfusion.cli.main import main
from tests.handmade import dicom_source
from tests.meeting import as_zip, meeting_files


def test_a_zip_gives_one_pdf_and_the_results_that_analyze_gives(real_data, tmp_path, capsys):
    files = meeting_files(real_data)
    (path := tmp_path / "her.zip").write_bytes(as_zip(files | {"cut.dcm": files["IM0"][:3000]}))
    assert main(["report", str(path), "--out", str(tmp_path / "out"), "--json"]) == 1
    printed, errors = capsys.readouterr()
    report = json.loads(printed)
    assert "cut.dcm" in errors and report["images"][-1]["status"] == "error"
    assert [str(each) for each in (tmp_path / "out").iterdir()] == list(report["files"].values())
    images = {each["image"].rpartition("/")[2]: each for each in report["images"]}
    assert set(images) == {*files, "cut.dcm"}
    for name in ("IM0", "IM4"):
        (alone := tmp_path / name).write_bytes(files[name])
        expected = analyze(alone).to_dict()
        assert images[name].keys() == expected.keys()
        assert images[name]["probability_malignant"] == expected["probability_malignant"]
    assert any(len(each["findings"]) == 2 and each["position"] for each in report["lesions"])
    assert [len(each["images"]) for each in report["specimens"]] == [3]


@pytest.mark.parametrize("allowed", [False, True])
def test_two_patients_give_no_report_unless_they_are_declared_one(tmp_path, capsys, allowed):
    for patient in "AB":
        (tmp_path / patient).write_bytes(dicom_source(PatientID=patient))
    arguments = ["report", str(tmp_path), "--out", str(tmp_path / "out")]
    assert main(arguments + ["--one-patient"] * allowed) == (not allowed)
    assert "indicate different patients" in capsys.readouterr()[not allowed]
    assert (tmp_path / "out").exists() == allowed


def test_a_path_with_no_image_gets_its_cause(tmp_path, capsys):
    assert main(["report", str(tmp_path / "absent"), "--out", str(tmp_path)]) == 1
    assert "does not exist" in capsys.readouterr().err
