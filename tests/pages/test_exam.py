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
from tests.handmade import bare_finding

ROOT = Path(__file__).parents[2]


@pytest.fixture
def app(monkeypatch):
    monkeypatch.setattr(WARM_UP, "start", lambda: None)
    app = AppTest.from_file(str(ROOT / "app.py"), default_timeout=300).run()
    return app.switch_page("pages/exam.py").run()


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


def test_masses_are_listed_by_breast_with_the_most_suspicious_first(app, scripted):
    upload(
        app, {"RCC": scoring(30), "LCC": scoring(70, 10), "LMLO": scoring(90), "RMLO": scoring()}
    )
    assert [button.label for button in masses(app)] == [
        "MLO · mass 1 · **90%** · Higher suspicion",
        "CC · mass 1 · **70%** · Higher suspicion",
        "CC · mass 2 · **10%** · Lower suspicion",
        "CC · mass 1 · **30%** · Intermediate suspicion",
    ]
    assert "Left breast Right breast MLO · No mass marked Left MLO, mass 1" in words(app)
    masses(app)[2].click().run()
    assert re.search("Left CC, mass 2 .* 10% estimated probability that this mass", words(app))


def test_linked_findings_stand_together_until_the_link_cannot_hold(app, scripted):
    upload(app, {"LCC": scoring(70, 10), "LMLO": scoring(90)})
    exam = app.session_state["exam"]
    cc, mlo = exam.patient().images
    assert (cc.image, mlo.image, len(exam.patient().lesions)) == ("LCC", "LMLO", 3)

    exam.link(cc.findings[1], mlo.findings[0])

    assert [button.label.partition(" · **")[0] for button in masses(app.run())] == [
        "MLO · mass 1",
        "Also in CC · mass 2",
        "CC · mass 1",
    ]
    app.selectbox[0].select("Right CC").run()
    assert [lesion.side for lesion in exam.patient().lesions] == ["L", "R", "R"]


def test_an_exam_without_marks_does_not_read_as_no_cancer(app, scripted):
    upload(app, {"RCC": scoring()})
    for said in (
        "does not rule out cancer",
        "Calcifications and distortions were not assessed",
        "Missing: Left CC, Right MLO, Left MLO.",
        "Left breast CC · Missing, so not assessed",
    ):
        assert said in words(app)


def test_a_view_is_placed_by_hand_and_names_stay_text(app, scripted):
    upload(app, {"<b>1": scoring(70), "<i>.txt": b"a letter"})
    assert "<b>1 is not placed" in words(app) and "Left out: <i>.txt." in words(app)
    app.selectbox[0].select("Left MLO").run()
    assert "not placed" not in words(app) and "Left MLO, mass 1" in words(app)


@pytest.mark.parametrize(("answer", "shown"), [("Keep only", 1), ("They are one patient", 2)])
def test_two_patients_are_not_shown_together_unasked(app, scripted, answer, shown):
    upload(app, {"P_00004_LEFT_CC": scoring(70), "P_00016_LEFT_MLO": scoring(30)})
    assert "names give different patients" in words(app)
    assert not masses(app) and not viewers(app)
    click(app, answer)
    assert len(masses(app)) == shown and viewers(app)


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
    click(app, "Try a synthetic pair")
    assert "These images are synthetic" in words(app)
    upload(app, {"RCC": scoring()})
    assert "ynthetic" not in words(app)
    assert [request.force for request in requests] == [True, True, False]


def test_an_ultrasound_image_is_refused_and_the_mammogram_goes_on(app, examples):
    files = {"RCC": examples["ultrasound"].image, "LCC": examples["mammogram"].image}
    upload(app, {name: path.read_bytes() for name, path in files.items()})
    assert "CC · Not analysed. This looks like an ultrasound image" in words(app)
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
    assert "no screening population" in shown
    assert "Only 3 of the four views" in shown
