import json

import pandas as pd
import pytest
from sklearn.metrics import confusion_matrix, roc_auc_score
from streamlit.testing.v1 import AppTest

from breastfusion import cards
from tests.model_folders import scored, write_all_models, write_model


@pytest.fixture
def models(tmp_path, monkeypatch):
    monkeypatch.setattr(cards, "models_root", lambda: tmp_path)
    return tmp_path


def opened(model=None):
    page = cards.resource_root() / "pages/benchmarks.py"
    app = AppTest.from_file(page, default_timeout=120).run()
    if model:
        app.selectbox[0].select_index(app.selectbox[0].options.index(model)).run()
    assert not app.exception
    return app


def charts(app):
    specs = [json.loads(chart.proto.spec) for chart in app.get("plotly_chart")]
    return {spec["layout"]["title"]["text"]: spec["data"] for spec in specs}


def headlines(app):
    return next(each.proto.body for each in app.get("html") if "AUC, " in each.proto.body)


def test_opens_on_the_test_split_with_the_automatic_outline(models):
    rows = pd.read_csv(write_all_models(models) / "mammogram/predictions.csv")
    rows = rows[(rows.split == "test") & (rows.outline == "automatic")]
    app = opened()

    assert app.selectbox[1].value == "CBIS-DDSM, test split"
    auc = roc_auc_score(rows.label == "malignant", rows.ensemble)
    assert f"AUC, automatic outline<br><b>{auc:.3f}</b>" in headlines(app)
    assert "AUC, supplied outline" in headlines(app)
    assert "60 images (20 malignant), 30 patients" in headlines(app)
    for title in ("ROC", "Precision and recall", "Calibration"):
        names = [trace["name"] for trace in charts(app)[title]]
        assert names == ["Ensemble", "Radiomics", "Deep", "Fusion"]


def test_the_confusion_matrix_follows_the_slider_and_the_outline(models):
    rows = pd.read_csv(write_all_models(models) / "mammogram/predictions.csv")
    app = opened()
    for outline, threshold in (("automatic", 0.15), ("crop", 0.8)):
        app.segmented_control[0].set_value(outline.capitalize())
        app.slider[0].set_value(threshold).run()

        own = rows[(rows.split == "test") & (rows.outline == outline)]
        expected = confusion_matrix(own.label != "malignant", own.ensemble < threshold)
        assert charts(app)["The ensemble's calls"][0]["text"] == expected.astype(str).tolist()


def test_busi_comes_with_its_caveat(models):
    write_all_models(models)
    app = opened("ultrasound")
    app.selectbox[1].select("BUSI, cross-validation").run()
    assert "give the label away" in app.caption[1].value
    assert "scores 0" in app.caption[1].value
    assert "40 duplicate groups" in headlines(app)
    assert len(app.dataframe[0].value) == len(pd.read_csv(models / "ultrasound/predictions.csv"))


@pytest.mark.parametrize(
    ("model", "chart", "methods"),
    [
        ("ultrasound", "BrEaST", {"U-Net", "U-Net trained on BUSI", "Classical"}),
        (
            "mammogram",
            "FROC: mini-MIAS, outside test",
            {"Detector", "Classical", "Threshold in use"},
        ),
        ("histology", "MoNuSeg", {"Classical"}),
    ],
)
def test_segmenters_stand_beside_the_classical_method(models, model, chart, methods):
    write_all_models(models)
    assert {trace["name"] for trace in charts(opened(f"{model}-segmenter"))[chart]} == methods


def test_a_test_set_of_one_image_has_no_curves(models):
    rows = [scored("a", "benign", 0.1), scored("b", "malignant", 0.9)]
    write_model(models / "mine", [*rows, scored("c", "benign", 0.7, split="test")])
    app = opened()
    assert "all of one class" in app.info[0].value
    assert charts(app)["The ensemble's calls"][0]["text"] == [["0", "0"], ["1", "0"]]

    app.selectbox[1].select_index(1).run()
    assert "Calibration" in charts(app)


def test_missing_predictions_give_a_sentence(models):
    write_model(models / "mine", [])
    assert "predictions.csv is missing or damaged" in opened().error[0].value


def test_says_so_when_no_model_is_installed(models):
    assert "No trained model" in opened().info[0].value
