import numpy as np
import pytest

from breastfusion.datasets.phantoms import PHANTOMS
from breastfusion.imaging.region import Box
from breastfusion.modalities.ultrasound.hypoechoic import outline_hypoechoic


@pytest.mark.parametrize("margin", [None, 0, 25])
@pytest.mark.parametrize("phantom", PHANTOMS[:2], ids=lambda phantom: phantom.name)
def test_the_mass_is_outlined_without_its_shadow(phantom, margin):
    image, truth = phantom.draw()
    box = None if margin is None else Box.around(truth).grown(margin, margin)
    region = outline_hypoechoic(image.astype(np.float32) / 255, box)
    found = region.within(Box.whole(truth.shape))
    assert 2 * (found & truth).sum() / (found.sum() + truth.sum()) > 0.9


def test_plain_layers_hold_no_lesion():
    layers = PHANTOMS[0].draw()[0][:, 400:].astype(np.float32) / 255
    assert outline_hypoechoic(np.hstack([layers, layers[:, ::-1], layers])) is None


@pytest.mark.parametrize("box", [Box(5, 5, 6, 6), Box(-20, 10, 60, 70), Box(0, 0, 120, 100)])
def test_a_box_always_gets_an_outline_within_it(box):
    blank = np.zeros((100, 120), np.float32)
    assert outline_hypoechoic(blank) is None
    assert outline_hypoechoic(blank, box).within(box.clipped(blank.shape)).mean() > 0.3
