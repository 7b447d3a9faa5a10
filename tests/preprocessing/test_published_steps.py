import cv2
import numpy as np
import pytest
from skimage.exposure import match_histograms
from skimage.filters import gabor, unsharp_mask

from breastfusion.features.model_input import ModelInput
from breastfusion.imaging.region import Box
from breastfusion.preprocessing.augmentation import random_warp
from breastfusion.preprocessing.geometry import register, warped
from breastfusion.preprocessing.intensity import rebuild_from_haar, sharpen
from breastfusion.preprocessing.step import Step
from breastfusion.published.hyfusion_x import (
    brightest_class,
    gabor_means,
    haar_bands,
    inside_red_contour,
)
from breastfusion.published.screening_ensemble.breast import (
    dense_and_not,
    match_histogram,
    quantiles,
)
from breastfusion.records.heat_map import HeatMap

Y, X = np.mgrid[:112, :112]
NOISE = np.random.default_rng(0).random((112, 112), np.float32)


def blob(x, y, radius=20):
    return np.exp(-(np.hypot(X - x, Y - y) ** 2) / (2 * radius**2)).astype(np.float32)


def peak(picture):
    return np.unravel_index(picture.argmax(), picture.shape)[::-1]


def test_registration_centres_a_lesion_and_its_heat_goes_back():
    step, warp = register(blob(64, 50), blob(56, 56)[::2, ::2].copy())
    assert peak(step.picture) == pytest.approx((56, 56), abs=2)
    model_input = ModelInput(Box(0, 0, 112, 112), (step,), np.ones_like(NOISE), warp)
    heat = HeatMap.over(model_input, step.picture[2::4, 2::4])
    assert peak(heat.values) == pytest.approx((64, 50), abs=3)


def test_registration_leaves_alone_what_it_cannot_match():
    flat = np.full((112, 112), 0.5, np.float32)
    np.testing.assert_array_equal(register(flat, blob(56, 56))[0].picture, flat)


def test_a_mirrored_specimens_heat_is_mirrored_back():
    warp = np.array([[-1, 0, 111], [0, 1, 0]], np.float32)
    model_input = ModelInput(Box(0, 0, 112, 112), (Step("", NOISE, {}),), np.ones_like(NOISE), warp)
    heat = HeatMap.over(model_input, blob(20, 30, 6)[2::4, 2::4])
    assert peak(heat.values) == pytest.approx((91, 30), abs=3)
    assert peak(heat.as_seen) == pytest.approx((4.5, 7), abs=1)


def test_a_warp_with_no_range_changes_nothing():
    np.testing.assert_array_equal(
        warped(NOISE, random_warp(NOISE.shape, np.random.default_rng(0))), NOISE
    )


def test_histogram_matching_agrees_with_scikit_image():
    everywhere, reference = np.ones(NOISE.shape, bool), blob(56, 56, 40)
    matched = match_histogram(NOISE**2, everywhere, quantiles(reference, everywhere)).picture
    assert np.abs(matched - match_histograms(NOISE**2, reference)).mean() < 0.003


def test_sharpening_agrees_with_scikit_image():
    inner = np.s_[10:-10, 10:-10]
    expected = unsharp_mask(NOISE, radius=2, amount=0.5)
    np.testing.assert_allclose(sharpen(NOISE).picture[inner], expected[inner], atol=2e-3)


def test_the_haar_step_lowers_noise():
    clean = 0.2 + 0.6 * blob(56, 56)
    noisy = clean + 0.1 * (NOISE - 0.5)
    assert (rebuild_from_haar(noisy).picture - clean).std() < 0.75 * (noisy - clean).std()


def test_gabor_and_haar_features():
    real, imaginary = gabor(NOISE, 0.3, np.radians(45))
    means = gabor_means(NOISE)
    assert len(means) == 24
    assert means[8:10] == pytest.approx([np.abs(real).mean(), np.abs(imaginary).mean()], rel=0.01)
    assert np.sum(haar_bands(NOISE) ** 2) == pytest.approx(np.sum(NOISE**2), rel=1e-4)


def test_the_largest_red_contour_is_filled_and_lettering_is_not():
    picture = np.full((112, 112, 3), 90, np.uint8)
    cv2.putText(picture, "L", (4, 20), 0, 0.6, (255, 0, 0), 2)
    assert inside_red_contour(picture) is None
    cv2.circle(picture, (70, 60), 25, (255, 0, 0), 2)
    np.testing.assert_allclose(Box.around(inside_red_contour(picture)), (44, 34, 97, 87), atol=2)


def test_multi_otsu_takes_the_largest_of_the_brightest_pieces():
    lump = np.hypot(X - 40, Y - 60) < 15
    grey = 0.4 + 0.2 * (Y > 40) + 0.35 * (lump | (np.hypot(X - 90, Y - 90) < 6)) + 0.03 * NOISE
    assert np.mean(brightest_class(grey.astype(np.float32)) != lump) < 0.01


def test_the_periphery_is_two_millimetres_at_the_skin_alone():
    dense, fatty = dense_and_not(NOISE, np.hypot(X, Y - 56) < 50, 0.2)
    assert np.flatnonzero((dense | fatty)[56])[[0, -1]] == pytest.approx([0, 39], abs=1)
    assert abs(int(dense.sum()) - int(fatty.sum())) <= 1
    assert NOISE[dense].min() > NOISE[fatty].max()
