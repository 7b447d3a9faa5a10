import html
import re
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from streamlit.testing.v1 import AppTest

from breastfusion.analysis.analyzer import Analyzer
from breastfusion.analysis.warming import WARM_UP
from breastfusion.imaging.region import Box, Region
from breastfusion.imaging.scan import Modality
from breastfusion.imaging.writing import png_bytes
from breastfusion.learning.thresholds import Thresholds
from breastfusion.records.heat_map import HeatMap
from breastfusion.records.kinds import FindingKind
from breastfusion.records.result import ModelIdentity, Result, Status
from breastfusion.worklist.listing import Filters, Listing
from breastfusion.worklist.store import Store, store_folder
from tests.handmade import bare_finding
from tests.stored_cases import model_in, picture, result_of

ROOT = Path(__file__).parents[2]


@pytest.fixture
def app(monkeypatch):
    monkeypatch.setattr(WARM_UP, "start", lambda: None)
    app = AppTest.from_file(str(ROOT / "app.py"), default_timeout=300).run()
    return app.switch_page("pages/patient.py").run()


@pytest.fixture
def scripted(monkeypatch, tmp_path):
    """In place of the model: an image's first row holds its masses' scores, in percent."""
    thresholds = Thresholds(0.2, 0.6)
    region = Region(Box(2, 2, 12, 12), np.ones((10, 10), bool))
    heat = HeatMap(region.box, np.ones((2, 2), np.float32))

    def analyse(analyzer):
        scan = analyzer.scan
        findings = tuple(
            bare_finding(
                score, FindingKind.MASS, thresholds.suspicion(score), region=region, heat_map=heat
            )
            for score in (value / 100 for value in scan.display[0].tolist() if value)
        )
        model = ModelIdentity("scripted", "", thresholds, tmp_path)
        return Result(
            "",
            Status.OK if findings else Status.NO_FINDING,
            model=model,
            modality=Modality.MAMMOGRAM,
            findings=findings,
            segmentation="scripted",
            scan=scan,
        )

    monkeypatch.setattr(Analyzer, "analyze", analyse)


def scoring(*scores):
    picture = np.zeros((14, 14), np.uint8)
    picture[0, : len(scores)] = scores
    return png_bytes(picture)


def upload(app, files):
    for name, content in files.items():
        app.file_uploader[0].upload(name, content)
    app.run()


def words(app):
    assert not app.exception
    pieces = (each.proto.body for each in app.main.get("html"))
    return html.unescape(" ".join(re.sub(r"<[^>]*>", " ", " ".join(pieces)).split()))


def viewers(app):
    return [each for each in app.get("bidi_component") if each.key != "uploads-watch"]


def masses(app):
    return [button for button in app.button if (button.key or "").startswith("mass-")]


def click(app, label):
    next(button for button in app.button if button.label.startswith(label)).click().run()


def labelled(widgets, label):
    return next(each for each in widgets if each.label == label)


def test_lesions_are_listed_by_breast_with_the_most_suspicious_first(app, scripted):
    upload(
        app, {"RCC": scoring(30), "LCC": scoring(70, 10), "LMLO": scoring(90), "RMLO": scoring()}
    )
    assert [button.label for button in masses(app)] == [
        "**A** · mass · 90%, Higher suspicion · Left MLO",
        "**B** · mass · 70%, Higher suspicion · Left CC",
        "**D** · mass · 10%, Lower suspicion · Left CC",
        "**C** · mass · 30%, Intermediate suspicion · Right CC",
    ]
    assert "Left breast Right breast Right MLO · No finding marked" in words(app)
    masses(app)[2].click().run()
    assert re.search("Lesion D, left .* 10% estimated probability that this mass", words(app))


def test_what_she_says_of_a_lesion_reaches_the_text_and_a_stale_text_says_so(app, scripted):
    upload(app, {"LCC": scoring(70), "LMLO": scoring(90)})
    labelled(app.selectbox, "Link").select("Lesion B: Left CC").run()
    labelled(app.selectbox, "Your assessment").select("BI-RADS 5").run()
    labelled(app.selectbox, "Position").select("2 o'clock").run()
    labelled(app.text_input, "Size (mm)").set_value("14,0 mm").run()
    labelled(app.selectbox, "Margin").select("spiculated").run()
    click(app, "Add a specimen")
    labelled(app.selectbox, "Link").select("Specimen 1").run()
    labelled(app.selectbox, "B-category").select("B2").run()
    assert labelled(app.text_area, "Findings").value.endswith(
        "Lesion A, left breast: mass, 14 mm, 2 o'clock (upper outer). Seen in: Left MLO; Left CC. "
        "Mammography: margin spiculated. BI-RADS 5. Specimen 1: B2 (benign). Discordant: "
        "BI-RADS 5 with B2."
    )
    labelled(app.text_area, "Findings").set_value("<b>Hers</b>").run()
    assert "have changed since" not in words(app)
    click(app, "Unlink")
    assert labelled(app.text_area, "Findings").value == "<b>Hers</b>"
    assert "have changed since" in words(app) and len(masses(app)) == 2
    click(app, "Use it in place")
    assert "Seen in: Left CC." in labelled(app.text_area, "Findings").value


def test_a_patient_without_marks_does_not_read_as_no_cancer(app, scripted):
    upload(app, {"RCC": scoring()})
    assert "does not rule out cancer" in words(app)
    assert "Missing, so not assessed: Left CC, Right MLO, Left MLO." in words(app)


@pytest.mark.parametrize("modality", [Modality.MAMMOGRAM, Modality.ULTRASOUND])
def test_only_a_mammogram_has_a_nipple_marker_to_check(app, scripted, monkeypatch, modality):
    analyse = Analyzer.analyze
    monkeypatch.setattr(Analyzer, "analyze", lambda own: replace(analyse(own), modality=modality))
    upload(app, {"LCC": scoring(70)})
    assert "Grey entries" in words(app)
    assert ("nipple marker" in words(app)) == (modality is Modality.MAMMOGRAM)


def test_a_view_is_placed_by_hand_and_names_stay_text(app, scripted):
    upload(app, {"<b>1": scoring(70), "<i>.txt": b"a letter"})
    assert "<b>1 is not placed" in words(app) and "Left out: <i>.txt." in words(app)
    labelled(app.selectbox, "View").set_value(("L", "MLO")).run()
    assert "not placed" not in words(app) and "The model on Left MLO" in words(app)


def test_a_blind_patient_shows_nothing_until_each_reader_has_called(
    app, scripted, monkeypatch, tmp_path
):
    monkeypatch.setenv("BREASTFUSION_HOME", str(tmp_path / "home"))
    model = model_in(tmp_path / "model")

    def analyse(analyzer):
        made = result_of(model, 0.87)
        return replace(made, scan=analyzer.scan, modality=Modality.MAMMOGRAM)

    monkeypatch.setattr(Analyzer, "analyze", analyse)
    labelled(app.checkbox, "Read blind").check().run()
    upload(app, {"cancer LCC": picture(1), "cancer RCC": picture(2)})

    def all_on_show():
        sent = (each.proto.SerializeToString().decode(errors="ignore") for each in viewers(app))
        return " ".join([words(app), *(button.label for button in app.button), *sent])

    def call(name):
        labelled(app.text_input, "Your name").set_value(name).run()
        assert not re.search("87%|cancer [LR]|Pathology|Higher", all_on_show())
        labelled(app.selectbox, "Left breast").select("BI-RADS 5")
        click(app, "Record my call")
        assert "Choose an assessment for: right breast" in words(app)
        assert "87%" not in all_on_show()
        labelled(app.selectbox, "Right breast").select("BI-RADS 1")
        click(app, "Record my call")
        assert "87%" in all_on_show() and not re.search("cancer [LR]|BI-RADS 4A", all_on_show())
        click(app, "Make it final")
        assert "cancer LCC" in words(app)

    call("Ada")
    labelled(app.selectbox, "Your assessment").select("BI-RADS 4A").run()
    call("Bea")
    assert "BI-RADS 4A" in all_on_show()
    calls = [
        call
        for entry in Listing(Store(store_folder()), "Bea").entries(Filters())
        for call in entry.calls
    ]
    assert len(calls) == 4 and all(call.blind for call in calls)


@pytest.mark.parametrize(("answer", "shown"), [("Keep only", 1), ("They are one patient", 2)])
def test_two_patients_are_not_shown_together_unasked(app, scripted, answer, shown):
    upload(app, {"P_00004_LEFT_CC": scoring(70), "P_00016_LEFT_MLO": scoring(30)})
    assert "names indicate different patients" in words(app)
    assert not masses(app) and not viewers(app)
    click(app, answer)
    assert len(masses(app)) == shown and viewers(app)


def test_a_strangers_file_cannot_take_over_her_notes(app, scripted):
    upload(app, {"P_00004_LEFT_CC": scoring(70)})
    labelled(app.selectbox, "Left breast").select("BI-RADS 2").run()
    labelled(app.selectbox, "Your assessment").select("BI-RADS 5").run()
    assert "Lesion A is BI-RADS 5, but that breast is BI-RADS 2." in words(app)
    upload(app, {"P_00016_LEFT_MLO": scoring(30)})
    assert not any("Keep only" in button.label for button in app.button)
    click(app, "Leave the new files out")
    assert [button.label[-13:] for button in masses(app)] == ["**BI-RADS 5**"]


def test_the_sample_is_marked_and_a_real_file_does_not_join_it(app, scripted, monkeypatch):
    requests, analyse = [], Analyzer.analyze
    monkeypatch.setattr(
        Analyzer,
        "analyze",
        lambda a: (
            requests.append(a.request)
            or analyse(Analyzer(replace(a.scan, pixels=a.scan.pixels * 0), a.request))
        ),
    )
    click(app, "Try a synthetic patient")
    assert "These images are synthetic" in words(app)
    upload(app, {"RCC": scoring()})
    assert "ynthetic" not in words(app)
    assert [request.force for request in requests] == [True] * 4 + [False]


def test_an_ultrasound_image_is_refused_and_the_mammogram_goes_on(app, examples):
    files = {"RCC": examples["ultrasound"].image, "LCC": examples["mammogram"].image}
    upload(app, {name: path.read_bytes() for name, path in files.items()})
    assert "Right CC · Not analysed. This looks like an ultrasound image" in words(app)
    left = app.session_state["exam"].hanging().hung["L", "CC"]
    assert left.review.state.result.segmentation == "Marked by the mass detector, then outlined"


def test_whole_view_scores_are_pooled_by_breast_and_patient(app, scripted, monkeypatch):
    masses = Analyzer.analyze

    def analyse(analyzer):
        scan, request, result = analyzer.scan, analyzer.request, masses(analyzer)
        if request.model != "screening-ensemble":
            return result
        members = dict(zip(("radiomics", "deep"), scan.display[0, :2] / 100, strict=True))
        mean = np.mean(list(members.values()))
        whole = replace(result.findings[0], members=members, probability_malignant=mean)
        return replace(result, findings=(whole,))

    monkeypatch.setattr(Analyzer, "analyze", analyse)
    views = {"R-CC.png": (80, 10), "R-MLO.png": (20, 60), "L-CC.png": (90, 10)}
    upload(app, {name: scoring(*scores) for name, scores in views.items()})
    assert "Patient" not in words(app)
    app.toggle(key="screening").set_value(True).run()
    shown = words(app)
    assert "Patient 75% Right breast 70% Right CC 45% Right MLO 40% Left breast 50%" in shown
    assert "not trained on a screening population" in shown
    assert "Only 3 of the four views" in shown
