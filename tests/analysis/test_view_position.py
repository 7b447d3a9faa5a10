import csv

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from breastfusion.analysis.editing import Action, Edit, drawn_region
from breastfusion.analysis.view_position import (
    STANDARD_VIEWS,
    Flip,
    chest_on_left,
    patient_in,
    positioning_of,
)
from breastfusion.imaging.reading import read_scan
from breastfusion.imaging.region import Box, Region, painted
from breastfusion.imaging.scan import Scan, Tags
from breastfusion.records.heat_map import HeatMap, rendered
from breastfusion.records.kinds import FindingKind
from tests.handmade import bare_finding


@pytest.mark.parametrize(
    ("name", "place"),
    [
        ("0_R-CC.png", "Right CC"),
        ("RCC", "Right CC"),
        ("P_00004_RIGHT_MLO.jpg", "Right MLO"),
        ("lmlo.dcm", "Left MLO"),
        ("L MLO (1).tif", "Left MLO"),
        ("mlo_left.png", "Left MLO"),
        ("patient7rcc2.png", "Right CC"),
        ("smithLeftCC.png", "Left CC"),
        ("left breast 2021 CC.png", "Left CC"),
        ("Smith_R_LCC.png", "Left CC"),
        ("20586908_6c613cc14b80_MG_R_MLO_ANON.dcm", "Right MLO"),
    ],
)
def test_the_usual_spellings_are_placed(name, place):
    assert str(positioning_of(name, Tags()).place) == place


@pytest.mark.parametrize(
    "name",
    [
        "IM0001",
        "CC.png",
        "left.png",
        "R_CC_L.png",
        "RCC_LCC.png",
        "left_right_MLO.png",
        "L_CC_MLO.png",
        "R_XCCL.png",
        "L_ML.png",
        "Smith_R_2020_CC.png",
        "Wright_CC.png",
        "McCall_left.png",
        "Marcchi.png",
        "3cc9_left.png",
    ],
)
def test_nothing_is_guessed(name):
    assert positioning_of(name, Tags()).place is None


@given(
    st.sampled_from(STANDARD_VIEWS),
    st.sampled_from(["", "_", "-", " ", "."]),
    st.sampled_from([str.upper, str.lower]),
    st.booleans(),
    st.booleans(),
    st.integers(0, 10**6),
)
def test_any_separator_case_and_order_gives_the_same_place(place, joint, case, whole, turn, number):
    words = str(place).split() if whole else list(place)
    name = case(f"{number}_{joint.join(words[::-1] if turn else words)}.png")
    assert positioning_of(name, Tags()).place == place


def test_the_header_outranks_the_name_and_is_completed_by_it():
    disputed = positioning_of("LCC.dcm", Tags(laterality="R", view="CC"))
    assert (disputed.place, disputed.disputed) == (("R", "CC"), True)
    assert positioning_of("mlo.dcm", Tags(laterality="L")).place == ("L", "MLO")
    assert positioning_of("RMLO.dcm", Tags(laterality="L")).place is None
    assert positioning_of("RCC.dcm", Tags(laterality="R", view="XCCL")).place is None


@pytest.mark.parametrize(
    ("name", "number"),
    [("Mass-Test_P_00016_LEFT_CC", 16), ("patient4-rcc", 4), ("2_RCC.png", None), ("crop_3", None)],
)
def test_only_a_labelled_number_is_a_patient(name, number):
    assert patient_in(name) == number


def test_names_give_what_the_official_table_does(real_data):
    with (real_data / "cbis-ddsm/mass_case_description_test_set.csv").open() as table:
        rows = list(csv.DictReader(table))
    assert len(rows) == 378
    for row in rows:
        name = row["image file path"].split("/")[0]
        place = row["left or right breast"][0], row["image view"]
        assert positioning_of(name, Tags()).place == place
        assert patient_in(name) == int(row["patient_id"][2:])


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
    shown = flip.finding(bare_finding(0.5, FindingKind.MASS, region=region, heat_map=heat))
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
