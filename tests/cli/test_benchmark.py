import json
import subprocess
import sys

import pandas as pd
import pytest
from sklearn.metrics import roc_auc_score

from breastfusion import cards
from breastfusion.cli.main import main
from tests.model_folders import scored, write_all_models, write_model


@pytest.fixture(autouse=True)
def models(tmp_path, monkeypatch):
    monkeypatch.setattr(cards, "models_root", lambda: tmp_path / "models")
    return write_all_models(tmp_path / "models")


def test_prints_every_model_that_has_predictions(models, capsys):
    assert main(["benchmark"]) == 0
    lines = capsys.readouterr().out.splitlines()

    named = {line[3:] for line in lines if line.startswith("## ")}
    assert named == {folder.name for folder in models.iterdir()} - {"recogniser"}
    rows = pd.read_csv(models / "histology/predictions.csv")
    auc = roc_auc_score(rows.label == "malignant", rows.ensemble)
    start = f"| BreakHis, cross-validation | automatic | 90 | 15 | 30 | {auc:.3f} ("
    assert any(line.startswith(start) for line in lines)


def test_json_is_strict_and_has_every_member(tmp_path, capsys):
    own = write_model(tmp_path / "mine", [scored("a", "benign", 0.25)])
    assert main(["benchmark", str(own), "recogniser", "--json"]) == 0

    lines = capsys.readouterr().out.splitlines()
    mine, recogniser = (json.loads(line, parse_constant=pytest.fail) for line in lines)
    assert (mine["digest"], recogniser["tables"]) == (cards.folder_digest(own), [])
    rows = mine["tables"][1]["rows"]
    assert [row["Member"] for row in rows] == ["Ensemble", "Radiomics", "Deep", "Fusion"]
    assert rows[0]["AUC"] == {"value": None, "low": None, "high": None}
    assert rows[0]["Brier"]["value"] == 0.0625


def test_an_unknown_name_lists_the_known_ones(capsys):
    assert main(["benchmark", "histology", "ultrasond"]) == 1
    printed = capsys.readouterr()
    assert printed.out == ""
    assert "no model named ultrasond" in printed.err
    assert "ultrasound-segmenter" in printed.err


def test_neither_it_nor_the_pages_load_tensorflow(models):
    script = f"""
import sys
from pathlib import Path
from streamlit.testing.v1 import AppTest
from breastfusion import cards
from breastfusion.cli.main import main

cards.models_root = lambda: Path({str(models)!r})
assert main(["benchmark", "histology"]) == 0
for page in ("benchmarks", "models"):
    app = AppTest.from_file(Path(f"pages/{{page}}.py").resolve(), default_timeout=120).run()
    assert app.tabs and not app.exception
assert not {{"tensorflow", "keras"}} & set(sys.modules)
"""
    root = cards.resource_root()
    done = subprocess.run([sys.executable, "-c", script], cwd=root, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
