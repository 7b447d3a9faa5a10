import pytest
from streamlit.testing.v1 import AppTest

from breastfusion import cards
from tests.model_folders import write_all_models, write_model


@pytest.fixture
def models(tmp_path, monkeypatch):
    monkeypatch.setattr(cards, "models_root", lambda: tmp_path)
    return tmp_path


def opened():
    app = AppTest.from_file(cards.resource_root() / "pages/models.py", default_timeout=120).run()
    assert not app.exception
    return app


def words(tab):
    return " ".join([each.value for each in tab.text] + [h.proto.body for h in tab.get("html")])


def test_each_model_has_a_whole_card(models):
    write_all_models(models)
    tabs = {tab.label: words(tab) for tab in opened().tabs}

    assert set(tabs) == {folder.name for folder in models.iterdir()}
    for name, shown in tabs.items():
        card = cards.read_card(models / name)
        (source,) = card.sources
        parts = [card.summary, card.intended_input, *card.known_failures, *card.backbones]
        parts += [source.credit, source.terms, f">{source.images}<", f">{source.patients}<"]
        assert [part for part in parts if part not in shown] == []
        assert cards.folder_digest(models / name) in shown
    assert "AUC, automatic outline" in tabs["ultrasound"]
    assert "mini-MIAS (test only)</td><td>60</td><td>40</td><td>Suckling 1994" in tabs["mammogram"]
    assert "Mean Dice" in tabs["ultrasound-segmenter"]
    assert "Masses found" in tabs["mammogram-segmenter"]


def test_a_card_is_shown_as_text(models):
    odd = "Masses <b>under</b> 5 mm *may* cost $1 to $2"
    sources = [cards.Source(odd, 1, 1, odd, odd)]
    fields = {"summary": odd, "intended_input": odd, "known_failures": [odd], "sources": sources}
    write_model(models / "mine", [], kind="recogniser", **fields)
    app = opened()

    assert [each.value for each in app.text].count(odd) == 2
    html = " ".join(each.proto.body for each in app.get("html"))
    assert html.count("Masses &lt;b&gt;under&lt;/b&gt; 5 mm") == 4
    assert not any("Masses" in each.value for each in [*app.markdown, *app.caption])


def test_a_damaged_model_does_not_hide_the_others(models):
    write_all_models(models)
    (models / "histology/card.json").write_text("{")
    (models / "mammogram/predictions.csv").unlink()
    app = opened()

    assert len(app.tabs) == 6
    card, predictions = (error.value for error in app.error)
    assert "card.json is missing or damaged" in card
    assert "predictions.csv is missing or damaged" in predictions
