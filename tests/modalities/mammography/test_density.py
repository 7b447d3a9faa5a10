import csv

import cv2
import numpy as np
import pytest
from scipy.stats import spearmanr

from breastfusion.modalities.mammography.breast import find_breast
from breastfusion.modalities.mammography.density import find_dense_tissue


@pytest.mark.parametrize("radius", [0, 100, 170])
@pytest.mark.parametrize("gain", [0.6, 1])
def test_a_known_share_is_recovered(radius, gain):
    y, x = np.indices((900, 600))
    body, gland = np.hypot(x, y - 450) < 420, np.hypot(x - 190, y - 450) < radius
    grey = (gain * (0.45 * body + 0.35 * gland)).astype(np.float32)
    density = find_dense_tissue(grey, find_breast(grey))
    assert density.percent == pytest.approx(100 * gland.sum() / body.sum(), abs=1.5)
    assert (density.dense != gland).mean() < 0.005


def test_no_breast_has_no_density():
    blank = np.zeros((90, 60), np.float32)
    assert find_dense_tissue(blank, find_breast(blank)).percent == 0


def test_it_ranks_with_the_radiologists_categories(real_data):
    with (real_data / "cbis-ddsm/mass_case_description_train_set.csv").open() as table:
        categories = {
            row["patient_id"]: int(row["breast_density"]) for row in csv.DictReader(table)
        }
    pairs = []
    for path in sorted(real_data.glob("cbis-ddsm/mammograms/*.jpg"))[::4]:
        if path.name[:7] in categories:
            grey = cv2.resize(cv2.imread(path, 0), (480, 800)).astype(np.float32) / 255
            percent = find_dense_tissue(grey, find_breast(grey)).percent
            pairs.append((percent, categories[path.name[:7]]))
    assert spearmanr(pairs).statistic > 0.4
