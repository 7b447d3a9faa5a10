from dataclasses import replace

import cv2
import numpy as np
import pytest

from breastfusion.analysis.similar import SimilarCases
from breastfusion.datasets.case import Case
from breastfusion.imaging.reading import read_scan
from breastfusion.imaging.region import Box, Region
from breastfusion.imaging.scan import Modality

ALL = Region(Box(0, 0, 96, 96), np.hypot(*np.mgrid[-48:48, -48:48]) < 30)


def lump(path, seed, *, rough):
    noise = np.random.default_rng(seed).normal(size=(96, 96))
    texture = cv2.GaussianBlur(noise, (0, 0), 0.7 if rough else 3)
    cv2.imwrite(str(path), (80 + 60 * ALL.inside + 80 * texture).clip(0, 255).astype(np.uint8))
    return path


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    """Four patients with two images each, and a missing file. The odd ones are malignant."""
    root, cases = tmp_path_factory.mktemp("atlas"), []
    for number in range(8):
        rough = number // 2 % 2
        path = lump(root / f"{number}.png", number, rough=rough)
        label = "malignant" if rough else "benign"
        patient = f"p{number // 2}"
        cases.append(Case(path.name, path, "own", Modality.MAMMOGRAM, patient, label, boxes="all"))
    missing = replace(cases[0], name="gone", image=root / "gone.png")
    return cases, SimilarCases([*cases, missing], Modality.MAMMOGRAM)


def patients(found):
    return {label: [each.case.patient for each in own] for label, own in found.items()}


def test_like_is_nearest_and_each_patient_comes_once(folder, tmp_path):
    found = folder[1].nearest(read_scan(lump(tmp_path / "new.png", 99, rough=True)), ALL)
    assert {label: sorted(own) for label, own in patients(found).items()} == {
        "benign": ["p0", "p2"],
        "malignant": ["p1", "p3"],
    }
    assert found["malignant"][-1].likeness > found["benign"][0].likeness


def test_her_own_patient_is_left_out_even_for_an_uploaded_copy(folder, tmp_path):
    cases, library = folder
    cv2.imwrite(str(tmp_path / "copy.jpg"), cv2.imread(str(cases[2].image), 0))
    assert patients(library.nearest(read_scan(tmp_path / "copy.jpg"), ALL))["malignant"] == ["p3"]
    other = read_scan(lump(tmp_path / "new.png", 99, rough=True))
    assert patients(library.nearest(other, ALL, listed=cases[7]))["malignant"] == ["p1"]


def test_a_withheld_image_takes_its_whole_patient_out(folder, tmp_path):
    cases, library = folder
    other = read_scan(lump(tmp_path / "new.png", 99, rough=True))
    found = library.nearest(other, ALL, withheld={read_scan(cases[2].image).digest})
    assert patients(found)["malignant"] == ["p3"]


def test_cases_of_another_modality_are_not_offered(folder, tmp_path):
    cases = [
        replace(case, modality=Modality.ULTRASOUND) if case.patient == "p1" else case
        for case in folder[0]
    ]
    other = read_scan(lump(tmp_path / "new.png", 99, rough=True))
    found = SimilarCases(cases, Modality.MAMMOGRAM).nearest(other, ALL)
    assert patients(found)["malignant"] == ["p3"]
