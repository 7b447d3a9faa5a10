import re
from pathlib import Path

import pytest
from streamlit.testing.v1 import AppTest

from breastfusion.analysis.warming import WARM_UP
from breastfusion.networks.weights import HubWeights


@pytest.fixture(autouse=True)
def no_weights(monkeypatch):
    """The tour needs none."""
    monkeypatch.setattr(WARM_UP, "start", lambda: None)
    monkeypatch.setattr(HubWeights, "is_downloaded", False)


def visit():
    return AppTest.from_file(str(Path(__file__).parents[2] / "app.py"), default_timeout=120).run()


def words(app):
    assert not app.exception
    html = " ".join(each.proto.body for each in app.get("html"))
    return re.sub("(?s)<style>.*?</style>|<[^>]*>", " ", html)


def click(app, label):
    return words(next(each for each in app.button if each.label == label).click().run())


def test_her_call_comes_before_the_answer_and_that_before_the_pathology(real_data, monkeypatch):
    monkeypatch.setenv("BREASTFUSION_DATA", str(real_data / "breast-lesions-usg"))
    app = visit()
    labels = [each.label for each in app.button]
    assert labels.index("BrEaST, a cancer") < labels.index("Oval mass")
    app.switch_page("pages/tour.py").run()
    for onward in [*["Next case"] * 4, "See how you did"]:
        assert not re.search(r"suspicion|Pathology|case\d", words(app))
        answered = click(app, "Unsure")
        assert re.search(
            "You said: Unsure.* suspicion.*any case from BrEaST.*the model scored", answered
        )
        assert not re.search(r"Pathology|case\d|radiologist", answered)
        assert re.search("Pathology.*(Benign|Malignant)", click(app, "Show the pathology"))
        click(app, onward)
    assert re.search(r"A cancer missed. The model missed \d+ of the 98 cancers", words(app))
    assert "missed" not in click(app, "Start again")


def test_with_no_real_cases_it_offers_them():
    app = visit().switch_page("pages/tour.py").run()
    assert [each.label for each in app.button] == ["Download the real cases (70 MB)"]
