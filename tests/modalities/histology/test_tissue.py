import cv2
import numpy as np
import pytest

from breastfusion.datasets.phantoms import PHANTOMS
from breastfusion.modalities.histology.tissue import find_tissue

GLASS = [(1, 1, 1), (0.95, 0.82, 0.9), (0.7, 0.72, 0.7)]


@pytest.mark.parametrize("glass", GLASS)
def test_tissue_is_told_from_tinted_glass(glass):
    field = PHANTOMS[3].draw()[0] / 255
    field[:, :60] = 0.96
    tissue = find_tissue((field * glass).astype(np.float32))
    assert not tissue[:, :55].any()
    assert not tissue[285:315, 385:415].any(), "a duct's lumen"
    assert tissue[:180, 260:480].mean() > 0.9


@pytest.mark.parametrize("glass", GLASS)
def test_blank_glass_with_noise_and_vignetting_has_none(glass):
    y, x = np.mgrid[-1:1:460j, -1:1:700j]
    lamp = (1 - 0.1 * (x**2 + y**2))[..., None] * glass
    noisy = np.clip(np.random.default_rng(0).normal(lamp, 0.015), 0, 1)
    assert not find_tissue(noisy.astype(np.float32)).any()


def test_real_fields_are_mostly_tissue(real_data):
    paths = sorted(real_data.glob("breakhis/images/*.jpg"))[::20]
    fields = (cv2.imread(path, cv2.IMREAD_COLOR_RGB).astype(np.float32) / 255 for path in paths)
    shares = [find_tissue(field).mean() for field in fields]
    assert min(shares) > 0.2
    assert np.median(shares) > 0.7
