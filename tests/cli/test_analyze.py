import json
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

import breastfusion
from breastfusion.analysis import jobs as jobs_module
from breastfusion.cli.main import main
from breastfusion.imaging import limits
from breastfusion.imaging.scan import Modality
from breastfusion.modalities import PACKAGES
from tests.handmade import dicom_source

KEYS = {
    *("image", "status", "reason", "warnings", "forced", "model", "modality", "spacing_mm"),
    *("probability_malignant", "suspicion", "class_probabilities", "members", "findings"),
    *("radiomics", "model_inputs", "training_overlap", "seconds", "files", "subtype_probabilities"),
    *("frame", "loop", "slide"),
    *("descriptors", "confirmed", "view", "corrections"),
}


@pytest.fixture
def analyze(capsys):
    def run(*arguments):
        status = main(["analyze", *map(str, arguments), "--json", "--force"])
        return status, [json.loads(line) for line in capsys.readouterr().out.splitlines()]

    return run


def test_one_object_for_every_input_in_order(analyze, phantom_files, tmp_path):
    (tmp_path / "notes.png").write_text("not an image")
    inputs = [tmp_path / "notes.png", phantom_files["histology"][0], tmp_path / "absent.dcm"]
    status, lines = analyze(*inputs)
    assert status == 1
    assert [line["image"] for line in lines] == list(map(str, inputs))
    assert [line["status"] == "error" for line in lines] == [True, False, True]
    assert all(set(line) == KEYS for line in lines)


def test_out_holds_pictures_of_the_sources_size(analyze, phantom_files, tmp_path):
    image, mask = phantom_files["ultrasound"]
    status, [line] = analyze(image, "--mask", mask, "--out", tmp_path)
    written = {kind: np.asarray(Image.open(path)) for kind, path in line["files"].items()}
    assert status == 0
    np.testing.assert_array_equal(written["image"], Image.open(image))
    np.testing.assert_array_equal(written["mask"], Image.open(mask))
    assert written["gradcam"].shape == written["mask"].shape


def test_images_of_one_name_do_not_overwrite_each_other(analyze, phantom_files, tmp_path):
    for modality in ("ultrasound", "histology"):
        (tmp_path / modality).mkdir()
        shutil.copy(phantom_files[modality][0], tmp_path / modality / "IM1.png")
    _, lines = analyze(*tmp_path.glob("*/IM1.png"), "--out", tmp_path / "out")
    for line in lines:
        np.testing.assert_array_equal(Image.open(line["files"]["image"]), Image.open(line["image"]))


def test_a_manifest_resumes_and_notices_a_changed_row(
    analyze, phantom_files, tmp_path, monkeypatch
):
    shutil.copy(phantom_files["ultrasound"][0], tmp_path / "a.png")
    manifest = tmp_path / "cases.csv"
    manifest.write_text('image,box\na.png,"50,60,200,210"\na.png,all\n')
    _, first = analyze("--manifest", manifest, "--out", tmp_path / "out")

    analysed, work = [], jobs_module.analyze_jobs
    monkeypatch.setattr(
        jobs_module, "analyze_jobs", lambda jobs: analysed.extend(jobs) or work(jobs)
    )
    manifest.write_text('image,box\na.png,"50,60,200,211"\na.png,all\n')
    _, second = analyze("--manifest", manifest, "--out", tmp_path / "out")
    assert [job.case.boxes for job in analysed] == [((50, 60, 200, 211),)]
    assert second[1] == first[1]


def test_a_manifest_refuses_a_file_that_is_too_large_unread(analyze, tmp_path, monkeypatch):
    (tmp_path / "a.png").write_bytes(bytes(101))
    (tmp_path / "cases.csv").write_text("image\na.png\n")
    monkeypatch.setattr(limits, "MAX_FILE_BYTES", 100)
    monkeypatch.setattr(jobs_module, "content_digest", lambda _: pytest.fail("hashed"))
    status, [line] = analyze("--manifest", tmp_path / "cases.csv")
    assert (status, line["status"]) == (1, "error")
    assert "the limit is" in line["reason"]


@pytest.mark.parametrize("command", ["help", "radiomics", "benchmark", "blank"])
def test_tensorflow_is_not_imported(command, phantom_files, tmp_path):
    Image.new("L", (64, 64)).save(tmp_path / "blank.png")
    image, mask = phantom_files["ultrasound"]
    arguments = {
        "help": ["--help"],
        "radiomics": ["radiomics", image, "--mask", mask],
        "benchmark": ["benchmark", "histology"],
        "blank": ["analyze", tmp_path / "blank.png"],
    }[command]
    run = [sys.executable, "-X", "importtime", "-m", "breastfusion", *arguments]
    imported = subprocess.run(run, capture_output=True, text=True, check=True).stderr
    assert "breastfusion.cli.main" in imported
    assert "tensorflow" not in imported


def test_the_options_list_every_modality():
    assert list(PACKAGES) == list(Modality)


def test_an_unmeasurable_mask_fails_its_own_row_alone(analyze, phantom_files, tmp_path):
    image = shutil.copy(phantom_files["histology"][0], tmp_path / "a.png")
    points = np.zeros(np.asarray(Image.open(image)).shape[:2], np.uint8)
    points[[10, 150], [10, 200]] = 255
    Image.fromarray(points).save(tmp_path / "points.png")
    (tmp_path / "cases.csv").write_text("image,mask,label\na.png,points.png,?\na.png,,unknown\n")
    status, lines = analyze("--manifest", tmp_path / "cases.csv")
    assert (status, [line["status"] == "error" for line in lines]) == (1, [True, False])


def test_a_report_and_dicom_results_whose_outline_serves_as_a_mask(
    analyze, phantom_files, tmp_path
):
    image, mask = phantom_files["ultrasound"]
    source = tmp_path / "Müller.dcm"
    source.write_bytes(dicom_source(np.asarray(Image.open(image)), BurnedInAnnotation="YES"))
    options = "--mask", mask, "--report", "--dicom", "--out", tmp_path / "out"
    status, [line, unread] = analyze(source, tmp_path / "absent.dcm", *options)
    assert (status, unread["files"], set(line)) == (1, {}, KEYS)
    assert "may name the patient" in line["warnings"][-1]
    handed_on = [Path(line["files"][kind]) for kind in ("report", "seg", "sr", "sc")]
    assert handed_on[0].read_bytes().startswith(b"%PDF")
    assert not any("Müller" in path.name for path in handed_on)

    again = breastfusion.analyze(
        source, mask=handed_on[1], force=True, out=tmp_path, report=True, identify=True
    )
    assert again.probability_malignant == pytest.approx(line["probability_malignant"])
    assert Path(again.files["report"]).name.startswith("Müller")


def test_a_report_needs_a_folder(capsys):
    assert main(["analyze", "scan.dcm", "--report"]) == 1
    assert "--out" in capsys.readouterr().err


def test_the_text_line_ends_with_its_model(phantom_files, capsys):
    image = phantom_files["histology"][0]
    main(["analyze", str(image), "--force"])
    line = capsys.readouterr().out.splitlines()[0]
    assert line.startswith(f"{image}: histology, probability of malignancy")
    assert line.endswith(" [model histology]")


def test_exported_outlines_give_the_same_result_as_masks(analyze, phantom_files, tmp_path):
    image, mask = phantom_files["ultrasound"][:2]
    _, (first,) = analyze(image, "--mask", mask, "--out", tmp_path, "--outlines")
    assert first["files"]["slicer"].endswith(".seg.nrrd")
    for kind in ("slicer", "qupath"):
        _, (again,) = analyze(image, "--mask", first["files"][kind])
        assert (again["findings"], again["warnings"]) == (first["findings"], first["warnings"])
