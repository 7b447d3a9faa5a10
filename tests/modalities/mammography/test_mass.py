import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import ndimage

from breastfusion.datasets.phantoms import PHANTOMS
from breastfusion.errors import InputError
from breastfusion.imaging.region import Box
from breastfusion.modalities.mammography.breast import find_breast
from breastfusion.modalities.mammography.mass import mass_candidates, outline_mass

IMAGE, TRUTH = PHANTOMS[2].draw()
GREY = IMAGE.astype(np.float32) / 255


def dice(region, truth):
    found = region.within(Box.whole(truth.shape))
    return 2 * (found & truth).sum() / (found.sum() + truth.sum())


@pytest.mark.parametrize("margin", [0, 10, 40])
@pytest.mark.parametrize("scale", [0.3, 1, 2])
def test_the_outline_holds_across_boxes_and_resolutions(margin, scale):
    grey = cv2.resize(GREY, None, fx=scale, fy=scale, interpolation=cv2.INTER_AREA)
    truth = cv2.resize(TRUTH.astype(np.float32), grey.shape[::-1]) > 0.5
    box = Box.around(truth).grown(margin * scale, margin * scale)
    assert dice(outline_mass(grey, box), truth) > 0.9


def test_an_off_centre_mass_in_a_crop():
    crop = np.s_[395:545, 205:355]
    assert dice(outline_mass(GREY[crop], Box(0, 0, 150, 150)), TRUTH[crop]) > 0.9


@given(st.integers(0, 759), st.integers(0, 1099), st.integers(1, 300), st.integers(1, 300))
def test_any_box_gives_one_sizeable_piece_within_it(x, y, width, height):
    box = Box(x, y, x + width, y + height).clipped(GREY.shape)
    mask = outline_mass(GREY, box).within(box)
    assert ndimage.label(mask, np.ones((3, 3)))[1] == 1
    assert mask.mean() > 0.03


def test_a_box_off_the_image_is_refused():
    with pytest.raises(InputError, match="760 × 1100"):
        outline_mass(GREY, Box(800, 0, 900, 100))


def test_the_mass_is_the_first_candidate():
    candidates = mass_candidates(GREY, find_breast(GREY))
    confidences = [candidate.confidence for candidate in candidates]
    assert dice(candidates[0], TRUTH) > 0.9
    assert len(candidates) <= 3
    assert confidences == sorted(confidences, reverse=True)
    assert 0 < confidences[-1] <= confidences[0] < 1


def test_a_blank_image_has_no_candidates():
    blank = np.zeros((300, 200), np.float32)
    assert mass_candidates(blank, find_breast(blank)) == []
