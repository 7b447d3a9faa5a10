from dataclasses import replace

import numpy as np
import pytest

from breastfusion.analysis.input_check import check_input
from breastfusion.analysis.recogniser import shipped_recogniser
from breastfusion.datasets.loading import load_scan
from breastfusion.imaging.reading import read_scan
from breastfusion.imaging.scan import Modality, Scan, Tags


def decided(pixels, stated=None, tags=Tags()):  # noqa: B008
    pixels = np.ascontiguousarray(pixels, np.float32)
    return check_input(Scan(pixels, pixels, tags=tags), stated, shipped_recogniser())


@pytest.fixture(scope="module")
def pixels(examples):
    scans = {name: load_scan(case) for name, case in examples.items()}
    return {name: s.pixels if name == "histology" else s.grey for name, s in scans.items()}


@pytest.mark.parametrize("given", Modality)
def test_an_image_passes_as_its_own_modality_alone(pixels, given):
    for modality, picture in pixels.items():
        refusal = decided(picture, given).refusal
        assert refusal is None if modality == given else "but was given as" in refusal


def test_a_wrong_tag_does_not_get_an_image_scored(pixels):
    assert "looks like an ultrasound" in decided(pixels["ultrasound"], tags=Tags("MG")).refusal
    given = decided(pixels["mammogram"], Modality.MAMMOGRAM, Tags("US"))
    assert "looks like an ultrasound" in given.refusal


def test_a_tinted_b_mode_passes(pixels):
    tinted = decided(pixels["ultrasound"][..., None] * (1, 0.8, 0.5))
    assert (tinted.modality, tinted.refusal) == ("ultrasound", None)


@pytest.mark.parametrize("stated", [None, *Modality])
@pytest.mark.parametrize("shape", [(300, 400), (300, 400, 3), (2, 2)])
def test_noise_is_refused_under_any_modality(shape, stated):
    assert decided(np.random.default_rng(0).random(shape), stated).refusal


@pytest.mark.parametrize(
    ("name", "words", "known"),
    [("RG3_JLSL", "does not look like", False), ("US1_J2KR.dcm", "Doppler", True)],
)
def test_vendors_foreign_files_are_refused_without_their_tags(real_data, name, words, known):
    scan = replace(read_scan(real_data / "dicom" / name), tags=Tags())
    check = check_input(scan, None, shipped_recogniser())
    assert words in check.refusal
    assert check.known is known


def test_untrained_breast_images_are_refused_with_their_reason(pixels):
    b_mode = pixels["ultrasound"]
    assert "split screen" in decided(np.hstack([b_mode, b_mode])).refusal
    assert "H&E" in decided(pixels["histology"][..., [1, 0, 2]]).refusal
    implant = decided(pixels["mammogram"], tags=Tags("MG", implant=True))
    assert "implant" in implant.refusal
    assert (implant.modality, implant.known) == ("mammogram", True)
