"""One conformance suite for every shipped classifier."""

import json
import shutil

import pandas as pd
import pytest

import breastfusion
from breastfusion.cards import PREDICTIONS, models_root, read_card, shipped_models
from breastfusion.errors import ModelError
from breastfusion.recipes.model import load_model

CLASSIFIERS = [n for n, f in shipped_models().items() if read_card(f).kind == "classifier"]


@pytest.mark.parametrize("name", CLASSIFIERS)
def test_a_model_gives_the_whole_result(name, phantom_files):
    image, mask = phantom_files[load_model(name).card.modality]
    result = breastfusion.analyze(image, model=name, mask=mask, force=True)
    assert result.model.name == name
    assert len(result.members) >= 3
    assert all(0 < p < 1 for p in [result.probability_malignant, *result.members.values()])
    assert len(result.radiomics) >= 1000
    assert result.findings[0].specimen.picture.shape[:2] == (224, 224)
    json.dumps(result.to_dict(), allow_nan=False)


@pytest.mark.parametrize("name", [n for n, f in shipped_models().items() if n != "recogniser"])
def test_stored_predictions_use_the_shared_folds(name):
    rows = pd.read_csv(models_root() / name / PREDICTIONS, dtype={"patient": str})
    folds = pd.read_csv(models_root() / "folds.csv", index_col="patient").fold
    expected = (rows.source + "/" + rows.patient).map(folds)
    assert (rows.fold.fillna(-1) == expected.fillna(-1)).all()
    assert (rows.fold.notna() == (rows.split == "cross-validation")).all()


def test_models_are_small_and_hold_no_pickle():
    files = [path for folder in shipped_models().values() for path in folder.iterdir()]
    assert {path.suffix for path in files} == {".json", ".csv", ".safetensors", ".cbm"}
    assert sum(path.stat().st_size for path in files) < 100e6


@pytest.mark.parametrize(
    "part", ["card.json", "ensemble.json", "deep.safetensors", "radiomics.cbm"]
)
def test_a_damaged_folder_is_named(part, tmp_path):
    folder = shutil.copytree(models_root() / "ultrasound", tmp_path / "copy")
    (folder / part).write_bytes((folder / part).read_bytes()[:50])
    with pytest.raises(ModelError, match=r"copy cannot be loaded.*damaged"):
        load_model(folder)


def test_a_later_format_is_not_guessed_at(tmp_path):
    (tmp_path / "card.json").write_text('{"format_version": 99}')
    with pytest.raises(ModelError, match="format 99"):
        load_model(tmp_path)


def test_an_unknown_name_lists_the_known_ones():
    with pytest.raises(ModelError, match="histology, mammogram, ultrasound"):
        load_model("sonogram")


def test_a_folder_named_as_a_shipped_model_is_not_silently_passed_over(tmp_path, monkeypatch):
    own = shutil.copytree(models_root() / "ultrasound", tmp_path / "ultrasound")
    monkeypatch.chdir(tmp_path)
    with pytest.raises(ModelError, match="both a shipped model and a folder"):
        load_model("ultrasound")
    assert load_model("./ultrasound").folder == own
