from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path

import cv2
import numpy as np
import pandas as pd
import pytest
import skimage.data
from PIL import Image

from breastfusion import analyze
from breastfusion.analysis.analyzer import Analyzer, Request
from breastfusion.cards import PREDICTIONS, models_root
from breastfusion.datasets.loading import load_mask, load_scan
from breastfusion.errors import InputError
from breastfusion.imaging.reading import read_scan
from breastfusion.imaging.region import Box, dice, painted
from breastfusion.imaging.scan import Tags


def saved(pixels, path):
    Image.fromarray(pixels).save(path)
    return path


def outline(result):
    return painted([finding.region for finding in result.findings], result.scan.shape)


@pytest.mark.parametrize(
    ("path", "modality"),
    [
        ("mini-mias/mdb028.jpg", "mammogram"),
        ("four-view-exam/0_R-MLO.png", "mammogram"),
        ("four-view-exam/0_L-CC.png", "mammogram"),
        ("dicom/MG1_J2KI", "mammogram"),
        ("dicom/GH133.dcm", "mammogram"),
        ("monuseg-breast/images/TCGA-A7-A13E-01Z-00-DX1.jpg", "histology"),
        ("busi/benign/benign (318).jpg", "ultrasound"),
    ],
)
def test_images_not_trained_on_are_recognised(real_data, path, modality):
    result = analyze(real_data / path)
    assert result.modality == modality
    assert result.status in ("ok", "uncertain", "no_finding")


@pytest.mark.parametrize("picture", ["astronaut", "camera", "page"])
def test_a_foreign_image_is_refused_unless_forced(picture, tmp_path):
    path = saved(getattr(skimage.data, picture)(), tmp_path / "foreign.png")
    refused, forced = analyze(path), analyze(path, box="all", force=True)
    assert (refused.status, refused.probability_malignant) == ("refused", None)
    assert forced.forced
    assert forced.probability_malignant is not None


def test_the_wrong_modality_is_refused(examples):
    result = analyze(examples["histology"].image, modality="ultrasound")
    assert result.status == "refused"
    assert "looks like an H&E image" in result.reason


@pytest.mark.parametrize(
    ("tags", "words"),
    [
        (Tags("MG", for_processing=True), "for processing"),
        (Tags("MG", tomosynthesis=True), "tomosynthesis"),
        (Tags("CT"), "CT"),
        (Tags("CR", body_part="EXTREMITY"), "another part"),
    ],
)
def test_tags_can_refuse_an_image(tags, words, phantom_files):
    result = Analyzer(
        replace(read_scan(phantom_files["mammogram"][0]), tags=tags), Request()
    ).analyze()
    assert result.status == "refused"
    assert words in result.reason


def test_a_blank_image_gets_no_score_even_if_forced(tmp_path):
    path = saved(np.full((64, 64), 90, np.uint8), tmp_path / "blank.png")
    assert analyze(path, box="all", force=True).status == "refused"


@pytest.mark.parametrize("modality", ["ultrasound", "mammogram"])
def test_lossless_forms_give_the_same_probability(modality, examples, tmp_path):
    grey = np.rint(load_scan(examples[modality]).grey * 255).astype(np.uint8)
    forms = {
        "plain.png": grey,
        "colour.bmp": np.dstack([grey] * 3),
        "sixteen.tif": grey.astype(np.uint16) * 257,
        "twelve.png": np.rint(grey * (4095 / 255)).astype(np.uint16),
    }
    results = [analyze(saved(pixels, tmp_path / name)) for name, pixels in forms.items()]
    assert np.ptp([result.probability_malignant for result in results]) < 0.01


def test_a_lesion_is_found_on_a_whole_screen_with_calipers(examples, tmp_path):
    scan = load_scan(examples["ultrasound"])
    truth = load_mask(examples["ultrasound"], scan).regions[0].box
    margins = ((90, 60), (140, 180))
    screen = np.pad(np.rint(scan.grey * 255).astype(np.uint8), margins)
    cv2.putText(screen, "CITY HOSPITAL  L12-5  MI 0.7", (20, 40), 0, 0.8, 255, 2)
    screen[120:400, -60:-40] = np.linspace(255, 0, 280)[:, None]
    for x in (truth.x0, truth.x1):
        cv2.drawMarker(screen, (x + 140, int(truth.centre[1]) + 90), 255, markerSize=13)
    plain, marked = (
        analyze(examples["ultrasound"].image),
        analyze(saved(screen, tmp_path / "s.png")),
    )
    assert dice(outline(marked), np.pad(outline(plain), margins)) > 0.85
    assert marked.probability_malignant == pytest.approx(plain.probability_malignant, abs=0.1)
    assert any("Calipers" in warning for warning in marked.warnings)
    assert not any("Calipers" in warning for warning in plain.warnings)


def test_a_box_chooses_the_lesion(phantom_files):
    image, mask = phantom_files["ultrasound"]
    truth = read_scan(mask).grey > 0
    assert dice(outline(analyze(image, box=Box.around(truth), force=True)), truth) > 0.85


def test_a_test_mammogram_gets_its_stored_prediction_and_the_caveat(examples):
    case = examples["mammogram"]
    stored = pd.read_csv(models_root() / "mammogram" / PREDICTIONS).set_index(["case", "outline"])
    for outline_kind, boxes in (("automatic", ()), ("supplied", case.boxes)):
        result = Analyzer(load_scan(case), Request(boxes=boxes)).analyze()
        expected = stored.ensemble.sort_index()[case.name, outline_kind].item()
        assert result.probability_malignant == pytest.approx(expected, abs=0.005)
        assert any("not calcifications" in warning for warning in result.warnings)


def test_no_finding_does_not_read_as_no_cancer(phantom_files, tmp_path):
    image, mask = phantom_files["ultrasound"]
    empty = saved(np.zeros(read_scan(mask).shape, np.uint8), tmp_path / "empty.png")
    result = analyze(image, mask=empty, force=True)
    assert (result.status, result.probability_malignant) == ("no_finding", None)
    assert "does not rule out cancer" in result.reason


def test_a_model_that_does_not_pool_reports_its_highest_tile(phantom_files, tmp_path):
    field = cv2.resize(read_scan(phantom_files["histology"][0]).display, (560, 560))
    slide = np.vstack([np.hstack([field, np.full_like(field, 245)]), np.hstack([field, field])])
    earlier = Path(__file__).parents[1] / "released/d292b5c/models/own-histology"
    result = analyze(saved(slide, tmp_path / "slide.png"), model=earlier, force=True)
    assert {f.region.box[:2] for f in result.findings} == {(0, 0), (0, 560), (560, 560)}
    assert result.probability_malignant == result.findings[0].probability_malignant
    assert any("3 tiles" in warning for warning in result.warnings)


@pytest.mark.parametrize(
    ("box", "words"), [((9000, 0, 9100, 50), "outside the image"), ((5, 5, 9, 40), "4 × 35")]
)
def test_an_unusable_box_is_explained(box, words, phantom_files):
    result = analyze(phantom_files["ultrasound"][0], box=box, force=True)
    assert result.status == "error"
    assert words in result.reason


def test_arguments_that_make_no_sense_raise():
    with pytest.raises(InputError, match="Choose from mammogram"):
        analyze("a.png", modality="xray")


def test_threads_get_their_own_results(phantom_files):
    def probability(modality):
        image, mask = phantom_files[modality]
        return analyze(image, modality=modality, mask=mask, force=True).probability_malignant

    alone = [probability(modality) for modality in phantom_files]
    with ThreadPoolExecutor(3) as pool:
        assert list(pool.map(probability, phantom_files)) == pytest.approx(alone, abs=1e-6)


def test_a_mass_in_a_large_upload_scores_as_its_training_crop_would(real_data, tmp_path):
    whole = analyze(real_data / "dicom/MG1_J2KI")
    cut = whole.scan.display[whole.findings[0].model_input.frame.slices]
    crop = saved(cv2.resize(cut, (128, 128), interpolation=cv2.INTER_AREA), tmp_path / "crop.png")
    ready = analyze(crop, box="all", modality="mammogram", force=True)
    pictures = [result.findings[0].model_input.picture for result in (whole, ready)]
    assert np.abs(pictures[0] - pictures[1]).mean() < 0.01
    assert whole.probability_malignant == pytest.approx(ready.probability_malignant, abs=0.1)


@pytest.mark.parametrize("model", ["mammogram", "hyfusion-x-mammogram", "lr-pca"])
def test_a_box_in_the_air_gets_a_reason_and_no_score(model, phantom_files):
    result = analyze(
        phantom_files["mammogram"][0], box=(620, 60, 720, 160), model=model, force=True
    )
    assert (result.status, result.findings, result.radiomics) == ("no_finding", (), {})
    assert "holds no tissue" in result.reason
