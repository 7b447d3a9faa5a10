import numpy as np
import pytest
from skimage.draw import ellipse

from breastfusion.imaging.region import Region
from breastfusion.imaging.scan import Spacing
from breastfusion.records.size import size_of


def oval(turn=0.0):
    mask = np.zeros((300, 300), bool)
    mask[ellipse(150, 150, 40, 100, rotation=turn)] = True
    return Region.from_mask(mask)


@pytest.mark.parametrize("turn", [0, 0.6, 1.57])
def test_without_a_scale_sizes_are_in_pixels(turn):
    size = size_of(oval(turn), None)
    assert size.unit == "px"
    assert (size.longest, size.across) == pytest.approx((200, 80), abs=2)


def test_pixels_need_not_be_square():
    size = size_of(oval(), Spacing(row_mm=0.5, column_mm=0.1, source="typed in"))
    assert size.unit == "mm"
    assert (size.longest, size.across) == pytest.approx((40, 20), abs=0.6)
    assert size.area == pytest.approx(np.pi * 20 * 10, rel=0.01)
