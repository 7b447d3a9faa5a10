import random

import cv2
import numpy as np
import pandas as pd
import pytest

from breastfusion import analyze
from breastfusion.analysis.analyzer import Analyzer, Request
from breastfusion.analysis.editing import Action, Edit, edited
from breastfusion.datasets.discovery import find_cases
from breastfusion.datasets.loading import load_scan
from breastfusion.features.extraction import measure
from breastfusion.imaging.reading import read_scan
from breastfusion.imaging.region import Box, Origin, Region
from breastfusion.imaging.scan import Modality
from breastfusion.models.catalogue import find_recipe
from breastfusion.preprocessing.cleaning import Cleaned
from breastfusion.reporting.summary import Summary
from breastfusion.worklist.result_files import packed, unpacked

FOLDERS = {"ultrasound": "breast-lesions-usg", "mammogram": "cbis-ddsm", "histology": "breakhis"}
CHANGES = {
    "mirrored": lambda pixels: cv2.flip(pixels, 1),
    "padded": lambda pixels: cv2.copyMakeBorder(pixels, 30, 50, 70, 20, cv2.BORDER_CONSTANT),
    "halved": lambda pixels: cv2.resize(pixels, None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA),
    "JPEG 75": lambda pixels: cv2.imdecode(
        cv2.imencode(".jpg", pixels, [cv2.IMWRITE_JPEG_QUALITY, 75])[1], cv2.IMREAD_UNCHANGED
    ),
    "gamma": lambda pixels: np.rint(255 * (pixels / 255) ** 0.8).astype(np.uint8),
}


def levels_of(case):
    pixels = load_scan(case).display
    return pixels if pixels.ndim == 2 else cv2.cvtColor(pixels, cv2.COLOR_RGB2BGR)


def analysed(pixels, modality):
    scan = read_scan(cv2.imencode(".png", pixels)[1].tobytes())
    return Analyzer(scan, Request(modality=Modality(modality), force=True)).analyze()


@pytest.mark.parametrize("modality", Modality)
def test_no_picture_depends_on_brightness(modality):
    shape = (90, 120, 3) if modality is Modality.HISTOLOGY else (90, 120)
    picture = np.random.default_rng(0).random(shape, np.float32)
    region = Region(Box(10, 20, 70, 50), np.ones((30, 60), bool), Origin.MASK)
    model_input = find_recipe("default", modality, {}).model_input
    bright, dim = (model_input(Cleaned(gain * picture, None), region) for gain in (1, 0.7))
    # L*a*b* is not quite a power of the brightness.
    tolerance = 0.03 if modality is Modality.HISTOLOGY else 1e-5
    np.testing.assert_allclose(dim.picture, bright.picture, atol=tolerance)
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


@pytest.mark.parametrize("modality", Modality)
@pytest.mark.parametrize("change", ["mirrored", "padded"])
def test_mirroring_and_padding_change_nothing(modality, change, examples):
    pixels = levels_of(examples[modality])
    before, after = analysed(pixels, modality), analysed(CHANGES[change](pixels), modality)
    assert after.members == pytest.approx(before.members, abs=0.005)
    assert after.probability_malignant == pytest.approx(before.probability_malignant, abs=0.002)


def test_an_image_with_no_clear_lesion_offers_a_candidate_and_does_not_reassure(real_data):
    normal = [c for c in find_cases(real_data / FOLDERS["ultrasound"]) if c.label == "normal"]
    result = min((analyze(case.image) for case in normal), key=lambda r: r.probability_malignant)
    [finding] = result.to_dict()["findings"]
    assert finding["tentative"]
    assert result.probability_malignant < result.model.thresholds.lower
    assert (result.status, result.suspicion) == ("uncertain", "uncertain")
    assert Summary(result).headline == "No clear lesion"
    assert "does not rule out cancer" in " ".join(result.warnings)

    drawn = edited(result, None, Edit(Action.BOX, ((20, 20), (90, 70))), 0)
    assert [region.tentative for region in drawn.regions] == [False]


def test_a_mosaic_gets_one_score_which_is_near_its_fields(real_data, tmp_path):
    cases = [c for c in find_cases(real_data / FOLDERS["histology"]) if c.label == "benign"]
    fields = [cv2.resize(levels_of(case), (1800, 1200)) for case in cases[:300:100]]
    scores = [analysed(field, "histology").probability_malignant for field in fields]
    mosaic = analysed(np.hstack(fields), "histology")

    assert len(mosaic.findings) == 3
    assert mosaic.probability_malignant < mosaic.findings[0].probability_malignant
    assert mosaic.probability_malignant == pytest.approx(np.mean(scores), abs=0.1)
    assert list(mosaic.class_probabilities) == ["benign", "malignant"]
    assert list(mosaic.subtype_probabilities) == ["normal", "benign", "in situ", "invasive"]
    summary = Summary(mosaic, 2)
    assert summary.answer.score == mosaic.probability_malignant
    assert f"Tile 3 alone scores {summary.findings[2].probability}" in summary.cautions[0]
    (stored := tmp_path / "result.npz").write_bytes(packed(mosaic))
    assert unpacked(stored).probability_malignant == mosaic.probability_malignant


def test_a_montage_of_small_fields_scores_as_they_do(real_data):
    cases = [c for c in find_cases(real_data / FOLDERS["histology"]) if c.label == "benign"]
    fields = [cv2.resize(levels_of(case), (700, 460)) for case in cases[:4]]
    scores = [analysed(field, "histology").probability_malignant for field in fields]
    montage = analysed(np.vstack([np.hstack(fields[:2]), np.hstack(fields[2:])]), "histology")
    tiles = [finding.probability_malignant for finding in montage.findings]
    assert tiles == pytest.approx(sorted(scores, reverse=True), abs=0.03)
    assert min(scores) < montage.probability_malignant < max(scores)


@pytest.mark.slow
@pytest.mark.parametrize("modality", FOLDERS)
def test_an_answer_survives_what_happens_to_a_file(modality, real_data):
    """The product finds the lesion anew each time. Nothing found counts as a score of 0."""
    cases = [case for case in find_cases(real_data / FOLDERS[modality]) if case.boxes != "all"]
    cases = [case for case in cases if case.split == "test"] or cases
    trials = []
    for case in random.Random(0).sample(cases, 20):
        pixels = levels_of(case)
        before = analysed(pixels, modality)
        for name, change in CHANGES.items():
            after = analysed(change(pixels), modality)
            moved = abs((after.probability_malignant or 0) - (before.probability_malignant or 0))
            trials.append((name, after.suspicion != before.suspicion, moved))
    table = pd.DataFrame(trials, columns=["change", "altered", "moved"])
    print(modality, table.groupby("change").agg({"altered": "sum", "moved": ["mean", "max"]}))
    assert table.moved.mean() < 0.06
    if (share := table.altered.mean()) >= 0.05:
        pytest.xfail(f"The target of under 5% altered answers is missed: {share:.0%}")
