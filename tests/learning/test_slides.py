import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.special import expit

from breastfusion.cards import folder_digest, models_root
from breastfusion.evaluation.slides import mosaic_answers, slide_calibration
from breastfusion.learning.slides import Field, SlideCalibration, mosaics, on_grid
from breastfusion.learning.thresholds import Suspicion, Thresholds

OF_TILES = Thresholds(0.3, 0.7)


def tiles(rng, shape, *, malignant=False):
    return expit(rng.normal(2.5 if malignant else -1.5, 0.8, shape))


@pytest.fixture(scope="module")
def calibration():
    rng = np.random.default_rng(0)
    fields = [
        Field("a", str(n // 20), n >= 200, tiles(rng, 4, malignant=n >= 200)) for n in range(400)
    ]
    return SlideCalibration.fit(list(mosaics(fields)))


def probabilities(calibration, grids):
    return np.array([each for each, _ in calibration.answers(grids, OF_TILES)])


def test_a_benign_slide_does_not_rise_with_its_size_and_a_focus_is_not_lost(calibration):
    rng = np.random.default_rng(1)
    small, large = (tiles(rng, (30, side, side)) for side in (5, 100))
    assert (
        probabilities(calibration, large).mean() < probabilities(calibration, small).mean() + 0.05
    )
    large[:, 41:43, 17:19] = tiles(rng, (30, 2, 2), malignant=True)
    assert np.median(probabilities(calibration, large)) > calibration.thresholds.higher


def test_a_slide_is_not_cleared_with_a_high_tile_or_much_unscored(calibration):
    grids = np.full((2, 30, 30), 0.02)
    grids[1, 3, 3] = 0.75
    assert [each for _, each in calibration.answers(grids, OF_TILES)] == ["lower", "uncertain"]
    assert calibration.answers(grids, OF_TILES, complete=False)[0][1] is Suspicion.UNCERTAIN


@settings(max_examples=30)
@given(st.integers(0, 10**6), st.integers(0, 9), st.integers(0, 9))
def test_glass_and_the_way_it_lies_change_nothing(calibration, seed, above, left):
    rng = np.random.default_rng(seed)
    grid = np.where(rng.random((6, 7)) < 0.3, np.nan, rng.random((6, 7)))
    moved = np.pad(np.rot90(grid), ((above, 1), (left, 2)), constant_values=np.nan)
    assert probabilities(calibration, moved[None]) == pytest.approx(
        probabilities(calibration, grid[None])
    )


def test_tiles_keep_their_places_on_the_grid():
    boxes = np.array([[500, 300, 600, 380], [601, 300, 700, 380], [500, 460, 600, 541]])
    grid, _ = on_grid(boxes, np.array([0.1, 0.2, 0.3]))
    np.testing.assert_array_equal(grid, [[0.1, 0.2], [np.nan, np.nan], [0.3, np.nan]])


def test_a_mosaic_holds_as_much_cancer_as_it_says():
    fields = [Field("a", str(n), n > 2, [0.9 if n > 2 else 0.1] * 4) for n in range(6)]
    for made in mosaics(fields, 40):
        np.testing.assert_array_equal((made.grids > 0.5).sum(axis=(1, 2)), made.cancer)
        assert (made.cancer > 0).mean() == 0.5


def test_the_shipped_models_mosaics():
    folder = models_root() / "histology"
    rows = mosaic_answers(folder, folder_digest(folder)).query("split == 'cross-validation'")
    benign = rows[rows.cancer == 0].groupby("tiles").probability.mean()
    focus = rows[rows.cancer.between(1, 4) & (rows.tiles >= 100)]
    assert benign[1600] < benign[16] + 0.03
    assert focus.probability.mean() > benign.loc[100:].mean() + 0.05
    assert (focus.answer == "lower").mean() < 0.1
    even = np.full((1, 60, 60), 0.85)
    assert (
        slide_calibration(folder, folder_digest(folder)).answers(even, OF_TILES)[0][1] == "higher"
    )
