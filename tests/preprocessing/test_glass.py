import numpy as np
import pytest

from breastfusion.analysis.analyzer import Analyzer, Request
from breastfusion.imaging.reading import read_scan
from breastfusion.imaging.writing import png_bytes
from breastfusion.preprocessing.glass import filled, glass_in


def half_on_glass(picture):
    rows, columns = np.indices(picture.shape[:2]) / np.reshape(picture.shape[:2], (2, 1, 1))
    glass = rows + columns + 0.1 * np.sin(12 * rows) > 1
    lamp = np.percentile(picture, 99.5, axis=(0, 1))
    noisy = lamp + np.random.default_rng(0).normal(0, 2, picture.shape)
    return np.where(glass[..., None], noisy.clip(0, 255), picture).astype(np.uint8), glass


@pytest.mark.parametrize("seed", range(5))
def test_a_gap_takes_only_tissue_and_the_tissue_stays(seed):
    rng = np.random.default_rng(seed)
    picture, gap = rng.random((60, 80, 3)), np.ones((60, 80), bool)
    gap[rng.integers(20) :][:35, rng.integers(30) :][:, :45] = False
    picture[gap] = 2
    whole = filled(picture, gap)
    np.testing.assert_array_equal(whole[~gap], picture[~gap])
    assert (whole == 2).mean() < 0.01


def test_holes_the_size_of_fat_cells_are_no_glass():
    picture = np.full((224, 224, 3), 0.95, np.float32)
    picture[::40], picture[:, ::40] = (0.8, 0.4, 0.7), (0.8, 0.4, 0.7)
    assert glass_in(picture, 56) is None


def test_a_benign_field_at_the_edge_of_its_section_scores_as_before(real_data):
    paths = sorted((real_data / "breakhis/images").glob("SOB_B_*-100-*"))[::60]
    rises = []
    for picture in (read_scan(path).display for path in paths):
        edge, glass = half_on_glass(picture)
        whole, half = (
            Analyzer(read_scan(png_bytes(each)), Request(force=True)).analyze()
            for each in (picture, edge)
        )
        rises.append(half.probability_malignant - whole.probability_malignant)
        assert glass[-100:, -100:].all() and not half.findings[0].heat_map.values[-3:, -3:].any()
    assert len(rises) >= 4 and np.mean(rises) < 0.15
