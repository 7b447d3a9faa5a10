import re

import cv2
import pytest

from breastfusion import analyze
from breastfusion.analysis.breasts import places_in_breast, score_breast, symmetric
from breastfusion.analysis.exam import Exam
from breastfusion.cards import models_root
from breastfusion.evaluation.predictions import read_predictions
from breastfusion.imaging.reading import read_scan
from breastfusion.imaging.region import Box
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
    noted = {str(v.place): hanging.is_symmetric(v, v.findings[0]) for v in hanging.views}
    assert noted == {"Left CC": True, "Left MLO": False, "Right CC": True}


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


@pytest.mark.slow
def test_false_marks_are_symmetric_more_often_than_masses(real_data):
    rows = read_predictions(models_root() / "mammogram-segmenter")
    marks = rows[(rows.source == "mini-MIAS") & (rows.method == "Detector") & rows.shown]
    places = {
        case: places_in_breast(
            read_scan(real_data / f"mini-mias/{case}.jpg").grey,
            [Box(*corners) for corners in own[list(Box._fields)].to_numpy(int)],
        )
        for case, own in marks.groupby("case")
    }
    noted = {True: [], False: []}
    for case, own in marks.groupby("case"):
        others = set(marks.case[marks.patient == own.patient.iloc[0]]) - {case}
        opposite = [place for other in others for place in places[other]]
        for place, hit in zip(places[case], own.hit, strict=True):
            noted[hit > 0].append(symmetric(place, opposite))
    masses, false = (sum(each) / len(each) for each in noted.values())
    print(f"Symmetric: {false:.0%} of false marks, {masses:.0%} of masses")
    assert false > 2 * masses
