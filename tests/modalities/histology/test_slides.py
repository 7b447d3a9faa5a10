import cv2
import numpy as np
import pytest

from breastfusion.datasets.phantom_slides import GLASS
from breastfusion.datasets.public import breakhis
from breastfusion.imaging.reading import read_scan
from breastfusion.modalities.histology.slides import inspect, stained
from breastfusion.records.slide import Skipped
from tests.slides import field

PENS = {"green": (30, 110, 70), "blue": (40, 70, 170), "black": (35, 35, 40), "red": (200, 40, 50)}


def inspected(picture):
    small = cv2.resize(picture, None, fx=0.4, fy=0.4, interpolation=cv2.INTER_AREA)
    return inspect(small, np.full(3, GLASS / 255, np.float32), 1.05)


def stroke(picture, colour, width):
    """Ink lets some light through."""
    ink = cv2.line(np.full_like(picture, 255), (0, 300), (1024, 450), colour, width)
    return (picture * (cv2.GaussianBlur(ink, (0, 0), 3) / 255)).astype(np.uint8)


@pytest.mark.parametrize("pen", PENS)
def test_ink_is_skipped_or_covered(pen):
    assert inspected(stroke(np.full_like(field(), GLASS), PENS[pen], 400)).skipped is Skipped.GLASS
    assert inspected(stroke(field(), PENS[pen], 400)).skipped is Skipped.INK
    thin = inspected(stroke(field(), PENS[pen], 90))
    assert thin.skipped is None and not thin.tissue[150, 205]
    assert np.abs(thin.picture.mean(axis=(0, 1)) - field().mean(axis=(0, 1))).max() < 6


def test_the_glass_beside_a_section_is_filled_and_a_lumen_is_not():
    edge = cv2.circle(field().copy(), (200, 200), 90, (GLASS,) * 3, -1)
    edge[:, 420:] = GLASS
    tile = inspected(edge)
    assert tile.tissue.mean() < 0.45 and tile.picture[80, 80].min() >= GLASS - 1
    assert (tile.picture[:, 180:].min(axis=-1) >= GLASS - 1).mean() < 0.15


def test_shadows_and_what_was_not_scanned_are_no_tissue():
    overview = np.full((400, 600, 3), GLASS, np.uint8)
    overview[:100], overview[100:200] = 0, 215
    overview[300:, :100] = cv2.resize(field(), (100, 100), interpolation=cv2.INTER_AREA)
    found = stained(overview)
    assert found[300:, :100].mean() > 0.9 and not found[:300].any()


def test_real_fields_are_scored_until_they_are_out_of_focus(real_data):
    for case in list(breakhis.read(real_data / "breakhis"))[::24]:
        picture = read_scan(case.image).display
        assert inspected(picture).skipped is None, case.name
        assert inspected(cv2.GaussianBlur(picture, (0, 0), 8)).skipped is Skipped.BLUR, case.name
