import re
from dataclasses import replace
from pathlib import Path

import pytest

from breastfusion.cards import models_root, read_card, shipped_models
from breastfusion.datasets.case import Case
from breastfusion.datasets.discovery import find_cases
from breastfusion.datasets.folds import is_for_training
from breastfusion.datasets.pseudonyms import coded
from breastfusion.imaging.scan import Modality
from breastfusion.modalities.profile import profile_of
from breastfusion.models.catalogue import find_recipe, settings_of, title_of
from breastfusion.models.recipe import ScoringUnit
from breastfusion.training.card import classifier_card, split_by
from breastfusion.training.descriptors import descriptors_card
from breastfusion.training.recogniser import recogniser_card
from breastfusion.training.segmenter import segmenter_card

TRAINED = list(shipped_models())
OWN = [Case(label, Path(), "clinic", label=label) for label in ("normal", "benign", "malignant")]


def card_like(shipped, cases):
    if shipped.kind == "recogniser":
        return recogniser_card("model", cases, 0)
    if shipped.kind == "segmenter":
        return segmenter_card("model", profile_of(shipped.modality).trainer(), cases, 5, {})
    if shipped.kind == "descriptors":
        return descriptors_card("model", profile_of(shipped.modality).recipe, cases, {}, 0)
    recipe = find_recipe(shipped.recipe, Modality(shipped.modality), settings_of(shipped))
    return classifier_card(
        recipe,
        cases,
        seed=0,
        folds=5,
        sources_left_out=False,
        tested=False,
        leaky=False,
        searched=True,
        prevalence=0.5,
    )


@pytest.fixture(scope="module")
def public(real_data):
    return [case for case in find_cases(real_data) if case.modality]


@pytest.mark.parametrize("name", TRAINED)
def test_the_public_sets_give_the_shipped_statements_again(name, public):
    shipped = read_card(models_root() / name)
    sources = {source.name for source in shipped.sources}
    cases = [replace(c, split=None) if c.source in ("mini-MIAS", "CDD-CESM") else c for c in public]
    # BACH's terms keep it out of the test data.
    cases.append(Case("b001", Path(), "BACH", patient="run 1", label="benign"))
    card = card_like(shipped, [c for c in cases if c.source in sources and is_for_training(c)])
    assert (card.known_failures, card.paper) == (shipped.known_failures, shipped.paper)
    assert card.split in shipped.split or shipped.split.startswith("One source is left out")


@pytest.mark.parametrize("name", [n for n in TRAINED if read_card(models_root() / n).paper])
def test_a_paper_is_cited_by_author_year_and_identifier(name):
    citation = read_card(models_root() / name).paper.citation
    assert re.fullmatch(r"[A-Z][^,]+ 20\d\d, .+, (doi:10\.\d+/|arXiv:)\S+", citation)
    assert title_of(name) != name


@pytest.mark.parametrize(
    ("recipe", "settings", "unit", "tile"),
    [
        ("hyfusion-x", {"trees": 500, "feature_share": 0.2}, ScoringUnit.IMAGE, 560),
        ("m-vgg16", {"side": 128}, ScoringUnit.LESIONS, 560),
    ],
)
def test_a_folder_keeps_the_route_of_its_release(recipe, settings, unit, tile):
    modality = Modality.HISTOLOGY if recipe == "m-vgg16" else Modality.MAMMOGRAM
    card = replace(read_card(models_root() / modality), recipe=recipe, settings=settings)
    then = find_recipe(recipe, modality, settings_of(card))
    assert (then.scoring_unit, then.tile_side, then.pools_findings) == (unit, tile, False)
    assert then.model_input.keywords in ({"cropped": False}, {"side": 128, "evened": False})
    assert [getattr(each, "tuned", 12) for each in then.extractors] == [12] * len(then.extractors)


def test_published_names_stay(public):
    assert [case for case in public if coded(case).name != case.name] == []
    assert [case for case in public if coded(case).patient != case.patient] == []


@pytest.mark.parametrize("name", TRAINED)
def test_a_card_says_nothing_of_data_that_it_did_not_see(name):
    card = card_like(read_card(models_root() / name), OWN)
    said = " ".join(
        [card.split, *card.known_failures, card.paper.explanation if card.paper else ""]
    )
    of_others = "shipped|BUSI|BreakHis|CBIS|scanned|laboratory|one hospital|half|third|never saw"
    assert not re.search(f"{of_others}|(?i:by patient)|its patient|training patients", said)


def test_a_caveat_about_the_public_data_is_not_hers():
    shipped = read_card(models_root() / "histology")
    recipe = find_recipe("default", Modality.HISTOLOGY, {})
    assert "normal tissue" in recipe.caveat_for(shipped)
    assert "normal tissue" not in recipe.caveat_for(card_like(shipped, OWN))


def test_images_without_an_id_are_counted():
    assert "by image for the 3 with" in split_by([*OWN, replace(OWN[0], patient="7")])
