import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from breastfusion.analysis.editing import Action, Edit, drawn_region
from breastfusion.analysis.view_position import Flip, chest_on_left
from breastfusion.imaging.reading import read_scan
from breastfusion.imaging.region import Box, Region, painted
from breastfusion.imaging.scan import Scan
from breastfusion.records.heat_map import HeatMap, rendered
from breastfusion.records.kinds import FindingKind
from breastfusion.records.result import Finding

SHAPE = (40, 30)
FLIPS = st.builds(Flip, st.just(SHAPE), st.booleans(), st.booleans())


def flipped(array, flip):
    return np.flip(array, [axis for axis, on in enumerate((flip.down, flip.across)) if on])


@given(FLIPS)
def test_outline_and_heat_stay_on_their_pixels(flip):
    random = np.random.default_rng(0)
    pixels = random.random(SHAPE, np.float32)
    region = Region(Box(2, 5, 12, 13), random.random((8, 10)) > 0.5)
    heat = HeatMap(Box(-2, 1, 14, 17), random.random((4, 4), np.float32))
    shown = flip.finding(Finding(region, None, 0.5, None, {}, {}, heat, kind=FindingKind.MASS))
    assert np.array_equal(flip.scan(Scan(pixels, pixels)).values, flipped(pixels, flip))
    assert np.array_equal(painted([shown.region], SHAPE), flipped(painted([region], SHAPE), flip))
    expected = flipped(rendered([heat], SHAPE), flip)
    assert rendered([shown.heat_map], SHAPE) == pytest.approx(expected, abs=1e-5)


@given(FLIPS, st.integers(0, 20), st.integers(0, 30))
def test_a_box_lands_on_the_pixels_that_it_was_drawn_on(flip, x, y):
    drawn = Edit(Action.BOX, ((x, y), (x + 7, y + 4)))
    on_screen, stored = (
        painted([drawn_region(e, SHAPE)], SHAPE) for e in (drawn, flip.edit(drawn))
    )
    assert np.array_equal(flipped(stored, flip), on_screen)


def test_a_crop_has_no_chest_wall():
    tissue = np.random.default_rng(0).uniform(0.4, 0.9, (128, 128)).astype(np.float32)
    assert chest_on_left(Scan(tissue, tissue)) is None


@pytest.mark.parametrize("name", ["R-CC", "L-CC", "R-MLO", "L-MLO"])
def test_the_chest_wall_of_a_digital_exam_is_found_either_way_round(real_data, name):
    scan = read_scan(real_data / f"four-view-exam/0_{name}.png")
    assert chest_on_left(scan) is name.startswith("L")
    assert chest_on_left(Flip(scan.shape, across=True).scan(scan)) is name.startswith("R")
