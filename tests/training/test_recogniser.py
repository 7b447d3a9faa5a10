from itertools import islice

import numpy as np
import pytest
from scipy.spatial.distance import mahalanobis

from breastfusion.analysis.input_check import check_input
from breastfusion.analysis.recogniser import distance, load_recogniser
from breastfusion.datasets.discovery import find_cases
from breastfusion.datasets.loading import load_scan
from breastfusion.imaging.scan import Modality
from breastfusion.training import recogniser as training
from breastfusion.training.probes import AS_PUBLISHED, Probe
from breastfusion.training.recogniser import TrainingImage, fit

CENTRES = np.eye(4, 30, dtype=np.float32)
ORIGINS = [
    ("film", Modality.MAMMOGRAM, 0),
    ("east", Modality.ULTRASOUND, 1),
    ("west", Modality.ULTRASOUND, 1),
    ("slides", Modality.HISTOLOGY, 2),
    ("noise", None, 3),
    ("document", None, 3),
]


def near(centre, rng):
    return CENTRES[centre] + rng.normal(0, 0.05, 30).astype(np.float32)


@pytest.fixture(scope="module")
def examples():
    rng = np.random.default_rng(0)
    return [
        TrainingImage(near(centre, rng), modality, origin, modality and number % 5)
        for origin, modality, centre in ORIGINS
        for number in range(60)
    ]


def test_a_short_training_tells_the_modalities_apart(real_data, tmp_path, monkeypatch):
    for name in ("_DRAWINGS_OF_A_KIND", "_VIEWS", "_MEDICAL_VIEWS"):
        monkeypatch.setattr(training, name, 1)
    probes = training.probes
    monkeypatch.setattr(training, "probes", lambda *arguments: islice(probes(*arguments), 1))
    sets = [
        list({case.patient: case for case in find_cases(real_data / name)}.values())[:12]
        for name in ("breast-lesions-usg", "cdd-cesm", "breakhis")
    ]
    training.train([case for own in sets for case in own[:10]], tmp_path, seed=0)
    for case in (case for own in sets for case in own[10:]):
        checked = check_input(load_scan(case), None, load_recogniser(tmp_path))
        assert checked.modality == case.modality


def test_the_distance_is_mahalanobis():
    rng = np.random.default_rng(0)
    axes, (point, mean) = np.linalg.qr(rng.normal(size=(5, 5)))[0], rng.normal(size=(2, 5))
    covariance = axes.T @ np.diag([9, 4, 0.5, 0.5, 0.5]) @ axes
    expected = mahalanobis(point, mean, np.linalg.inv(covariance))
    assert distance(point, mean, axes[:2], np.array([9, 4, 0.5])) == pytest.approx(expected)


def test_new_images_of_a_modality_are_familiar_and_others_are_not(examples):
    recogniser, rng = fit(examples), np.random.default_rng(1)
    for centre, modality in enumerate(Modality):
        seen = recogniser.recognise(near(centre, rng))
        assert [each for each in Modality if seen.ood_score[each] <= 1] == [seen.modality]
        assert seen.modality is modality
    assert min(recogniser.recognise(np.eye(30)[9]).ood_score.values()) > 1


def test_no_probe_is_decided_by_a_recogniser_that_learned_from_its_like(examples, monkeypatch):
    learned, recogniser = [], fit(examples)
    monkeypatch.setattr(training, "EMBED", lambda _: CENTRES[1])
    monkeypatch.setattr(training, "fit", lambda some: learned.append(some) or recogniser)
    picture = np.zeros((8, 8), np.float32)
    probes = [
        Probe("east", "a", "east/1", AS_PUBLISHED, picture, Modality.ULTRASOUND),
        Probe("film", "b", "film/7", AS_PUBLISHED, picture, Modality.MAMMOGRAM),
        Probe("Drawn", "c", "c", "noise", picture),
    ]
    rows = list(training.evaluate(probes, examples, {"film/7": 3}))
    origins = [{example.origin for example in each} for each in learned]
    assert [{name for name, *_ in ORIGINS} - each for each in origins] == [
        {"east"},
        set(),
        {"noise"},
    ]
    assert 3 not in {example.fold for example in learned[1]}
    assert [(row["held_out"], row["refused"]) for row in rows[:4]] == [
        ("source", False),
        *[("source", True)] * 2,
        ("patients", False),
    ]
