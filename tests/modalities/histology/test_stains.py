import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

from breastfusion.errors import InputError
from breastfusion.modalities.histology.stains import estimate_basis, normalise_stains

ONE_LAB = np.array([[0.65, 0.70, 0.29], [0.07, 0.99, 0.11]])
ANOTHER = np.array([[0.55, 0.76, 0.35], [0.20, 0.85, 0.48]])


@pytest.fixture(scope="module")
def amounts():
    """Bands of glass, haematoxylin alone, eosin alone, and both."""
    amounts = np.random.default_rng(0).uniform(0.3, 1.2, (160, 160, 2))
    return amounts * np.repeat([[0, 0], [1, 0], [0, 1], [1, 1]], 40, axis=0)[:, None]


def slide(amounts, vectors, glass=(1, 1, 1)):
    unit = vectors / np.linalg.norm(vectors, axis=1, keepdims=True)
    return (np.exp(-amounts @ unit) * glass).astype(np.float32)


@pytest.mark.parametrize("glass", [(1, 1, 1), (0.9, 0.8, 0.85)])
@pytest.mark.parametrize("vectors", [ONE_LAB, ANOTHER])
def test_known_stains_are_recovered(amounts, vectors, glass):
    stains = estimate_basis(rgb := slide(amounts, vectors, glass))
    assert stains.vectors == pytest.approx(vectors, abs=0.02)
    assert np.abs(stains.concentrations(rgb) - amounts).max() < 0.03


def test_two_laboratories_come_out_alike(amounts):
    first = normalise_stains(slide(amounts, ONE_LAB)).picture
    second = normalise_stains(slide(0.7 * amounts, ANOTHER, (0.9, 0.8, 0.85))).picture
    assert np.abs(first - second).max() < 0.02


def test_eosin_alone_invents_no_haematoxylin(amounts):
    stains = estimate_basis(rgb := slide(amounts * [0, 1], ANOTHER))
    assert not stains.estimated
    assert stains.concentrations(rgb)[..., 0].max() < 0.1


def test_blank_glass_stays_blank():
    glass = np.random.default_rng(0).normal((0.9, 0.82, 0.86), 0.005, (100, 100, 3))
    assert normalise_stains(glass.astype(np.float32)).picture.min() > 0.9


@given(arrays(np.float32, (12, 14, 3), elements=st.floats(0, 1, width=32)))
def test_any_colours_give_a_picture(rgb):
    picture = normalise_stains(rgb).picture
    assert picture.shape == rgb.shape
    assert ((picture >= 0) & (picture <= 1)).all()


def test_a_grey_image_is_refused():
    with pytest.raises(InputError, match="use the colour original"):
        estimate_basis(np.zeros((50, 50), np.float32))
