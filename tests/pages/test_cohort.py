from pathlib import Path

import pytest
from streamlit.testing.v1 import AppTest

from breastfusion.analysis.warming import WARM_UP
from breastfusion.cohorts.cohort import check
from breastfusion.cohorts.store import ScoreStep, new_cohort
from breastfusion.cohorts.worker import CohortWorker
from pages.components import access
from tests.own_cohorts import ULTRASOUND, likely, picture, scored, study, table

ROOT = Path(__file__).parents[2]


@pytest.fixture(autouse=True)
def own_folder(monkeypatch, tmp_path):
    monkeypatch.setenv("BREASTFUSION_HOME", str(tmp_path / "home"))
    monkeypatch.setattr(WARM_UP, "start", lambda: None)
    monkeypatch.setattr(CohortWorker, "wake", lambda _: None)


def opened(step="Cases"):
    app = AppTest.from_file(str(ROOT / "pages/cohort.py"), default_timeout=120)
    app.session_state["step"] = step
    assert not app.run().exception
    return app


def shown(app):
    return " ".join(each.proto.body for each in app.get("html"))


def labelled(widgets, label):
    return next(each for each in widgets if each.label == label)


def kept(place):
    saved = new_cohort("Ours")
    saved.update(place=str(place), corrections=ULTRASOUND)
    saved.keep_checks(check(saved.cohort().cases, recognise=False))
    return saved


def test_words_are_explained_before_any_step_and_stay_text(tmp_path):
    picture(tmp_path / "a.png", 0), picture(tmp_path / "b.png", 1)
    saved = kept(table(tmp_path / "t.csv", ("image", "label"), ("a.png", "<b>IDC"), ("b.png", "B")))
    assert "First confirm" in shown(opened("Validate"))
    app = opened()
    assert "“&lt;b&gt;idc” (1)" in shown(app)
    labelled(app.selectbox, "Meaning of word 1").set_value("malignant").run()
    assert list(saved.cohort().table.label) == ["malignant", "benign"]
    labelled(app.text_input, "Pixel size (mm)").set_value("70").run()
    assert "70 mm is not that of an ultrasound image" in shown(app)
    labelled(app.text_input, "Pixel size (mm)").set_value("70 µm").run()
    assert list(saved.cohort().table.pixel_mm) == [0.07, 0.07]


def test_stored_scores_show_at_once_and_a_new_image_asks_for_another_run(tmp_path):
    place = study(tmp_path)
    saved = kept(place)
    saved.keep_scores(scored(saved.cohort(), likely(saved.cohort())))
    app = opened("Validate")
    assert "Discrimination" in shown(app) and "Validate" not in [b.label for b in app.button]

    picture(tmp_path / "new.png", 99)
    place.write_text(place.read_text() + "new.png,benign\n")
    saved.keep_checks(check(saved.cohort().cases, recognise=False))
    app = opened("Export")
    assert "has changed since Default (ultrasound) scored it" in shown(app) and not app.get(
        "download_button"
    )
    labelled(app.button, "Validate").click().run()
    [step] = saved.state.steps
    assert isinstance(step, ScoreStep) and list(step.models) == ["ultrasound"]


def test_a_shared_server_reads_no_folder_that_it_does_not_offer(tmp_path, monkeypatch):
    saved = new_cohort("Ours")
    monkeypatch.setattr(access, "visitor", lambda: access.Visitor(signed_in=True, identity="A"))
    app = opened()
    labelled(app.text_input, "Or the path of a table or folder").set_value(str(tmp_path)).run()
    assert "opens only the folder" in shown(app) and saved.state.place is None


def test_the_demo_shows_no_cohort(monkeypatch):
    new_cohort("Ours")
    monkeypatch.setenv("BREASTFUSION_DEMO", "1")
    app = opened()
    assert "Ours" not in shown(app) and not app.text_input and not app.selectbox
