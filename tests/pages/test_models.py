import pytest
from streamlit.testing.v1 import AppTest

from breastfusion import cards
from breastfusion.models.catalogue import title_of
from tests.model_folders import scored, write_all_models, write_model, write_published_models


@pytest.fixture
def models(tmp_path, monkeypatch):
    monkeypatch.setattr(cards, "models_root", lambda: tmp_path)
    monkeypatch.setenv("BREASTFUSION_HOME", str(tmp_path / "home"))
    return tmp_path


def opened():
    app = AppTest.from_file(cards.resource_root() / "pages/models.py", default_timeout=120).run()
    assert not app.exception
    return app


def words(app, model):
    assert not app.selectbox[0].select(model).run().exception
    return " ".join([each.value for each in app.text] + [h.proto.body for h in app.get("html")])


def test_each_model_has_a_whole_card(models):
    write_all_models(models)
    app = opened()
    names = {title_of(folder.name): folder.name for folder in models.iterdir()}
    assert set(app.selectbox[0].options) == set(names)

    pages = {name: words(app, title) for title, name in names.items()}
    for name, shown in pages.items():
        card = cards.read_card(models / name)
        (source,) = card.sources
        parts = [card.summary, card.intended_input, *card.known_failures, *card.backbones]
        parts += [source.credit, source.terms, f">{source.images}<", f">{source.patients}<"]
        assert [part for part in parts if part not in shown] == []
        assert cards.folder_digest(models / name) in shown
    assert "AUC, automatic outline" in pages["ultrasound"]
    assert "mini-MIAS (test only)</td><td>60</td><td>40</td><td>Suckling 1994" in pages["mammogram"]
    assert "Mean Dice" in pages["ultrasound-segmenter"]
    assert "Masses found" in pages["mammogram-segmenter"]


def test_a_published_method_says_how_it_differs(models):
    write_published_models(models)
    shown = words(opened(), "tuned")
    for part in ("5 epochs, not 40", "A paper's title", "<td>97%</td><td>not measured", "GFLOPs"):
        assert part in shown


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

    assert len(app.selectbox[0].options) == 6
    shown = words(app, "mammogram")
    assert "card.json is missing or damaged" in shown
    assert shown.count("predictions.csv is missing or damaged") == 1


def test_a_model_of_an_unknown_modality_still_has_its_card(models):
    rows = [scored("a", "benign", 0.1), scored("b", "malignant", 0.9)]
    write_model(models / "later", rows, modality="mri")
    assert "AUC, automatic outline" in words(opened(), "later")
