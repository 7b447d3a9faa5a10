from dataclasses import replace

import cv2
import numpy as np
import pytest

from breastfusion.datasets.discovery import find_cases
from breastfusion.datasets.loading import load_mask, load_scan
from breastfusion.datasets.phantoms import PHANTOMS
from breastfusion.imaging.masks import mask_from_pixels
from breastfusion.imaging.region import Box, Region
from breastfusion.imaging.scan import Modality
from breastfusion.modalities import locating
from breastfusion.modalities.profile import profile_of
from breastfusion.preprocessing.cleaning import Cleaned
from tests.handmade import rectangle

MAMMOGRAM, ULTRASOUND, HISTOLOGY = Modality
MASS, AIR = Box(235, 400, 345, 500), Box(600, 900, 700, 1000)


def phantom(modality):
    return next(each for each in PHANTOMS if each.modality is modality).draw()[0].copy()


def film():
    """With a label in the air."""
    pixels = phantom(MAMMOGRAM)
    pixels[60:200, 560:700] = 240
    return cv2.putText(pixels, "LMLO", (570, 140), cv2.FONT_HERSHEY_SIMPLEX, 1.4, 30, 3)


def screen():
    """A banner and a menu, a black cyst, a black cancer on its shadow, and a black depth."""
    echoes = phantom(ULTRASOUND)
    cv2.circle(echoes, (90, 170), 60, 0, -1)
    echoes[130:, 420:520] = echoes[380:] = 0
    pixels = np.pad(echoes, ((100, 40), (160, 60)))
    pixels[:60] = 90
    for y in range(130, 400, 22):
        cv2.putText(pixels, "Gain 54 dB", (10, y), cv2.FONT_HERSHEY_SIMPLEX, 0.6, 240)
    return pixels


def slide():
    """From the left: ducts, fat, labelled glass, and the black beyond the eyepiece."""
    pixels = np.hstack([phantom(HISTOLOGY), np.full((460, 1000, 3), (243, 240, 244), np.uint8)])
    for x in (760, 880):
        for y in range(50, 460, 120):
            cv2.circle(pixels, (x, y), 62, (228, 205, 222), 2)
    cv2.putText(pixels, "S21-4815", (1200, 80), cv2.FONT_HERSHEY_SIMPLEX, 1, (20, 20, 20), 2)
    pixels[:, 1550:] = 0
    return pixels


def locate(image, modality, *given, **named):
    return locating.locate(
        image, replace(profile_of(modality).recipe, tile_side=560), *given, **named
    )


def cleaned(pixels):
    return Cleaned(pixels.astype(np.float32) / 255, None)


def filled(box):
    return Region(box, np.ones((box.height, box.width), bool))


def outline(pixels, *boxes):
    return mask_from_pixels(np.any([rectangle(*box, pixels.shape[:2]) for box in boxes], axis=0))


@pytest.mark.parametrize(
    ("modality", "draw", "box", "instead"),
    [
        (MAMMOGRAM, film, AIR, "on air"),
        (MAMMOGRAM, film, Box(560, 60, 700, 200), "a label"),
        (MAMMOGRAM, lambda: 255 - phantom(MAMMOGRAM), AIR, "on air"),
        (MAMMOGRAM, lambda: np.pad(film(), 150, constant_values=255), Box(9, 9, 99, 99), "border"),
        (ULTRASOUND, screen, Box(595, 340, 665, 440), "in a shadow"),
        (ULTRASOUND, screen, Box(300, 490, 420, 570), "below the last echoes"),
        (ULTRASOUND, screen, Box(5, 120, 130, 300), "outside the picture"),
        (ULTRASOUND, screen, Box(300, 5, 400, 55), "outside the picture"),
        (HISTOLOGY, slide, Box(1100, 200, 1400, 400), "bare glass"),
        (HISTOLOGY, slide, Box(1180, 40, 1400, 100), "bare glass"),
        (HISTOLOGY, slide, Box(1500, 100, 1690, 300), "outside the section"),
    ],
)
def test_a_box_or_an_outline_on_no_tissue_gets_a_reason_and_no_region(modality, draw, box, instead):
    pixels = draw()
    for given in ({"boxes": [box]}, {"mask": outline(pixels, box)}):
        located = locate(cleaned(pixels), modality, **given)
        assert not located.regions
        assert located.reason.startswith("What is marked holds no tissue")
        assert instead in located.reason


@pytest.mark.parametrize(
    ("modality", "draw", "box"),
    [
        pytest.param(MAMMOGRAM, film, Box(570, 640, 670, 740), id="skin line"),
        pytest.param(MAMMOGRAM, film, Box(10, 10, 110, 110), id="muscle"),
        pytest.param(MAMMOGRAM, lambda: film()[MASS.slices], Box(0, 0, 110, 100), id="crop"),
        pytest.param(MAMMOGRAM, lambda: np.hstack([film()] * 2), MASS, id="left of two"),
        pytest.param(MAMMOGRAM, lambda: np.hstack([film()] * 2), MASS.moved(760, 0), id="right"),
        pytest.param(MAMMOGRAM, lambda: np.pad(film(), 800), Box(0, 0, 2360, 2700), id="wide box"),
        pytest.param(ULTRASOUND, screen, Box(220, 240, 280, 300), id="within a cyst"),
        pytest.param(ULTRASOUND, screen, Box(580, 230, 680, 330), id="shadowing cancer"),
        pytest.param(HISTOLOGY, slide, Box(740, 100, 930, 300), id="fat"),
        pytest.param(HISTOLOGY, slide, Box(290, 60, 302, 72), id="a few cells"),
    ],
)
def test_tissue_passes_however_dark_or_sparse(modality, draw, box):
    assert profile_of(modality).tissue_check(cleaned(draw()).picture)(filled(box))


def test_the_other_regions_stay_as_they_were_and_the_reason_is_a_warning():
    image = cleaned(film())
    alone, both = (locate(image, MAMMOGRAM, boxes=boxes) for boxes in ([MASS], [AIR, MASS]))
    assert (alone.reason, alone.warnings) == (None, ())
    assert both.warnings == (both.reason,)
    assert [each.box for each in both.regions] == [MASS]
    assert np.array_equal(both.regions[0].inside, alone.regions[0].inside)


def test_only_tiles_with_tissue_are_kept():
    pixels = slide()
    located = locate(cleaned(pixels), HISTOLOGY, outline(pixels, Box(0, 0, 1680, 460)))
    assert [each.box.x0 for each in located.regions] == [0, 560]
    assert located.warnings[0].startswith("Part of what is marked holds no tissue")
    assert not locate(cleaned(pixels[:, 1100:]), HISTOLOGY).regions


@pytest.mark.parametrize("name", ["bus-bra", "mini-mias"])
def test_no_supplied_lesion_is_refused(real_data, name):
    cases = [case for case in find_cases(real_data / name) if case.masks or case.boxes]
    assert len(cases) > 50
    for case in cases:
        scan = load_scan(case)
        mask = load_mask(case, scan)
        regions = mask.regions if mask else [filled(box.clipped(scan.shape)) for box in case.boxes]
        assert all(map(profile_of(case.modality).tissue_check(scan.grey), regions)), case.name
