import numpy as np
import pytest

from breastfusion import analyze
from breastfusion.datasets.phantoms import PHANTOMS, SAMPLES
from breastfusion.imaging.scan import Modality
from breastfusion.imaging.writing import png_bytes
from breastfusion.modalities.ultrasound.annotations import find_annotations


@pytest.mark.parametrize("phantoms", [PHANTOMS, SAMPLES])
def test_every_modality_has_a_sample(phantoms):
    assert {phantom.modality for phantom in phantoms} == set(Modality)
    assert len({phantom.name for phantom in phantoms}) == len(phantoms)


@pytest.mark.parametrize("sample", SAMPLES, ids=lambda sample: sample.name)
def test_a_sample_scores_as_it_looks(sample, tmp_path):
    (tmp_path / "sample.png").write_bytes(png_bytes(sample.draw()[0]))
    result = analyze(tmp_path / "sample.png", modality=sample.modality, force=True)
    benign = sample.name == "Oval mass"
    assert (result.suspicion == "lower", result.probability_malignant < 0.5) == (benign, benign)


@pytest.mark.parametrize("phantom", PHANTOMS, ids=lambda phantom: phantom.name)
def test_a_phantom_is_repeatable_and_its_mask_fits(phantom):
    image, mask = phantom.draw()
    assert image.dtype == np.uint8
    assert np.array_equal(image, phantom.draw()[0])
    if phantom.modality is Modality.HISTOLOGY:
        assert image.shape[2] == 3
        assert mask is None
    else:
        brighter = image[mask].mean() > image[image > 0].mean()
        assert brighter == (phantom.modality is Modality.MAMMOGRAM)


@pytest.mark.parametrize("phantom", PHANTOMS[:3], ids=lambda phantom: phantom.name)
def test_the_corner_carries_text(phantom):
    assert find_annotations(phantom.draw()[0].astype(np.float32) / 255)[-30:, -105:].sum() > 300
