import cv2
import numpy as np
import pytest

from breastfusion.datasets.phantoms import PHANTOMS, draw_histology
from breastfusion.modalities.histology.tissue import fields_of, find_tissue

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


@pytest.mark.parametrize("gutter", [0, 6])
@pytest.mark.parametrize("quality", [100, 70])
def test_a_montage_is_parted_at_its_seams(gutter, quality):
    field = cv2.resize(draw_histology()[0], (400, 300), interpolation=cv2.INTER_AREA)
    turns = (field, field[::-1, ::-1], field[::-1])
    framed = [cv2.copyMakeBorder(each, 0, gutter, 0, gutter, 0, value=(255,) * 3) for each in turns]
    montage = np.vstack([np.hstack(framed), np.hstack(framed[1:] + framed[:1])])
    saved = cv2.imdecode(cv2.imencode(".jpg", montage, [cv2.IMWRITE_JPEG_QUALITY, quality])[1], 1)

    corners = np.array([box[:2] for box in fields_of(saved.astype(np.float32) / 255)])

    expected = [(x * (400 + gutter), y * (300 + gutter)) for y in range(2) for x in range(3)]
    np.testing.assert_allclose(corners, expected, atol=gutter + 1)


def test_a_real_field_is_not_parted(real_data):
    """MoNuSeg's show the scanner's own stitches."""
    paths = [*real_data.glob("monuseg-breast/images/*"), *real_data.glob("breakhis/*/*-00[45].jpg")]
    assert len(paths) > 20
    for path in paths:
        assert len(fields_of(cv2.imread(path).astype(np.float32) / 255)) == 1, path.name
