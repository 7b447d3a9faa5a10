import cv2
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from breastfusion.datasets.phantoms import PHANTOMS
from breastfusion.modalities.checks import RefusalReason, overlay_in, thumbnail_of
from breastfusion.modalities.histology.checks import is_other_stain
from breastfusion.modalities.mammography.checks import has_implant, is_raw
from breastfusion.modalities.ultrasound.checks import is_split_screen


@pytest.fixture(scope="module")
def drawn():
    return [phantom.draw()[0] / np.float32(255) for phantom in PHANTOMS[:3]]


@pytest.mark.parametrize("gap", [0, 3, 30])
def test_two_views_side_by_side_are_a_split_screen(drawn, gap):
    pair = np.hstack([drawn[0], np.zeros((len(drawn[0]), gap), np.float32), drawn[1]])
    assert is_split_screen(thumbnail_of(pair).grey)
    assert is_split_screen(thumbnail_of(np.pad(pair, 80)).grey)


def test_a_shadow_a_measuring_line_or_an_empty_half_is_no_seam(drawn):
    assert not is_split_screen(drawn[1])
    assert not is_split_screen(cv2.line(drawn[0].copy(), (290, 0), (290, 480), 1.0))
    assert not is_split_screen(np.pad(drawn[0], ((0, 0), (0, 580))))


def test_an_implant_is_told_from_the_muscle_and_a_mass(drawn):
    breast = drawn[2]
    assert not has_implant(breast)
    muscle = cv2.fillPoly(breast.copy(), [np.array([(0, 0), (300, 0), (0, 700)])], 0.95)
    assert not has_implant(muscle)
    assert not has_implant(cv2.circle(breast.copy(), (330, 680), 150, 0.95, -1))
    augmented = cv2.ellipse(breast.copy(), ((0, 620), (800, 560), 0), 0.95, -1)
    assert has_implant(augmented)
    assert has_implant(augmented[:, ::-1])


def test_a_negative_or_a_breast_of_one_grey_is_raw(drawn):
    breast = drawn[2]
    assert not is_raw(breast)
    assert is_raw(1 - breast)
    assert is_raw(1 - np.exp(-12 * breast))


@settings(max_examples=40)
@given(st.sampled_from([1, 2, 9, 50, 1700]), st.sampled_from([1, 3, 49, 300]), st.integers(0, 9))
def test_no_shape_or_content_stops_a_check(rows, columns, seed):
    rng = np.random.default_rng(seed)
    pixels = rng.random((rows, columns, 3), np.float32) * (rng.random((rows, 1, 1)) < seed / 9)
    thumbnail = thumbnail_of(pixels)
    assert overlay_in(thumbnail.colour) in (None, *RefusalReason)
    found = [check(thumbnail.grey) for check in (is_split_screen, has_implant, is_raw)]
    assert {type(each) for each in [*found, is_other_stain(thumbnail.colour)]} == {bool}
