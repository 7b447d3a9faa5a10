import imagecodecs
import numpy as np
import pytest

from breastfusion.imaging.writing import png_bytes


def test_pictures_and_masks_come_back_unchanged(grey, colour):
    for array in (grey, colour, colour[::-1, ::2]):
        assert np.array_equal(imagecodecs.png_decode(png_bytes(array)), array)
    assert np.array_equal(imagecodecs.png_decode(png_bytes(grey > 99)), (grey > 99) * 255)


def test_floats_are_refused_rather_than_written_black(grey):
    with pytest.raises(ValueError, match="float64"):
        png_bytes(grey / 255)
