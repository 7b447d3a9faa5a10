import io
import json
import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pydicom
import pytest
from PIL import Image
from streamlit.testing.v1 import AppTest

from breastfusion.analysis import recogniser
from breastfusion.analysis.analyzer import Analyzer, Request
from breastfusion.analysis.editing import Action, Edit
from breastfusion.analysis.warming import WARM_UP
from breastfusion.cli.main import main
from breastfusion.datasets.case import Case
from breastfusion.datasets.phantoms import PHANTOMS, SAMPLES
from breastfusion.errors import ModelError
from breastfusion.explain import gradcam
from breastfusion.features import extraction
from breastfusion.features.radiomics import reference
from breastfusion.imaging.scan import Modality
from breastfusion.imaging.writing import png_bytes
from breastfusion.learning.roi_source import RoiSource
from breastfusion.modalities.ultrasound import profile
from breastfusion.models.catalogue import title_of
from breastfusion.models.folder import load_model
from breastfusion.networks.runtime import keras
from breastfusion.records.heat_map import HeatMap
from breastfusion.training.cohort import measure_cases
from breastfusion.worklist.cases import NewCase
from breastfusion.worklist.store import Store, store_folder
from breastfusion.worklist.worker import WorklistWorker
from pages.components.review import decision, opening

ROOT = Path(__file__).parents[2]
PICTURE, MASK = map(png_bytes, PHANTOMS[0].draw())
BREAST = "breast-lesions-usg/BrEaST-Lesions_USG-images_and_masks"


def ct_slice():
    dataset = pydicom.dcmread(Path(__file__).parents[1] / "imaging/forms/monochrome1.dcm")
    dataset.Modality = "CT"
    dataset.save_as(file := io.BytesIO())
    return file.getvalue()


@pytest.fixture
def app(monkeypatch):
    # Each test loads what it needs, and leaves no thread behind.
    monkeypatch.setattr(WARM_UP, "start", lambda: None)
    monkeypatch.setattr(WorklistWorker, "wake", lambda _: None)
    return AppTest.from_file(str(ROOT / "app.py"), default_timeout=300).run()


def labelled(widgets, label):
    return next(widget for widget in widgets if widget.label.startswith(label))


def upload(app, content, *, name="image", to="Open an image"):
    labelled(app.file_uploader, to).upload(name, content).run()
    assert not app.exception


def words(app):
    assert not app.exception
    pieces = (each.proto.body for each in app.get("html"))
    return " ".join(re.sub(r"<[^>]*>", " ", " ".join(pieces)).split())


def counted(monkeypatch, module, name):
    calls, real = [], getattr(module, name)
    monkeypatch.setattr(module, name, lambda *a, **k: calls.append(a) or real(*a, **k))
    return calls


@pytest.mark.parametrize(
    ("modality", "pattern", "crop"),
    [
        (Modality.ULTRASOUND, f"{BREAST}/case001.jpg", False),
        (Modality.MAMMOGRAM, "cbis-ddsm/mass-crops/*.png", True),
        (Modality.HISTOLOGY, "breakhis/images/*-100-*.jpg", False),
    ],
)
def test_page_command_and_training_agree(
    app, real_data, monkeypatch, capsys, tmp_path, modality, pattern, crop
):
    monkeypatch.setenv("BREASTFUSION_CACHE", str(tmp_path))
    image = min(real_data.glob(pattern))
    masks = tuple(image.parent.glob(f"{image.stem}_tumor.png"))
    shown = counted(monkeypatch, decision, "verdict")
    upload(app, image.read_bytes())
    for mask in masks:
        upload(app, mask.read_bytes(), to="Your outlines")
    if crop:
        labelled(app.checkbox, "The image is already a crop").check().run()
    page = shown[-1][0].result
    assert page.modality is modality

    options = ["--box", "all"] * crop + [f"--mask={mask}" for mask in masks]
    capsys.readouterr()
    main(["analyze", str(image), "--json", *options])
    command = json.loads(capsys.readouterr().out)

    case = Case(
        "new", image, "new", modality, label="benign", masks=masks, boxes="all" if crop else ()
    )
    model = load_model(modality)
    [measured] = measure_cases([case], recipe=model.recipe, seed=0, augmented=False)
    outline = RoiSource.CROP if crop else RoiSource.SUPPLIED if masks else RoiSource.AUTOMATIC
    [trained] = [each.measured for each in measured.examples if each.outline is outline]
    probability = model.ensemble.predictions(model.table([trained]), outline)[0].score

    assert len(page.radiomics) > 1000
    assert page.radiomics == command["radiomics"]
    assert page.findings[0].crop_radiomics == trained.radiomics
    assert page.probability_malignant == pytest.approx(command["probability_malignant"], abs=1e-5)
    assert page.probability_malignant == pytest.approx(probability, abs=1e-5)


def open_with_mask(app):
    labelled(app.button, PHANTOMS[0].name).click().run()
    upload(app, MASK, to="Your outlines")


def test_a_display_control_recomputes_nothing(app, monkeypatch):
    calls = [
        counted(monkeypatch, *place)
        for place in ((Analyzer, "analyze"), (extraction, "measure"), (profile, "find_scan_area"))
    ]
    open_with_mask(app)
    before = [len(each) for each in calls]
    assert all(before)
    assert "synthetic" in words(app)
    pixels = int(re.search(r"Size (\d+) × \d+ px", words(app))[1])

    labelled(app.slider, "Opacity").set_value(20).run()
    labelled(app.text_input, "Search").input("sphericity").run()
    assert list(app.dataframe[0].value["name"]) == ["original_shape2D_Sphericity"]
    labelled(app.number_input, "Pixel width").set_value(0.1).run()
    upload(app, PICTURE, to="Shown beside")
    millimetres = float(re.search(r"Size ([\d.]+) × [\d.]+ mm", words(app))[1])
    assert millimetres == pytest.approx(pixels / 10, abs=0.11)
    assert [len(each) for each in calls] == before


def test_a_new_upload_inherits_nothing(app, monkeypatch):
    upload(app, ct_slice())
    assert "Not analysed" in words(app)
    labelled(app.selectbox, "Modality").select(Modality.ULTRASOUND).run()
    labelled(app.checkbox, "The image is already a crop").check().run()
    labelled(app.number_input, "Pixel width").set_value(0.1).run()
    labelled(app.button, "Analyse anyway").click().run()
    upload(app, png_bytes(np.pad(np.ones((60, 60), bool), ((18,), (34,)))), to="Your outlines")
    assert re.search(r"Forced .* 8\.5 × 8\.5 mm", words(app))

    calls = counted(monkeypatch, Analyzer, "analyze")
    upload(app, ct_slice())
    assert [analyzer.request for [analyzer] in calls] == [Request()]
    assert labelled(app.number_input, "Pixel width").value is None
    assert "Not analysed" in words(app)


def test_the_chosen_frame_is_the_one_analysed(app, monkeypatch):
    frames = [Image.new("L", (64, 64), level) for level in (10, 20, 30)]
    frames[0].save(stack := io.BytesIO(), "TIFF", save_all=True, append_images=frames[1:])
    calls = counted(monkeypatch, Analyzer, "analyze")
    upload(app, stack.getvalue())
    for frame in (3, 2):
        labelled(app.slider, "Frame").set_value(frame).run()
    assert [analyzer.scan.display[0, 0] for [analyzer] in calls] == [20, 30]


def test_an_empty_map_is_reported_as_empty(app, monkeypatch):
    nothing = np.zeros((16, 16), np.float32)
    monkeypatch.setattr(gradcam, "gradcam", lambda _, __, crop, ___: HeatMap(crop.frame, nothing))
    open_with_mask(app)
    assert "The Grad-CAM map is empty" in words(app)


def test_an_empty_mask_does_not_read_as_no_cancer(app):
    labelled(app.button, PHANTOMS[0].name).click().run()
    upload(app, png_bytes(np.zeros_like(PHANTOMS[0].draw()[1])), to="Your outlines")
    assert re.search("No finding marked .* does not rule out cancer.* Box", words(app))


def test_a_mask_of_another_image_gives_both_sizes_and_no_verdict(app):
    upload(app, PICTURE)
    upload(app, png_bytes(np.ones((30, 300), bool)), to="Your outlines")
    assert "The mask has 300 × 30 pixels and the image" in words(app)
    assert "estimated probability" not in words(app)


def test_missing_weights_give_their_sentence_and_a_second_try(app, monkeypatch):
    def offline():
        raise ModelError("The pretrained network is not on this computer.")

    with monkeypatch.context() as patch:
        patch.setattr(recogniser, "shipped_recogniser", offline)
        open_with_mask(app)
    assert "The pretrained network is not on this computer." in words(app)
    labelled(app.button, "Try again").click().run()
    assert "estimated probability" in words(app)


def test_a_data_folder_offers_its_cases_and_their_outlines(app, tmp_path, monkeypatch):
    (tmp_path / "a.png").write_bytes(PICTURE)
    (tmp_path / "a_mask.png").write_bytes(MASK)
    labelled(app.text_input, "Folder").input(str(tmp_path / "absent")).run()
    assert "There is no folder or manifest" in words(app)
    labelled(app.text_input, "Folder").input(f'"{tmp_path}" ').run()
    labelled(app.selectbox, "Case").select("a.png").run()
    calls = counted(monkeypatch, Analyzer, "analyze")
    labelled(app.checkbox, "Use the supplied outline").check().run()
    [[analyzer]] = calls
    assert np.array_equal(analyzer.request.mask.pixels, PHANTOMS[0].draw()[1])


@pytest.mark.skipif(not reference.is_available(), reason="PyRadiomics is not installed")
def test_the_cross_check_agrees_and_takes_a_parameter_file(app):
    open_with_mask(app)
    labelled(app.toggle, "Measure with PyRadiomics").set_value(True).run()
    assert re.search(r"(1,\d{3}) of \1 values agree", words(app))
    upload(app, b"featureClass: {firstorder: [Mean]}", to="Your parameter file")
    assert list(app.dataframe[-1].value["name"]) == ["original_firstorder_Mean"]


def test_a_run_of_the_page_leaves_keras_alone(app):
    before = keras.layers.Identity().name
    app.run()
    assert keras.layers.Identity().name not in (before, "identity")


@pytest.mark.parametrize(("cache", "drawn"), [("cache", 1), ("file", 2)])
def test_a_sample_is_drawn_again_only_with_no_cache(cache, drawn, tmp_path, monkeypatch):
    (tmp_path / "file").touch()
    monkeypatch.setenv("BREASTFUSION_CACHE", str(tmp_path / cache))
    asked = []
    monkeypatch.setattr(opening, "phantom_file", lambda name, _: asked.append(name) or PICTURE)
    # Without this process's own memory of it.
    thumbnail = opening._phantom_thumbnail.__wrapped__
    assert thumbnail("A", SAMPLES[0]) == thumbnail("A", SAMPLES[0])
    assert len(asked) == drawn


def test_the_first_page_is_whole_before_tensorflow_is_asked_for():
    script = f"""
import sys
from PIL import Image
from streamlit.testing.v1 import AppTest
from breastfusion.analysis.warming import WARM_UP
WARM_UP.start = lambda: print("loaded:", {{"tensorflow", "keras"}} & set(sys.modules))
app = AppTest.from_file({str(ROOT / "app.py")!r}, default_timeout=120).run()
print("samples:", sum(button.label in {[each.name for each in SAMPLES]} for button in app.button))
"""
    run = subprocess.run([sys.executable, "-c", script], cwd=ROOT, capture_output=True, text=True)
    assert run.stdout.splitlines() == ["loaded: set()", f"samples: {len(SAMPLES)}"], run.stderr


def test_her_prevalence_moves_the_probability_and_not_the_answer(app):
    upload(app, PICTURE)
    calibrated = load_model("ultrasound").card.prevalence
    assert f"BUSI and Shenzhen (cancer prevalence {calibrated:.0%})" in words(app)
    assert re.search(
        "With small changes to the outline, the score (ranges from|stays at)", words(app)
    )
    before = re.search(r"(\w+ \w+) \S+% estimated probability", words(app))[0]
    labelled(app.number_input, "Cancers among").set_value(0.1).run()
    assert before in words(app)
    assert re.search(r"At your prevalence of 0.1%: (&lt;1|\d)%", words(app))
    upload(app, png_bytes(PHANTOMS[3].draw()[0]))
    assert "At your prevalence" not in words(app)
    upload(app, PICTURE)
    assert "At your prevalence of 0.1%" in words(app)


@pytest.mark.parametrize(
    ("model", "sample", "shown"),
    [
        ("hyfusion-x-ultrasound", Modality.ULTRASOUND, r"this image shows cancer.* Normal \S+%"),
        (
            "lr-pca",
            Modality.MAMMOGRAM,
            r"Most like: \w+ \S+% estimated probability that this patch",
        ),
        ("radiomics-fusion", Modality.MAMMOGRAM, "This method is one network"),
    ],
)
def test_a_published_method_can_be_chosen(model, sample, shown, app):
    upload(app, png_bytes(next(each for each in PHANTOMS if each.modality is sample).draw()[0]))
    labelled(app.selectbox, "Model").select(model).run()
    assert re.search(shown, words(app))
    assert f"Model: {title_of(model)}" in words(app)
    assert "does not report each feature" in words(app)


def test_similar_cases_come_from_her_labelled_folder(app, tmp_path, monkeypatch):
    others = [each for each in PHANTOMS[1:] if each.modality is Modality.ULTRASOUND]
    pictures = {"benign/hers": PICTURE, "malignant/a": png_bytes(others[0].draw()[0])}
    pictures["benign/b"] = png_bytes(others[0].draw()[0][:400, 90:])
    for name, content in pictures.items():
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / f"{name}.png").write_bytes(content)
    (tmp_path / "benign/b_mask.png").write_bytes(png_bytes(others[0].draw()[1][:400, 90:]))
    monkeypatch.setenv("BREASTFUSION_DATA", str(tmp_path))
    app.session_state["folder"] = str(tmp_path)
    upload(app, PICTURE)
    labelled(app.toggle, "Search the 3 images").set_value(True).run()
    assert re.findall(r"(\S+\.png) likeness", words(app)) == ["benign/b.png", "malignant/a.png"]

    monkeypatch.setenv("BREASTFUSION_HOME", str(tmp_path / ".home"))
    blind = NewCase(name="a.png", image=pictures["malignant/a"])
    Store(store_folder()).add(blind, blind=True)
    assert "malignant/a.png" not in words(app.run())


def test_only_methods_for_this_kind_of_image_are_offered(app):
    upload(app, PICTURE)
    offered = labelled(app.selectbox, "Model").options
    assert "HyFusion-X (ultrasound)" in offered
    assert not {"M-VGG16", "LR-PCA", "HyFusion-X (mammogram)"} & set(offered)


@pytest.mark.slow
def test_her_outline_outlasts_models_scale_modality_and_a_new_session(app):
    def is_hers(shown):
        return re.search(r"Placed by A mask or drawing .* Area ([\d,]+)", words(shown))

    upload(app, png_bytes(PHANTOMS[2].draw()[0]))
    outline = ((250, 410), (330, 410), (330, 490), (250, 490))
    app.session_state["case"]._shown.edit(Edit(Action.OUTLINE, outline))
    area = is_hers(app.run())[1]

    for model in ("screening-ensemble", "lr-pca", "hyfusion-x-mammogram", "radiomics-fusion"):
        labelled(app.selectbox, "Model").select(model).run()
        assert f"Model: {title_of(model)}" in words(app)
    assert is_hers(app)[1] == area
    labelled(app.number_input, "Pixel width").set_value(1.0).run()
    labelled(app.selectbox, "Modality").select(Modality.MAMMOGRAM).run()
    assert labelled(app.selectbox, "Model").value == "radiomics-fusion"
    labelled(app.selectbox, "Model").select("").run()
    assert is_hers(app)[1] == area

    labelled(app.checkbox, "The image is already a crop").check().run()
    assert is_hers(app)[1] == area

    reloaded = AppTest.from_file(str(ROOT / "app.py"), default_timeout=300)
    reloaded.query_params.update(app.query_params)
    assert is_hers(reloaded.run())[1] == area
    assert labelled(reloaded.number_input, "Pixel width").value == 1.0
