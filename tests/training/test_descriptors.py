import cv2
import numpy as np
import pytest

from breastfusion.cards import read_card
from breastfusion.cli.main import main
from breastfusion.datasets.case import Case
from breastfusion.datasets.public import breast_usg
from breastfusion.evaluation.descriptors import term_auc
from breastfusion.evaluation.predictions import read_predictions
from breastfusion.imaging.scan import Modality
from breastfusion.models.descriptors import load_heads
from breastfusion.training import descriptors


def test_the_heads_learn_the_shape_of_drawn_lesions(tmp_path):
    cases, (y, x) = [], np.mgrid[-80:80, -80:80]
    for number in range(10):
        rng, shape = np.random.default_rng(number), ("oval", "irregular")[number % 2]
        spikes = 9 * np.sin(7 * np.arctan2(y, x) + number) * (shape == "irregular")
        grey = np.where(np.hypot(x, 1.3 * y) < 28 + spikes, 30, 140) + rng.normal(0, 9, x.shape)
        cv2.imwrite(str(image := tmp_path / f"{number}.png"), grey.clip(0, 255).astype(np.uint8))
        said = (("shape", shape),)
        cases.append(Case(image.name, image, "own", label="benign", descriptors=said))
    (out := tmp_path / "model").mkdir()
    descriptors.train(Modality.ULTRASOUND, cases, out)
    assert term_auc(read_predictions(out), "irregular").value > 0.9


@pytest.mark.slow
def test_the_heads_learn_from_a_few_dozen_patients(real_data, tmp_path):
    cases = list(breast_usg.read(real_data / "breast-lesions-usg"))[:80]
    descriptors.train(Modality.ULTRASOUND, cases, tmp_path)
    rows = read_predictions(tmp_path)
    assert term_auc(rows[rows.descriptor == "shape"], "irregular").value > 0.75
    assert "irregular" in load_heads(tmp_path).heads["shape"].agreement
    assert read_card(tmp_path).sources[0].name == "BrEaST"


def test_data_without_descriptors_is_refused(phantom_files, tmp_path, capsys):
    (tmp_path / "cases.csv").write_text(f"image,label\n{phantom_files['ultrasound'][0]},benign\n")
    data, out = str(tmp_path / "cases.csv"), str(tmp_path / "out")
    assert main(["train", "descriptors", data, "--modality", "ultrasound", "--out", out]) == 1
    assert "patients with BI-RADS descriptors" in capsys.readouterr().err
