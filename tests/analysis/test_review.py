from dataclasses import replace
from unittest.mock import Mock

import numpy as np
import pytest

from breastfusion.analysis import input_check
from breastfusion.analysis.analyzer import Analyzer, Request
from breastfusion.analysis.editing import Action, Edit
from breastfusion.analysis.review import Review
from breastfusion.datasets.phantoms import PHANTOMS
from breastfusion.imaging.masks import mask_from_pixels
from breastfusion.imaging.reading import read_scan
from breastfusion.imaging.region import painted
from breastfusion.imaging.scan import Modality, Tags
from breastfusion.imaging.writing import png_bytes
from breastfusion.records.result import Status

REQUEST = Request(modality=Modality.ULTRASOUND, force=True)


@pytest.fixture(scope="module")
def scan():
    return read_scan(png_bytes(PHANTOMS[0].draw()[0]))


@pytest.fixture
def review(scan):
    mask = np.zeros(scan.shape, bool)
    mask[40:100, 40:120] = mask[150:230, 200:300] = True
    review = Review(scan, REQUEST, masks=[png_bytes(mask)])
    review.work.result()
    return review


def selected(state):
    return state.result.findings[state.selected].region


def after(review, *edits):
    for edit in edits:
        review.edit(edit)
    review.work.result()
    return review.state


CUT = Edit(Action.CUT, ((270.5, 140), (320, 140), (320, 240), (270.5, 240)))


def test_an_edit_leaves_the_other_finding_and_equals_a_fresh_analysis(review, scan):
    other = next(each for each in review.state.result.findings if each.region.box.x0 == 40)
    state = after(review, CUT)
    assert other in state.result.findings
    assert selected(state).box == (200, 150, 270, 230)

    mask = mask_from_pixels(painted((each.region for each in state.result.findings), scan.shape))
    fresh = Analyzer(scan, Request(modality=Modality.ULTRASOUND, force=True, mask=mask)).analyze()
    assert (state.result.status, state.result.reason) == (fresh.status, fresh.reason)
    assert state.result.radiomics == fresh.radiomics
    assert [each.probability_malignant for each in state.result.findings] == pytest.approx(
        [each.probability_malignant for each in fresh.findings], abs=1e-4
    )


def test_an_edit_stays_forced_without_recognising_the_image_again(scan, monkeypatch):
    review = Review(replace(scan, tags=Tags("CT")), replace(REQUEST, boxes="all"))
    before = after(review).result
    monkeypatch.setattr(input_check, "check_input", None)
    edited = after(review, CUT).result
    assert edited is not before
    assert edited.forced
    assert edited.warnings[0] == before.warnings[0]
    assert "modality is CT" in edited.warnings[0]


def test_undo_and_reset_give_back_the_very_same_results(review):
    first, cut = review.state.result, after(review, CUT).result
    assert after(review, Edit(Action.RESET)).result is first
    assert after(review, Edit(Action.UNDO)).result is cut
    assert after(review, Edit(Action.UNDO), Edit(Action.UNDO)).result is first
    assert not review.can_undo


def test_removing_every_finding_does_not_read_as_no_cancer(review):
    result = after(review, Edit(Action.REMOVE), Edit(Action.REMOVE)).result
    assert (result.status, result.probability_malignant) == (Status.NO_FINDING, None)
    assert "does not rule out cancer" in result.reason


def test_an_unusable_edit_is_explained_and_changes_nothing(review):
    before = review.state
    assert after(review, Edit(Action.BOX, ((50, 50), (53, 53)))) is before
    assert "too small to measure" in str(review.problem)


def test_her_outlines_go_with_the_image_to_another_model_and_back(scan):
    first = Review(scan, REQUEST)
    drawn = after(first, Edit(Action.OUTLINE, ((190, 130), (370, 130), (370, 230), (190, 230))))
    outline = selected(drawn)

    other = Review(scan, replace(REQUEST, model="hyfusion-x-ultrasound"), edits=first.edits)
    assert after(other).result.model.name == "hyfusion-x-ultrasound"
    assert selected(other.state) is outline
    cut = selected(after(other, CUT)).inside.sum()
    assert cut < outline.inside.sum()

    first.catch_up()
    assert selected(after(first)).inside.sum() == cut
    assert after(first, Edit(Action.UNDO)) is drawn


def test_a_model_that_takes_no_outline_says_so_and_leaves_hers_alone():
    scan, request = read_scan(png_bytes(PHANTOMS[2].draw()[0])), Request(force=True)
    default = Review(scan, replace(request, modality=Modality.MAMMOGRAM))
    boxed = after(default, Edit(Action.BOX, ((240, 400), (340, 500))))

    whole = Review(scan, replace(request, model="screening-ensemble"), edits=default.edits)
    assert any("was not used" in each for each in after(whole, Edit(Action.REMOVE)).result.warnings)

    default.catch_up()
    assert after(default) is boxed


def test_a_drawing_in_the_air_is_explained_and_changes_nothing():
    review = Review(read_scan(png_bytes(PHANTOMS[2].draw()[0])), Request(force=True))
    before = after(review)
    assert after(review, Edit(Action.BOX, ((620, 60), (720, 160)))) is before
    assert "holds no tissue" in str(review.problem)


@pytest.mark.parametrize(
    ("fault", "said"),
    [(KeyError("SURNAME"), "The analysis failed."), (ImportError("no keras"), "no keras")],
)
def test_a_failure_is_told_as_the_command_line_tells_it(scan, monkeypatch, fault, said):
    monkeypatch.setattr(Analyzer, "analyze", Mock(side_effect=fault))
    review = Review(scan, REQUEST)
    assert after(review) is None
    assert said in str(review.problem)
    assert "SURNAME" not in str(review.problem)
