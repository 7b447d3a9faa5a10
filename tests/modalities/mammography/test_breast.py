import csv

import cv2
import numpy as np
import pytest

from breastfusion.datasets.phantoms import PHANTOMS
from breastfusion.modalities.mammography.breast import find_breast


@pytest.fixture(scope="module")
def oblique():
    return PHANTOMS[2].draw()[0].astype(np.float32) / 255


def dice(first, second):
    return 2 * (first & second).sum() / (first.sum() + second.sum())


@pytest.mark.parametrize("step", [1, -1])
def test_breast_and_muscle_on_either_side(oblique, step):
    y, x = np.indices(oblique.shape)
    muscle = x / 250 + y / 560 < 1
    breast = find_breast(oblique[:, ::step])
    assert breast.chest_on_left == (step == 1)
    assert dice(breast.pectoral[:, ::step], muscle) > 0.95
    assert dice(breast.mask[:, ::step], (oblique > 0.02) & ~muscle) > 0.97
    assert not (breast.mask & breast.pectoral).any()


def test_labels_film_edges_fog_and_padding_are_left_out(oblique):
    film = 0.12 + 0.88 * oblique
    film[60:160, 560:720] = film[:14] = film[-20:] = 1
    breast = find_breast(np.pad(film, ((0, 0), (170, 170))))
    assert breast.chest_on_left
    assert dice(breast.mask[:, 170:-170], find_breast(oblique).mask) > 0.97
    assert not breast.mask[60:160, 730:890].any()
    assert not (breast.mask | breast.pectoral)[:10].any()


def test_a_craniocaudal_view_has_no_muscle():
    y, x = np.indices((1000, 700), np.float32)
    dome = np.sqrt(np.clip(1 - (x / 520) ** 2 - ((y - 500) / 505) ** 2, 0, 1))
    breast = find_breast(0.7 * dome)
    assert not breast.pectoral.any()
    assert dice(breast.mask, dome > 0) > 0.98


def test_a_crop_is_all_breast(oblique):
    assert find_breast(oblique[380:520, 220:360]).mask.all()


@pytest.mark.parametrize("level", [0, 0.5, 1])
@pytest.mark.parametrize("shape", [(1, 1), (500, 300)])
def test_a_blank_image_has_none(shape, level):
    assert not find_breast(np.full(shape, level, np.float32)).mask.any()


def test_real_films(real_data):
    with (real_data / "cbis-ddsm/mass-boxes.csv").open() as table:
        rows = [row for row in csv.DictReader(table) if row["split"] == "train"][::20]
    cut = {"CC": [], "MLO": []}
    for row in rows:
        film = cv2.imread(real_data / "cbis-ddsm" / row["image"], cv2.IMREAD_GRAYSCALE)
        breast = find_breast(cv2.resize(film, (800, 1333)).astype(np.float32) / 255)
        x, y = ((float(row[f"{axis}0"]) + float(row[f"{axis}1"])) / 2 for axis in "xy")
        assert (breast.mask | breast.pectoral)[int(y * 1333 / 800), int(x)]
        cut[row["view"]].append(breast.pectoral.any())
    assert np.mean(cut["CC"]) < 0.1
    assert np.mean(cut["MLO"]) > 0.85


@pytest.mark.parametrize("view", ["L-CC", "R-CC", "L-MLO", "R-MLO"])
def test_real_digital_views(real_data, view):
    values = cv2.imread(real_data / f"four-view-exam/0_{view}.png", cv2.IMREAD_UNCHANGED)
    breast = find_breast(values.astype(np.float32) / values.max())
    assert breast.chest_on_left == view.startswith("L")
    assert breast.pectoral.any() == view.endswith("MLO")
    assert dice(breast.mask | breast.pectoral, values > 0) > 0.95
