import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import breastfusion
from breastfusion.analysis.editing import Action, Edit, drawn_region, nudged, nudged_scores, plan
from breastfusion.errors import InputError
from breastfusion.imaging.region import Box, Region

SHAPE = (100, 200)


def square(x0, y0, x1, y1):
    return ((x0, y0), (x1, y0), (x1, y1), (x0, y1))


def filled(*corners):
    box = Box(*corners)
    return Region(box, np.ones((box.height, box.width), bool))


TWO = [filled(10, 10, 50, 50), filled(60, 10, 100, 50)]


@given(st.tuples(*[st.floats(-300, 300)] * 4))
def test_a_box_is_the_same_from_any_corner_and_stays_on_the_image(corners):
    x0, y0, x1, y1 = corners
    xs, ys = (
        sorted(min(max(round(v), 0), n) for v in pair)
        for pair, n in (((x0, x1), 200), ((y0, y1), 100))
    )
    edit = Edit(Action.BOX, ((x0, y0), (x1, y1)))
    if xs[0] == xs[1] or ys[0] == ys[1]:
        with pytest.raises(InputError, match="no part of the image"):
            drawn_region(edit, SHAPE)
    else:
        assert drawn_region(edit, SHAPE).box == (xs[0], ys[0], xs[1], ys[1])


def test_a_freehand_circle_has_the_area_and_centre_of_a_circle():
    angles = np.linspace(0, 2 * np.pi, 80)
    points = tuple(zip(100 + 40 * np.cos(angles), 50 + 40 * np.sin(angles), strict=True))
    region = drawn_region(Edit(Action.OUTLINE, points), SHAPE)
    assert region.inside.sum() == pytest.approx(np.pi * 40**2, rel=0.03)
    assert region.box.centre == pytest.approx((100, 50), abs=0.5)


@pytest.mark.parametrize(
    ("corners", "replaced"),
    [
        ((5, 5, 55, 55), (0,)),
        ((70, 20, 80, 30), (1,)),
        ((95, 45, 150, 90), ()),
        ((0, 0, 200, 99), (0, 1)),
    ],
)
def test_a_box_replaces_only_the_findings_that_it_lies_on(corners, replaced):
    change = plan(Edit(Action.BOX, (corners[:2], corners[2:])), TWO, 0, SHAPE)
    assert (change.replaced, change.boxes) == (replaced, (corners,))


@pytest.mark.parametrize("selected", [0, 1])
def test_a_cut_across_two_findings_changes_the_selected_one(selected):
    change = plan(Edit(Action.CUT, square(0, 30.5, 200, 90)), TWO, selected, SHAPE)
    assert change.replaced == (selected,)
    assert [region.box for region in change.mask.regions] == [TWO[selected].box._replace(y1=30)]


def test_an_addition_joins_the_finding_that_it_touches():
    change = plan(Edit(Action.ADD, square(90.5, 10.5, 119.5, 49.5)), TWO, 0, SHAPE)
    assert change.replaced == (1,)
    assert [region.box for region in change.mask.regions] == [(60, 10, 120, 50)]


def test_cutting_all_of_a_finding_removes_it():
    change = plan(Edit(Action.CUT, square(0, 0, 55, 55)), TWO, 0, SHAPE)
    assert (change.replaced, change.mask) == ((0,), None)


def test_a_cut_beside_the_findings_says_so():
    with pytest.raises(InputError, match="touches no finding"):
        plan(Edit(Action.CUT, square(150, 60, 190, 90)), TWO, 0, SHAPE)


DISC = np.hypot(*np.mgrid[-25:25, -25:25]) < 24


@given(st.integers(0, 50), st.integers(0, 30), st.sampled_from([(1.08, 0), (0.92, 0), (1, 0.04)]))
def test_a_nudged_outline_stays_on_the_image_and_near_its_size(x, y, nudge):
    moved = nudged(Region(Box(x, y, x + 50, y + 50), DISC), *nudge, (80, 100))
    assert Box.whole((80, 100)).holds(moved.box)
    assert moved.inside.shape == (moved.box.height, moved.box.width)
    assert moved.inside.sum() == pytest.approx(DISC.sum() * nudge[0] ** 2, rel=0.05)


def test_a_crop_stays_a_crop():
    assert nudged(Region(Box(0, 0, 50, 50), DISC), 0.92, 0, (50, 50)).box == Box(0, 0, 50, 50)


def test_each_nudge_is_scored_anew(phantom_files):
    image, mask = phantom_files["ultrasound"]
    result = breastfusion.analyze(image, modality="ultrasound", mask=mask, force=True)
    scores = nudged_scores(result, result.findings[0])
    assert len({*scores.values(), result.probability_malignant}) == 5
