"""One conformance suite for every shipped classifier."""

import json
import os
import shutil
import subprocess
import sys
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import skops.io

import breastfusion
from breastfusion.analysis.analyzer import Analyzer, Request
from breastfusion.analysis.recogniser import load_recogniser
from breastfusion.cards import (
    PAPER_PROTOCOL,
    PREDICTIONS,
    models_root,
    read_card,
    shipped_models,
    write_card,
)
from breastfusion.datasets.discovery import find_cases
from breastfusion.datasets.loading import load_scan
from breastfusion.errors import BreastFusionError, ModelError
from breastfusion.explain.saliency import saliency
from breastfusion.learning.kernel import KernelFusion
from breastfusion.models.catalogue import METHODS
from breastfusion.models.folder import load_model
from breastfusion.networks.backbones import BACKBONES, ENCODER, encoder_sha256
from breastfusion.networks.decoders import load_decoders
from breastfusion.worklist.result_files import packed, unpacked

CLASSIFIERS = [n for n, f in shipped_models().items() if read_card(f).kind == "classifier"]
PUBLISHED = [name for name in CLASSIFIERS if read_card(models_root() / name).paper]


@pytest.mark.parametrize("name", CLASSIFIERS)
def test_a_model_gives_the_whole_result(name, phantom_files, tmp_path):
    model = load_model(name)
    image, mask = phantom_files[model.card.modality]
    result = breastfusion.analyze(image, model=name, mask=mask, force=True)
    assert result.model.name == name
    assert list(result.members) == list(model.recipe.ensemble.members)
    assert all(0 < p < 1 for p in [result.findings[0].score, *result.members.values()])
    assert list(result.subtype_probabilities or result.class_probabilities) == model.card.classes
    assert sum(result.class_probabilities.values()) == pytest.approx(1)
    assert result.probability_malignant == result.class_probabilities.get("malignant")
    assert (result.suspicion is None) == (result.probability_malignant is None)
    assert len(result.radiomics) >= 1000
    json.dumps(result.to_dict(), allow_nan=False)

    (stored := tmp_path / "result.npz").write_bytes(packed(result))
    assert replace(unpacked(stored), scan=result.scan).to_dict() == result.to_dict()


@pytest.mark.parametrize("name", PUBLISHED)
def test_a_published_methods_heat_map_equals_tf_keras_vis(name, phantom_files):
    model = load_model(name)
    image, mask = phantom_files[model.card.modality]
    finding = breastfusion.analyze(image, model=name, mask=mask, force=True).findings[0]
    reference = saliency(model, finding.model_input, "Grad-CAM")
    np.testing.assert_allclose(finding.heat_map.values, reference.values, atol=0.01)


@pytest.mark.parametrize(
    ("name", "folder"),
    [
        ("radiomics-fusion", "cbis-ddsm"),
        ("screening-ensemble", "cbis-ddsm"),
        ("m-vgg16", "breakhis"),
    ],
)
def test_a_shipped_network_repeats_its_stored_predictions(name, folder, real_data):
    cases = {case.name: case for case in find_cases(real_data / folder)}
    rows = pd.read_csv(models_root() / name / PREDICTIONS)
    rows = rows[rows.case.isin(cases) & rows.split.isin(["test", "hold-out"])]
    for row in rows[rows.outline == rows.outline.iloc[0]].iloc[[0, -1]].itertuples():
        case = cases[row.case]
        request = Request(model=name, boxes="all" if case.boxes == "all" else (), force=True)
        result = Analyzer(load_scan(case), request).analyze()
        assert result.probability_malignant == pytest.approx(row.ensemble, abs=0.01)
        assert not any("training data" in warning for warning in result.warnings)


def test_every_method_is_shipped_and_measured_both_ways():
    assert {read_card(models_root() / name).recipe for name in CLASSIFIERS} == set(METHODS)
    for name in PUBLISHED:
        assert len(pd.read_csv(models_root() / name / PAPER_PROTOCOL)) > 30


def test_each_source_was_searched_by_a_decoder_of_its_own():
    rows = pd.read_csv(models_root() / "ultrasound-segmenter" / PREDICTIONS)
    assert len(rows.groupby(["source", "fold"])) == rows.source.nunique() == rows.fold.nunique()


@pytest.mark.parametrize(
    "name", sorted({*shipped_models()} - {"recogniser", "ultrasound-segmenter"})
)
def test_stored_predictions_use_the_shared_folds(name):
    rows = pd.read_csv(models_root() / name / PREDICTIONS, dtype={"patient": str})
    rows = rows[rows.split != "left-out source"]
    folds = pd.read_csv(models_root() / "folds.csv", index_col="patient").fold
    expected = (rows.source + "/" + rows.patient).map(folds)
    assert (rows.fold.notna() == (rows.split == "cross-validation")).all()
    assert (rows.groupby(["source", "patient"]).fold.nunique() <= 1).all()
    # No default model trains on mini-MIAS, so it has no stored folds.
    shared = rows.source != "mini-MIAS"
    fold = rows.fold.mask(rows.split == "hold-out", 0)
    assert (fold.fillna(-1) == expected.fillna(-1))[shared].all()


def test_models_are_small_and_hold_no_pickle():
    files = [path for folder in shipped_models().values() for path in folder.iterdir()]
    assert {path.suffix for path in files} == {
        ".json",
        ".csv",
        ".safetensors",
        ".cbm",
        ".ubj",
        ".skops",
    }
    assert sum(path.stat().st_size for path in files) < 100e6


@pytest.mark.parametrize(
    "part", ["card.json", "ensemble.json", "deep.safetensors", "radiomics.safetensors"]
)
def test_a_damaged_folder_is_named(part, tmp_path):
    folder = shutil.copytree(models_root() / "mammogram", tmp_path / "copy")
    (folder / part).write_bytes((folder / part).read_bytes()[:50])
    with pytest.raises(ModelError, match=r"copy cannot be loaded.*damaged"):
        load_model(folder)


def test_a_file_that_names_code_is_refused(tmp_path):
    folder = shutil.copytree(models_root() / "lr-pca", tmp_path / "copy")
    skops.io.dump([{}, partial(Path.touch, tmp_path / "ran")], folder / "knn.skops")
    write_card(folder, read_card(folder))
    with pytest.raises(ModelError, match="damaged"):
        load_model(folder)
    assert not (tmp_path / "ran").exists()


def test_other_pretrained_weights_are_refused(tmp_path):
    folder = shutil.copytree(models_root() / "lr-pca", tmp_path / "copy")
    content = json.loads((folder / "ensemble.json").read_text())
    content["pretrained_weights"] = dict.fromkeys(content["pretrained_weights"], "0" * 64)
    (folder / "ensemble.json").write_text(json.dumps(content))
    with pytest.raises(ModelError, match="other weights for timm/vgg16"):
        load_model(folder)
    content["pretrained_weights"] = {"another/backbone": "0" * 64}
    (folder / "ensemble.json").write_text(json.dumps(content))
    with pytest.raises(ModelError, match=r"earlier release.*Train it again"):
        load_model(folder)


def test_a_later_format_is_not_guessed_at(tmp_path):
    (tmp_path / "card.json").write_text('{"format_version": 99}')
    with pytest.raises(ModelError, match="format 99"):
        load_model(tmp_path)


def test_an_unknown_name_lists_the_known_ones():
    with pytest.raises(ModelError, match=r"histology, .*mammogram, .*ultrasound"):
        load_model("sonogram")


def test_a_folder_named_as_a_shipped_model_is_not_silently_passed_over(tmp_path, monkeypatch):
    own = shutil.copytree(models_root() / "ultrasound", tmp_path / "ultrasound")
    monkeypatch.chdir(tmp_path)
    with pytest.raises(ModelError, match="both a shipped model and a folder"):
        load_model("ultrasound")
    assert load_model("./ultrasound").folder == own


def load_segmenter(folder):
    return load_decoders(
        folder / "decoders.safetensors", lambda: pytest.fail("built"), encoder_sha256()
    )


@pytest.mark.parametrize(
    ("name", "part", "load"),
    [
        ("ultrasound", "fusion.safetensors", load_model),
        ("ultrasound-segmenter", "decoders.safetensors", load_segmenter),
        ("recogniser", "recogniser.safetensors", load_recogniser),
    ],
)
def test_a_half_copied_weight_file_is_refused(name, part, load, tmp_path):
    folder = shutil.copytree(models_root() / name, tmp_path / "copy")
    np.memmap(folder / part)[-100:] = 0
    with pytest.raises(ModelError, match=f"{part} is missing or damaged"):
        load(folder)


@pytest.mark.parametrize(
    ("name", "part", "size", "load"),
    [
        ("ultrasound", "ensemble.json", BACKBONES["dinov2-base"], load_model),
        ("mammogram-segmenter", "card.json", ENCODER, load_segmenter),
        ("recogniser", "card.json", ENCODER, load_recogniser),
    ],
)
def test_a_folder_records_its_dinov2_and_refuses_another(name, part, size, load, tmp_path):
    folder = shutil.copytree(models_root() / name, tmp_path / "copy")
    (folder / part).write_text((folder / part).read_text().replace(size.weights.sha256, "0" * 64))
    with pytest.raises(ModelError, match="other weights for facebook/dinov2"):
        load(folder)


def test_the_first_releases_record_of_dinov2_is_read(tmp_path):
    folder = shutil.copytree(models_root() / "ultrasound", tmp_path / "copy")
    content = json.loads((folder / "ensemble.json").read_text())

    def recorded(blocks):
        content["pretrained_weights"] = {"facebook/dinov2-base": blocks}
        (folder / "ensemble.json").write_text(json.dumps(content))
        return folder

    thresholds = load_model("ultrasound").ensemble.thresholds_
    assert load_model(recorded("blocks (7, 9)")).ensemble.thresholds_ == thresholds
    with pytest.raises(ModelError, match="other weights"):
        load_model(recorded("blocks (6, 9)"))


def test_half_written_dinov2_weights_give_no_score(phantom_files, tmp_path):
    copy = tmp_path / ENCODER.weights.origin / "model.safetensors"
    copy.parent.mkdir(parents=True)
    np.memmap(shutil.copy(ENCODER.weights.locate(), copy))[-100:] = 0
    run = subprocess.run(
        [sys.executable, "-m", "breastfusion", "analyze", phantom_files["histology"][0]],
        env=os.environ | {"BREASTFUSION_WEIGHTS": str(tmp_path)},
        capture_output=True,
        text=True,
        check=False,
    )
    assert (run.returncode, run.stdout) == (1, "")
    assert f"{copy} are damaged" in run.stderr
    copy.unlink()


@pytest.mark.parametrize(
    ("source", "cause"),
    [("import absent_part", "absent_part"), ("raise OSError('no libgomp.so.1')", "libgomp")],
)
def test_a_failed_import_is_not_blamed_on_the_weights(source, cause, tmp_path, monkeypatch):
    folder = shutil.copytree(models_root() / "ultrasound", tmp_path / "copy")
    (tmp_path / "broken_library.py").write_text(source)
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(KernelFusion, "load", lambda *_: __import__("broken_library"))
    with pytest.raises(BreastFusionError, match=f"Importing broken_library failed.*{cause}"):
        load_model(folder)
