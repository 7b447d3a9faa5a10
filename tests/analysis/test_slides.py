"""Slides with the shipped model, from the file to each export."""

import io
import json
import zipfile
from dataclasses import replace
from types import SimpleNamespace

import cv2
import numpy as np
import pydicom
import pytest
from PIL import Image

import breastfusion
from breastfusion.analysis import slides as analysis
from breastfusion.analysis.analyzer import Analyzer, Request
from breastfusion.analysis.exam import Exam
from breastfusion.analysis.input_check import InputCheck
from breastfusion.analysis.patient_files import files_at
from breastfusion.analysis.specimens import Specimen
from breastfusion.datasets.phantom_slides import GLASS, write_slide
from breastfusion.errors import InputError, StoppedError
from breastfusion.imaging.reading import open_image, with_spacing
from breastfusion.imaging.region import Box
from breastfusion.imaging.scan import Modality
from breastfusion.learning.thresholds import Suspicion
from breastfusion.models.recipe import Recipe
from breastfusion.records.slide import UNTESTED
from breastfusion.reporting.exports import dicom_zip
from breastfusion.reporting.summary import Summary
from breastfusion.worklist.cases import NewCase
from breastfusion.worklist.store import Store
from tests import slides

FORCED = Request(force=True)
TISSUE, BLURRED = [Box(2048, 768, 3072, 1536), Box(8192, 4608, 9216, 5376)], Box(0, 0, 1024, 768)


@pytest.fixture(scope="module")
def path(tmp_path_factory):
    pen = cv2.circle(np.full((1500, 1500, 3), GLASS, np.uint8), (750, 750), 500, (30, 110, 70), 250)
    pieces = {
        TISSUE[0][:2]: slides.field(),
        TISSUE[1][:2]: slides.field()[::-1].copy(),
        BLURRED[:2]: cv2.GaussianBlur(slides.field(), (0, 0), 12),
        (5120, 2304): pen,
    }
    return write_slide(tmp_path_factory.mktemp("slide") / "a.tif", (10240, 7680), pieces)


@pytest.fixture(scope="module")
def result(path):
    return Analyzer(open_image(path), FORCED).analyze()


def test_only_sharp_tissue_is_scored_and_the_rest_is_told(result):
    printed = result.to_dict()
    assert [tuple(tile[:4]) for tile in printed["slide"]["tiles"]] == TISSUE
    assert printed["slide"]["skipped"] == {"blur": [list(BLURRED)], "ink": []}
    assert {tuple(each["box"]) for each in printed["findings"]} == set(TISSUE)
    assert {each["kind"] for each in printed["findings"]} == {"region"}
    assert printed["spacing_mm"] == pytest.approx([0.00042] * 2) and len(printed["radiomics"]) > 900
    assert UNTESTED in printed["warnings"] and "33% of the tissue is out" in str(
        printed["warnings"]
    )
    assert 0 < printed["probability_malignant"] < 1 and printed["suspicion"] != "lower"
    assert "Of simulated slides" in Summary(result).meaning.outcome


def test_a_region_opens_with_every_pixel_and_the_maps_score(result):
    box, score = next(result.slide.tiles())
    region = analysis.region_of(Analyzer.resuming(result, FORCED), result.slide, box)
    assert np.abs(region.scan.display - slides.field().astype(int)).mean() < 3
    assert region.findings[0].region.box == region.findings[0].heat_map.frame == BLURRED
    assert region.probability_malignant == pytest.approx(score, abs=1e-4)


def test_tiles_have_one_size_in_microns(result, tmp_path):
    fine = {(4096, 1536): cv2.resize(slides.field(), None, fx=2, fy=2)}
    path = write_slide(tmp_path / "a.tif", (8192, 6144), fine, microns=0.21)
    [(box, score)] = Analyzer(open_image(path), FORCED).analyze().slide.tiles()
    assert box == Box(4096, 1536, 6144, 3072)
    assert score == pytest.approx(next(result.slide.tiles())[1], abs=0.08)
    with pytest.raises(InputError, match="too coarse"):
        Analyzer(with_spacing(open_image(path), 0.004, 0.004), FORCED).analyze()


def test_a_box_or_an_outline_limits_what_is_scored(result):
    x0, y0, x1, y1 = TISSUE[1]
    ring = [[x0, y0], [x1, y0], [x1, y1], [x0, y1], [x0, y0]]
    outline = json.dumps({"type": "Polygon", "coordinates": [ring]}).encode()
    for analyzer in (
        Analyzer(result.scan, replace(FORCED, boxes=(TISSUE[1],))),
        Analyzer(result.scan, FORCED, masks=[outline]),
    ):
        [(box, _)] = (own := analyzer.analyze()).slide.tiles()
        assert box.overlap(TISSUE[1]) > 0.97 and "Only the tissue in your" in str(own.warnings)


def test_tissue_beside_an_outline_is_not_scored_and_a_speck_is_refused(result):
    x0, y0, x1, y1 = TISSUE[1]
    ring = [[x0, y0], [x1, y0], [x0, y1], [x0, y0]]
    outline = json.dumps({"type": "Polygon", "coordinates": [ring]}).encode()
    own = Analyzer(result.scan, FORCED, masks=[outline]).analyze()
    [region] = own.findings
    assert (
        region.region.inside[:300, :300].mean() > 0.8
        and not region.region.inside[-300:, -300:].any()
    )
    rescaled = Analyzer.resuming(own.on(with_spacing(own.scan, 0.001, 0.001)), FORCED)
    opened = analysis.region_of(rescaled, own.slide, region.region.box)
    assert opened.probability_malignant == pytest.approx(region.score, abs=1e-4)
    with pytest.raises(InputError, match="25 µm across"):
        Analyzer(result.scan, replace(FORCED, boxes=(Box(x0, y0, x0 + 60, y1),))).analyze()


def test_a_fragment_on_the_corner_of_four_tiles_gets_one_of_its_own(tmp_path):
    fragment = Box(2848, 2104, 3298, 2504)
    pieces = {(0, 0): slides.field(), fragment[:2]: slides.field()[:400, :450]}
    path = write_slide(tmp_path / "a.tif", (6144, 4608), pieces)
    whole, own = (box for box, _ in Analyzer(open_image(path), FORCED).analyze().slide.tiles())
    assert whole == BLURRED and own.overlap(fragment) > 0.9


def test_a_specimen_is_not_cleared_while_one_of_its_slides_is_unread(result):
    def view(own):
        return SimpleNamespace(result=own, findings=own.findings, scan=own.scan)

    sharp = replace(result.slide, skipped=0 * result.slide.skipped)
    clear = replace(result, slide=sharp, pooled=replace(result.pooled, suspicion=Suspicion.LOWER))
    blurred = replace(result, findings=(), pooled=None)
    answers = [
        Specimen("a", 1, tuple(map(view, own)), None, None).answer.suspicion
        for own in ([clear], [clear, blurred])
    ]
    assert answers == ["lower", "uncertain"]


def test_the_map_fills_in_and_a_stopped_analysis_goes_on(path, result, monkeypatch):
    monkeypatch.setattr(analysis, "_BATCH", 1)
    monkeypatch.setattr(analysis, "MOST_REGIONS", 1)
    measure, measured, seen, scan = Recipe.measure, [], [], open_image(path)
    monkeypatch.setattr(
        Recipe, "measure", lambda r, each: measured.extend(each) or measure(r, each)
    )

    def stopping(found):
        seen.append(int(found.scored.sum()))
        if seen[-1]:
            raise StoppedError

    with pytest.raises(StoppedError):
        Analyzer(scan, FORCED, watcher=stopping).analyze()
    assert seen[0] == 0 and seen[-1] == 1
    again = Analyzer(scan, FORCED).analyze()
    assert again.probability_malignant == pytest.approx(result.probability_malignant, abs=1e-4)
    # Each tile once, and the region for its heat map.
    assert len(measured) == 3


@pytest.mark.parametrize(("refused", "answer"), [(4, None), (5, "another organ")])
def test_a_slide_is_refused_by_most_of_its_tiles(tmp_path, monkeypatch, refused, answer):
    verdicts = iter(["another organ"] * refused + [None] * 9)
    checked = lambda *_: InputCheck(Modality.HISTOLOGY, next(verdicts))  # noqa: E731
    monkeypatch.setattr(analysis, "check_input", checked)
    picture = np.tile(slides.field(), (3, 3, 1))
    scan = open_image(write_slide(tmp_path / "a.tif", (3072, 2304), {(0, 0): picture}))
    assert analysis.check_slide(scan, None, None).refusal == answer


def test_another_stain_is_refused_and_bare_glass_gets_no_score(tmp_path):
    brown = slides.section()[..., [0, 2, 1]]
    assert "H&E" in breastfusion.analyze(slides.aperio(tmp_path, brown)).reason
    dusty = np.full((1536, 2048, 3), GLASS, np.uint8)
    dusty[500:504, 500:504] = 90
    assert breastfusion.analyze(slides.aperio(tmp_path, dusty)).status == "no_finding"


def test_a_stored_slide_is_small_and_opens_whole(path, result, tmp_path):
    store = Store(tmp_path)
    record = store.record(store.add_analysed(NewCase(name="a", image=path), result, result))
    [stored] = store.results(record, record.scan())
    assert stored.to_dict() == result.to_dict()
    assert record.results[0].stat().st_size < 200_000 * len(result.findings)


def has_label(picture):
    return bool((np.abs(picture[..., :3] - slides.LABEL[0, 0].astype(int)).max(-1) < 60).any())


def test_no_export_has_the_label(tmp_path):
    path, out = slides.aperio(tmp_path, slides.section()), tmp_path / "out"
    files = breastfusion.analyze(
        path, force=True, out=out, report=True, dicom=True, outlines=True
    ).files
    pictures = [np.asarray(Image.open(files[kind]).convert("RGB")) for kind in ("image", "map")]
    pictures += [pydicom.dcmread(files[kind]).pixel_array for kind in ("source", "sc")]
    assert has_label(slides.LABEL) and not any(map(has_label, pictures))
    assert pictures[1][:768, :1024].min() > 0 == pictures[1][768:].max()
    assert not any(b"Roe" in each.read_bytes() for each in out.iterdir())
    tiles = json.loads((out / files["qupath"]).read_bytes())["features"][1:]
    assert [each["geometry"]["coordinates"][0][2] for each in tiles] == [[1024, 768]]


def test_a_dicom_slide_joins_its_patient_and_her_study(tmp_path):
    path, exam = slides.dicom(tmp_path, slides.section()), Exam(synthetic=True)
    exam.add(files_at([tmp_path]))
    exam.wait()
    [specimen] = exam.patient().specimens
    [view] = specimen.fields
    assert specimen.answer is view.result.pooled
    with zipfile.ZipFile(io.BytesIO(dicom_zip(view.result, source=path))) as packed:
        made = {n.split(".")[1]: pydicom.dcmread(packed.open(n)) for n in packed.namelist()}
    assert {(each.PatientID, each.StudyInstanceUID) for each in made.values()} == {
        ("JR-1", "1.2.3")
    }
    [series] = made["seg"].ReferencedSeriesSequence
    assert (
        series.ReferencedInstanceSequence[0].ReferencedSOPInstanceUID
        == made["source"].SOPInstanceUID
    )
    assert made["source"].SOPInstanceUID != pydicom.dcmread(path).SOPInstanceUID
