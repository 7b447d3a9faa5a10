import json

import pandas as pd
import pytest
import streamlit as st
from sklearn.metrics import confusion_matrix, roc_auc_score
from streamlit.testing.v1 import AppTest

from breastfusion import cards
from breastfusion.datasets.discovery import find_cases
from breastfusion.datasets.pseudonyms import coded, write_key
from pages.components.review import settings
from pages.components.review.case import current_case
from tests.model_folders import CV, scored, write_all_models, write_model, write_published_models


@pytest.fixture
def empty(tmp_path, monkeypatch):
    monkeypatch.setattr(cards, "models_root", lambda: tmp_path / "models")
    monkeypatch.setenv("BREASTFUSION_HOME", str(tmp_path / "home"))
    return tmp_path / "models"


@pytest.fixture(scope="module")
def written(tmp_path_factory):
    return write_published_models(write_all_models(tmp_path_factory.mktemp("models")))


@pytest.fixture
def models(empty, written, monkeypatch):
    monkeypatch.setattr(cards, "models_root", lambda: written)
    return written


def opened(view="Leaderboards", **state):
    app = AppTest.from_file(cards.resource_root() / "pages/benchmarks.py", default_timeout=120)
    for key, value in (({"benchmarks": view} if view else {}) | state).items():
        app.session_state[key] = value
    assert not app.run().exception
    return app


def model_opened(folder, view=None):
    state = {f"view-{folder}": view} if view else {}
    return opened("One model", benchmarked=folder.name, **state)


def charts(app):
    specs = [json.loads(chart.proto.spec) for chart in app.get("plotly_chart")]
    return {spec["layout"]["title"]["text"]: spec["data"] for spec in specs}


def words(app):
    assert not app.exception
    return " ".join(each.proto.body for each in app.get("html"))


def headline_rows(models):
    rows = pd.read_csv(models / "mammogram/predictions.csv")
    return rows[(rows.split == "test") & (rows.outline == "automatic")]


def test_opens_where_most_models_meet_and_says_on_how_many_cases(models):
    app = opened()
    assert [box.value for box in app.selectbox] == ["CBIS-DDSM", "test split, unaided", "image"]
    assert "the same 48 images (16 malignant), 24 patients" in words(app)
    for shown in ("MCC", "Balanced error", "DeLong p", "McNemar p", "TOST p", "Friedman"):
        assert shown in words(app)
    assert [each["name"] for each in charts(app)["ROC"]] == app.multiselect[0].value
    assert "Decision curve" in charts(app)

    app.multiselect[0].unselect("screening")
    app.selectbox[2].select("breast").run()
    assert "the same 30 breasts (10 malignant)" in words(app)
    breasts = headline_rows(models).groupby("patient")[["label", "ensemble"]].max()
    assert f"<td>{roc_auc_score(breasts.label, breasts.ensemble):.3f} " in words(app)


def test_a_published_method_has_three_columns_and_its_sentence(models):
    shown = words(opened("Published methods"))
    assert shown.count("Reported</th><th>Ours by their protocol</th><th>Ours by patient") == 6
    for part in ("They had more data.", "<td>not measured</td>", "5 epochs, not 40"):
        assert shown.count(part) == 6


def test_costs_stand_side_by_side(models):
    assert "<td>tuned</td><td>0.42 </td><td>30.9 </td>" in words(opened("Cost"))


def test_a_model_opens_on_the_test_split_and_its_matrix_follows_the_slider(models):
    rows, app = headline_rows(models), model_opened(models / "mammogram")

    assert app.selectbox[1].value == "CBIS-DDSM, test split"
    auc = roc_auc_score(rows.label == "malignant", rows.ensemble)
    assert f"AUC, automatic outline<br><b>{auc:.3f}</b>" in words(app)
    assert "60 images (20 malignant), 30 patients" in words(app)
    names = [trace["name"] for trace in charts(app)["Calibration"]]
    assert names == ["ensemble", "radiomics", "deep", "fusion"]

    app.slider[0].set_value(0.15).run()
    expected = confusion_matrix(rows.label != "malignant", rows.ensemble < 0.15)
    assert charts(app)["The ensemble's calls"][0]["text"] == expected.astype(str).tolist()


@pytest.mark.parametrize(
    ("model", "view", "shown"),
    [
        ("mammogram", "Ablation", "<td>ensemble</td><td>radiomics</td><td>60</td>"),
        ("mammogram", "Subgroups", "<td>density</td><td>D</td>"),
        ("mammogram", "Ablation", "<th>AUC, by TOST and DeLong</th>"),
        ("mammogram", "Curves", "Probabilities, by Wald"),
        ("mammogram", "Radiologists", "<th>AUC difference</th><th>DeLong p</th>"),
        ("three-classes", "Classes", "Called normal"),
        ("selecting", "Studies", "Learning curve"),
        ("patches", "Correlations", "score test of a logistic regression"),
        ("tuned", "Epochs", "False negatives"),
        ("histology", "All tables", "By patient"),
        ("ultrasound-segmenter", "Charts", "U-Net trained on BUSI"),
        ("mammogram-segmenter", "Charts", "Threshold in use"),
    ],
)
def test_each_view_shows_its_figures(models, model, view, shown):
    app = model_opened(models / model, view)
    assert shown in words(app) + str(charts(app))


def test_busi_comes_with_its_caveat(models):
    app = model_opened(models / "ultrasound", "Every case")
    app.selectbox[1].select("BUSI, cross-validation").run()
    for part in ("alone reveal the diagnosis", "scores 0", "40 duplicate groups"):
        assert part in words(app)


@pytest.mark.parametrize(
    ("model", "test_set", "outline", "query"),
    [
        ("ultrasound", "BUSI", "Supplied", "outline == 'supplied'"),
        (
            "ultrasound-segmenter",
            "BUSI",
            "U-Net, given a box",
            "method == 'U-Net' & given == 'box'",
        ),
        ("mammogram-segmenter", "CBIS-DDSM", "Classical, unaided", "method == 'Classical'"),
    ],
)
def test_every_case_obeys_the_test_set_and_the_outline(models, model, test_set, outline, query):
    stored = pd.read_csv(models / model / "predictions.csv")
    app = model_opened(models / model, "Every case")
    app.selectbox[1].select(f"{test_set}, cross-validation").run()
    app.selectbox[2].select(outline).run()

    expected = stored[(stored.source == test_set) & (stored.split == CV)].query(query)
    assert app.dataframe[0].value.index.tolist() == expected.index.tolist()
    assert len(app.toggle[0].set_value(True).run().dataframe[0].value) == len(stored)


def test_a_descriptor_models_views_obey_the_test_set(monkeypatch, tmp_path):
    monkeypatch.setenv("BREASTFUSION_HOME", str(tmp_path))
    folder = cards.shipped_models()["mammogram-descriptors"]
    app = model_opened(folder)
    app.selectbox[1].select("CDD-CESM, outside test").run()
    assert "CDD-CESM, outside test" in words(app)
    assert "CBIS-DDSM, test split" not in words(app)
    app.session_state[f"view-{folder}"] = "Every case"
    assert set(app.run().dataframe[0].value.source) == {"CDD-CESM"}


def test_a_view_that_ignores_the_test_set_says_so(models):
    assert "whichever test set" in words(model_opened(models / "tuned", "Epochs"))
    assert "whichever test set" not in words(model_opened(models / "tuned", "Worst errors"))


def test_the_page_opens_on_a_clinicians_questions(models):
    rows = pd.read_csv(models / "mammogram/predictions.csv")
    rows = rows.query("split == 'outside' & outline == 'automatic' & label == 'malignant'")
    missed = rows.answer.isin(["lower", "no finding"])
    app = opened(None)
    assert f"Of 100 cancers, it missed {100 * missed.mean():.0f}." in words(app)
    assert f"<td>{missed.sum()} of {len(missed)}</td>" in words(app)
    assert "images: Default (ultrasound) and Default (H&amp;E)." in words(app)
    assert "Beside the physicians: CBIS-DDSM" in charts(app)


def test_worst_errors_come_first_and_open_only_if_present(empty, tmp_path, monkeypatch):
    cases = {"a.png": ("malignant", 0.4), "<b>.png": ("malignant", 0.1), "d.png": ("benign", 0.2)}
    rows = [scored(name, *cases[name], source="scans") for name in cases]
    (tmp_path / "scans").mkdir()
    (tmp_path / "scans/a.png").touch()
    monkeypatch.setenv("BREASTFUSION_DATA", str(tmp_path / "scans"))
    app = model_opened(write_model(empty / "mine", rows), "Worst errors")

    assert 0 < words(app).index("&lt;b&gt;.png") < words(app).index("a.png")
    assert "d.png" not in words(app)
    assert [button.disabled for button in app.button] == [True, False]
    monkeypatch.setenv("BREASTFUSION_DEMO", "1")
    assert all(button.disabled for button in app.run().button)


def test_a_coded_error_opens_only_her_own_image(empty, tmp_path, monkeypatch):
    for cohort in ("scans", "others"):
        (tmp_path / cohort).mkdir()
        (tmp_path / cohort / "Doe.png").write_text(cohort)
    write_key(cases := find_cases(tmp_path / "scans"), "mine")
    shown = coded(cases[0])
    folder = write_model(
        empty / "mine", [scored(shown.name, "malignant", 0.1, source=shown.source)]
    )
    for cohort, hers in (("scans", True), ("others", False)):
        monkeypatch.setenv("BREASTFUSION_DATA", str(tmp_path / cohort))
        app = model_opened(folder, "Worst errors")
        assert ("Doe.png" in words(app), not app.button[0].disabled) == (hers, hers)


def test_a_worst_error_opens_with_its_model_chosen(empty, tmp_path, monkeypatch):
    (tmp_path / "scans").mkdir()
    (tmp_path / "scans/a.png").touch()
    monkeypatch.setenv("BREASTFUSION_DATA", str(tmp_path / "scans"))
    folder = write_model(empty / "mine", [scored("a.png", "malignant", 0.1, source="scans")])
    # Case review's own chooser stands in for that page, which would analyse the image.
    monkeypatch.setattr(st, "switch_page", lambda _: settings._chosen_model(current_case()))

    app = model_opened(folder, "Worst errors").button[0].click().run()

    assert app.session_state["case"].label == "scans: a.png"
    assert app.selectbox[-1].value == "mine"


def test_a_users_model_joins_and_follows_its_folder(empty, tmp_path):
    rows = [scored("a", "benign", 0.1), scored("b", "malignant", 0.9)]
    cards.remember_model(write_model(tmp_path / "<i>mine", rows))
    app = opened()
    assert "<td>&lt;i&gt;mine</td><td>cross-validation</td><td>1.000" in words(app)

    write_model(tmp_path / "<i>mine", rows[:1])
    assert "all of one class" in app.run().info[0].value


def test_a_damaged_model_is_named_and_does_not_hide_the_others(empty):
    write_model(empty / "broken", [])
    write_model(empty / "sound", [scored("a", "benign", 0.1)])
    shown = words(opened())
    assert "predictions.csv is missing or damaged" in shown
    assert "<td>sound</td>" in shown


def test_says_so_when_no_model_is_installed(empty):
    assert "No trained model" in opened().info[0].value
