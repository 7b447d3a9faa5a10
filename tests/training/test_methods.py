"""The published recipes, trained through the command line on images whose class is plain to see."""

import cv2
import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import roc_auc_score

from breastfusion import analyze
from breastfusion.cards import HISTORY, PAPER_PROTOCOL, PREDICTIONS, read_card
from breastfusion.cli.main import main
from breastfusion.datasets.discovery import find_cases
from breastfusion.datasets.pseudonyms import decoded
from breastfusion.evaluation.classifier import read_classifier
from breastfusion.learning import fine_tuning
from breastfusion.reporting.benchmarks.papers import variant_table
from breastfusion.training import studies


def picture(seed, label, *, stained):
    """A breast with a lump at (40, 110), which is brighter and rougher the worse it is."""
    rng, (y, x) = np.random.default_rng(seed), np.mgrid[:224, :128]
    grade = ["normal", "benign", "malignant"].index(label)
    texture = cv2.GaussianBlur(rng.normal(size=x.shape), (0, 0), 0.7 if grade == 2 else 3)
    grey = 90 + 50 * texture + 50 * grade * (np.hypot(x - 40, y - 110) < 22)
    if stained:
        return np.dstack([grey + 70, grey - 20, grey + 90]).clip(0, 255).astype(np.uint8)
    return (grey * (np.hypot(x / 110, (y - 112) / 100) < 1)).clip(0, 255).astype(np.uint8)


def manifest(folder, labels, *, patients=20, images=2, stained=False, **columns):
    rows = []
    for number in range(images * patients):
        label = labels[(patient := number // images) % len(labels)]
        cv2.imwrite(str(folder / f"{number}.png"), picture(number, label, stained=stained))
        box = "" if stained or label == "normal" else "16,86,64,134"
        row = {"image": f"{number}.png", "patient": f"p{patient}", "label": label, "box": box}
        rows.append(row | {name: each(patient) for name, each in columns.items()})
    pd.DataFrame(rows).to_csv(folder / "cases.csv", index=False)
    return folder / "cases.csv"


def train(recipe, data, out, *options, **settings):
    changes = [f"--set={name}={value}" for name, value in settings.items()]
    return main(["train", recipe, str(data), "--out", str(out), *options, *changes])


SMALL_NETWORK = {"backbone": "mobilenet-v2", "side": 32, "epochs": 2, "batch": 8, "copies": 0}


@pytest.mark.slow
def test_a_stopped_network_resumes_and_is_tested_on_other_patients(tmp_path, monkeypatch):
    data = manifest(tmp_path, ["benign", "malignant"], patients=10, stained=True)
    begun, fit_network = [], fine_tuning.fit_network

    def interrupted(*arguments, batches, **options):
        def counted(epoch):
            begun.append(epoch)
            if begun == [0, 1]:
                raise KeyboardInterrupt
            return batches(epoch)

        return fit_network(*arguments, batches=counted, **options)

    monkeypatch.setattr(fine_tuning, "fit_network", interrupted)
    monkeypatch.setenv("BREASTFUSION_CACHE", str(tmp_path / "cache"))
    out = tmp_path / "model"
    assert train("m-vgg16", data, out, **SMALL_NETWORK) == 130
    assert not out.exists()
    assert train("m-vgg16", data, out, **SMALL_NETWORK) == 0
    assert begun == [0, 1, 1, 0, 1]
    # No entry is large enough to hold a picture.
    assert all(path.stat().st_size < 32 * 32 for path in tmp_path.glob("cache/features/*"))

    rows, card = pd.read_csv(out / PREDICTIONS), read_card(out)
    assert set(rows.split) == {"hold-out"}
    assert rows.patient.nunique() + card.sources[0].patients == 10
    assert "Backbone: mobilenet-v2 here, vgg16 in the full recipe." in card.differences
    assert list(pd.read_csv(out / HISTORY).epoch) == [1, 2, 1, 2]
    result = analyze(decoded(rows.case[0], find_cases(data)).image, model=out, force=True)
    assert result.probability_malignant == pytest.approx(rows.ensemble[0], abs=1e-4)


@pytest.mark.parametrize(
    ("recipe", "settings", "message"),
    [
        ("m-vgg16", {"epoch": 3}, "no setting epoch. It has backbone,"),
        ("m-vgg16", {"epochs": 0}, "epochs cannot be 0"),
        ("m-vgg16", {"backbone": "lenet"}, "no backbone named lenet"),
        ("vgg", {}, "no recipe named vgg"),
    ],
)
def test_a_wrong_setting_is_named(recipe, settings, message, tmp_path, capsys):
    data = manifest(tmp_path, ["benign"], patients=1, stained=True)
    assert train(recipe, data, tmp_path / "model", **settings) == 1
    assert message in capsys.readouterr().err


@pytest.fixture
def untimed(monkeypatch):
    """Counting a network's operations takes longer than these trainings."""
    monkeypatch.setattr(studies, "cost", lambda *_: {})


def auc_of(rows, card, score="ensemble"):
    return roc_auc_score(rows.truth.isin(card.positive), rows[score])


@pytest.mark.parametrize(
    ("recipe", "settings"),
    [
        ("m-vgg16", {"side": 32, "tuned-layers": 2, "copies": 1, "batch": 6, "cycle-epochs": 2}),
        (
            "radiomics-fusion",
            {"backbone": "mobilenet-v2", "copies": 0, "selector": "ANOVA, 20"}
            | {"compare-selectors": "no"},
        ),
        (
            "screening-ensemble",
            {"backbone": "vgg16", "tuned-layers": 2, "height": 128, "texture-mm": 2}
            | {"batch": 6, "at-once": 3},
        ),
    ],
)
def test_a_network_learns(recipe, settings, tmp_path, untimed):
    out, stained = tmp_path / "model", recipe == "m-vgg16"
    data = manifest(tmp_path, ["benign", "malignant"], images=1, stained=stained)
    assert train(recipe, data, out, **settings | {"epochs": 4, "learning-rate": 0.001}) == 0
    rows, card, history = pd.read_csv(out / PREDICTIONS), read_card(out), pd.read_csv(out / HISTORY)
    assert auc_of(rows, card, "deep") == auc_of(rows, card) == 1
    for _, epochs in history.groupby("protocol"):
        assert 0 <= epochs.loss.iloc[-1] < 0.7 * epochs.loss.iloc[0]
    assert not any(".png" in path.read_text() for path in out.glob("*.csv"))
    # Four test patients are too few for the screening paper's calibration.
    assert (out / PAPER_PROTOCOL).exists() == (recipe != "screening-ensemble")


def test_hyfusion_x_learns_from_the_crop_of_each_mass(tmp_path, untimed):
    out = tmp_path / "model"
    data = manifest(tmp_path, ["benign", "malignant"], patients=10, images=1)
    assert train("hyfusion-x", data, out, "--modality", "mammogram", trees=3) == 0
    assert auc_of(pd.read_csv(out / PREDICTIONS), read_card(out)) > 0.9
    result = analyze(tmp_path / "1.png", model=out, box="16,86,64,134", force=True)
    assert list(result.class_probabilities) == ["benign", "malignant"]
    assert result.findings[0].model_input.frame.width == round(1.4 * 48)


def test_lr_pca_learns_and_a_variant_is_measured_beside_it(tmp_path, untimed, capsys):
    out, data = (
        tmp_path / "model",
        manifest(tmp_path, ["normal", "malignant"], patients=10, images=1),
    )
    assert train("lr-pca", data, out, "--variant", "no PCA") == 1
    assert "Train that first" in capsys.readouterr().err
    assert train("lr-pca", data, out, backbone="mobilenet-v2") == 0
    assert auc_of(pd.read_csv(out / PREDICTIONS), read_card(out)) > 0.9
    before = {path: path.read_bytes() for path in out.iterdir()}

    assert train("lr-pca", data, out, "--variant", "colour") == 1
    assert "grey, no PCA" in capsys.readouterr().err
    assert train("lr-pca", data, out, "--variant", "no PCA") == 0
    assert {path: path.read_bytes() for path in before} == before
    rows = {row["Variant"]: row for row in variant_table(read_classifier(out)).rows}
    assert (rows["no PCA"]["Here"], rows["grey"]["Here"]) == ("measured", "not measured")
    assert rows["no PCA"]["AUC by patient"].value > 0.9
    # It turns and flips each patch before it divides them.
    assert (pd.read_csv(out / "variants.csv").split == "paper protocol").sum() == 4 * 10


@pytest.mark.slow
@pytest.mark.parametrize(
    ("recipe", "classes", "settings"),
    [
        ("hyfusion-x", ["normal", "benign", "malignant"], {"trees": 10, "marked": "no"}),
        ("lr-pca", ["benign", "malignant"], {"backbone": "mobilenet-v2", "malignancy": "yes"}),
    ],
)
def test_a_papers_other_route_learns(recipe, classes, settings, tmp_path):
    out, data = tmp_path / "model", manifest(tmp_path, ["normal", "benign", "malignant"], images=1)
    assert train(recipe, data, out, "--modality", "mammogram", **settings) == 0
    assert auc_of(pd.read_csv(out / PREDICTIONS).dropna(subset="truth"), read_card(out)) > 0.8
    result = analyze(tmp_path / "2.png", model=out, box="16,86,64,134", force=True)
    assert list(result.class_probabilities) == classes


@pytest.mark.slow
@pytest.mark.parametrize(("recipe", "settings"), [("default", {}), ("m-vgg16", SMALL_NETWORK)])
def test_subtypes_share_out_the_probability(recipe, settings, tmp_path):
    names = ["adenosis", "ductal", "fibroadenoma", "lobular"]
    data = manifest(
        tmp_path, ["benign", "malignant"], patients=12, stained=True, subtype=lambda p: names[p % 4]
    )
    options = ("--modality", "histology", "--target", "subtype")
    assert train(recipe, data, tmp_path / "model", *options, **settings) == 0
    result = analyze(tmp_path / "2.png", model=tmp_path / "model", force=True)
    shares = result.class_probabilities
    assert list(shares) == names
    assert shares["ductal"] + shares["lobular"] == pytest.approx(result.probability_malignant)
