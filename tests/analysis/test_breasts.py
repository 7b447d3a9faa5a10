import re

import cv2
import pytest

from breastfusion import analyze
from breastfusion.analysis.breasts import score_breast
from breastfusion.analysis.exam import Exam
from breastfusion.cards import models_root
from breastfusion.evaluation.predictions import read_predictions
from breastfusion.imaging.writing import png_bytes
from breastfusion.reporting.summary import Summary, breast_meaning


@pytest.fixture(scope="module")
def cancer(real_data):
    """The two views of a held-out breast that the stored predictions are surest of."""
    rows = read_predictions(models_root() / "mammogram")
    best = rows[rows.split == "test"].nlargest(2, "breast")
    paths = (real_data / f"cbis-ddsm/mammograms/{name}.jpg" for name in sorted(best.case))
    return [cv2.resize(cv2.imread(path, 0), (800, 1333)) for path in paths], best.breast.iloc[0]


def test_an_exam_gives_the_breast_its_stored_score_and_notes_symmetry(cancer):
    (cc, mlo), stored = cancer
    exam = Exam()
    views = {"LCC": cc, "LMLO": mlo, "RCC": cc[:, ::-1]}
    exam.add((name, png_bytes(pixels)) for name, pixels in views.items())
    exam.wait()
    hanging = exam.hanging()

    breast = hanging.breast_score("L")
    assert breast.probability_malignant == pytest.approx(stored, abs=0.03)
    assert breast.suspicion == "higher"
    cancers, breasts = map(int, re.findall(r"\d+", breast_meaning(breast.model, breast.suspicion)))
    assert breasts / 2 < cancers < breasts
    assert hanging.breast_score("R") is None
    patient = exam.patient()
    left, right = (patient.lesion_at(hanging.hung[side, "CC"], 0) for side in "LR")
    assert patient.is_symmetric(left) and patient.is_symmetric(right)
    assert {str(each.view.place) for each in left.findings} == {"Left CC", "Left MLO"}
    exam.remove(hanging.hung["R", "CC"].id)
    assert not any(map(exam.patient().is_symmetric, exam.patient().lesions))


def test_the_image_is_scored_apart_from_its_marks_unless_the_reader_places_one(cancer, tmp_path):
    (cc, _), _ = cancer
    (path := tmp_path / "view.png").write_bytes(png_bytes(cc))
    searched = analyze(path)
    assert searched.probability_malignant >= searched.findings[0].probability_malignant
    assert Summary(searched).subject == "this image"
    assert f"Mass 1 alone scores {Summary(searched, alone=True).probability}" in " ".join(
        Summary(searched).cautions
    )
    boxed = analyze(path, box=tuple(searched.findings[0].region.box))
    assert Summary(boxed).subject == "this mass"
    assert score_breast([searched], [analyze(path, model="lr-pca")]) is None
