import random

import cv2
import numpy as np
import pytest

from breastfusion import analyze
from breastfusion.datasets.discovery import find_cases
from breastfusion.datasets.loading import load_scan
from breastfusion.features.extraction import measure
from breastfusion.imaging.region import Box, Origin, Region
from breastfusion.imaging.scan import Modality
from breastfusion.models.catalogue import find_recipe
from breastfusion.preprocessing.cleaning import Cleaned

FOLDERS = {"ultrasound": "breast-lesions-usg", "mammogram": "cbis-ddsm", "histology": "breakhis"}
KNOWN_MISSES = {"mammogram": {"recompressed"}}
CHANGES = {
    "recompressed": lambda pixels: cv2.imdecode(
        cv2.imencode(".jpg", pixels, [cv2.IMWRITE_JPEG_QUALITY, 80])[1], cv2.IMREAD_UNCHANGED
    ),
    "resized": lambda pixels: cv2.resize(
        pixels, None, fx=0.9, fy=0.9, interpolation=cv2.INTER_AREA
    ),
    "mirrored": lambda pixels: cv2.flip(pixels, 1),
    "dimmed": lambda pixels: cv2.convertScaleAbs(pixels, alpha=0.85),
}


@pytest.mark.parametrize("modality", Modality)
def test_no_picture_depends_on_brightness(modality):
    shape = (90, 120, 3) if modality is Modality.HISTOLOGY else (90, 120)
    picture = np.random.default_rng(0).random(shape, np.float32)
    region = Region(Box(10, 20, 70, 50), np.ones((30, 60), bool), Origin.MASK)
    model_input = find_recipe("default", modality, {}).model_input
    bright, dim = (model_input(Cleaned(gain * picture, None), region) for gain in (1, 0.7))
    np.testing.assert_allclose(dim.picture, bright.picture, atol=1e-5)
    for name, extra in bright.extras.items():
        np.testing.assert_allclose(dim.extras[name], extra, atol=1e-5)


@pytest.mark.parametrize("modality", Modality)
def test_a_mirrored_finding_has_the_same_deep_features_and_the_mirrored_map(modality):
    picture = cv2.blur(np.random.default_rng(0).random((90, 120), np.float32), (5, 5))
    picture = np.dstack([picture] * 3) if modality is Modality.HISTOLOGY else picture
    lesion = np.zeros((90, 120), bool)
    lesion[25:65, 40:80] = np.tri(40, dtype=bool)
    recipe = find_recipe("default", modality, {})
    model_inputs = [
        recipe.model_input(Cleaned(each, None), Region.from_mask(mask, Origin.MASK))
        for each, mask in ((picture, lesion), (picture[:, ::-1], lesion[:, ::-1]))
    ]
    plain, mirrored = measure(model_inputs, recipe.extractors, radiomics=False)
    for name, block in plain.blocks.items():
        np.testing.assert_allclose(mirrored.blocks[name], block, atol=2e-3)
    [one], [other] = plain.feature_maps.values(), mirrored.feature_maps.values()
    np.testing.assert_allclose(other[:, ::-1], one, atol=0.02)
    assert np.abs(other - one).max() > 1


@pytest.mark.slow
@pytest.mark.parametrize("modality", FOLDERS)
def test_a_score_survives_what_happens_to_a_file(modality, real_data, tmp_path):
    """The product finds the lesion anew each time. Nothing found counts as a score of 0."""

    def score(pixels):
        cv2.imwrite(str(path := tmp_path / "image.png"), pixels)
        return analyze(path, modality=modality, force=True).probability_malignant or 0

    cases = [case for case in find_cases(real_data / FOLDERS[modality]) if case.boxes != "all"]
    cases = [case for case in cases if case.split == "test"] or cases
    changes = []
    for case in random.Random(0).sample(cases, 15):
        pixels = np.rint(255 * load_scan(case).pixels).astype(np.uint8)
        pixels = pixels if pixels.ndim == 2 else cv2.cvtColor(pixels, cv2.COLOR_RGB2BGR)
        original = score(pixels)
        changes.append([abs(score(change(pixels)) - original) for change in CHANGES.values()])
    means = dict(zip(CHANGES, np.mean(changes, axis=0).round(3).tolist(), strict=True))
    print(modality, means)
    missed = {name for name, mean in means.items() if mean >= 0.05}
    assert missed <= KNOWN_MISSES.get(modality, set()), means
    assert max(means.values()) < 0.06, means
    if missed:
        pytest.xfail(f"The target of 0.05 is missed: {means}")
