import cv2
import numpy as np
import pytest
from sklearn.metrics.cluster import contingency_matrix

from breastfusion.datasets.phantoms import draw_histology
from breastfusion.imaging.scan import Spacing
from breastfusion.modalities.histology import nuclei, nuclei_network
from breastfusion.modalities.histology.nuclei import summarise_nuclei
from breastfusion.modalities.histology.nuclei_network import NucleiNetwork

IMAGE, TRUTH = draw_histology()
FIELD = IMAGE.astype(np.float32) / 255


def find_nuclei(rgb):
    return nuclei.find_nuclei(rgb, NucleiNetwork.shipped())


def dice(first, second):
    return 2 * (first & second).sum() / (first.sum() + second.sum())


@pytest.mark.parametrize("scale", [0.5, 1, 2.5])
def test_nuclei_are_found_at_any_magnification(scale):
    labels = find_nuclei(cv2.resize(FIELD, None, fx=scale, fy=scale, interpolation=cv2.INTER_AREA))
    truth = cv2.resize((TRUTH > 0).astype(np.float32), labels.shape[::-1]) > 0.5
    assert labels.dtype == np.int32
    assert dice(labels > 0, truth) > 0.8
    assert labels.max() == pytest.approx(TRUTH.max(), rel=0.1)
    assert len(np.unique(labels)) == labels.max() + 1


def test_touching_nuclei_are_parted_by_their_cores():
    field = np.full((200, 200, 3), (0.9, 0.65, 0.8), np.float32)
    logits = np.full((200, 200, 3), -9, np.float32)
    centres = [(50, 50), (68, 50), (140, 60), (60, 140), (130, 130), (130, 148)]
    for centre in centres:
        cv2.circle(field, centre, 10, (0.35, 0.2, 0.55), -1)
        cv2.circle(logits, centre, 10, (9, -9, 0), -1)
        cv2.circle(logits, centre, 6, (9, 9, 0), -1)
    labels = nuclei.find_nuclei(field, lambda rgb: cv2.resize(logits, rgb.shape[1::-1]))
    assert sorted(labels[y, x] for x, y in centres) == [1, 2, 3, 4, 5, 6]
    assert np.bincount(labels.ravel())[1:] == pytest.approx(np.pi * 10**2, rel=0.1)


def test_single_nuclei_match_the_pathologists(real_data):
    """In a patient whom the network did not learn from."""
    matched = found = outlined = 0
    for path in real_data.glob("tnbc/images/04_*"):
        labels = find_nuclei(cv2.imread(path, cv2.IMREAD_COLOR_RGB).astype(np.float32) / 255)
        truth = cv2.imread(real_data / f"tnbc/nuclei/{path.stem}_label.png", cv2.IMREAD_UNCHANGED)
        shared = contingency_matrix(labels.ravel(), truth.ravel())
        union = shared.sum(axis=0) + shared.sum(axis=1, keepdims=True) - shared
        matched += (shared / union > 0.5)[1:, 1:].sum()
        found, outlined = found + len(shared) - 1, outlined + shared.shape[1] - 1
    assert 2 * matched / (found + outlined) > 0.72


def test_tiles_leave_no_seams(monkeypatch):
    whole = find_nuclei(FIELD)
    monkeypatch.setattr(nuclei_network, "_TILE", 100)
    tiled = nuclei.find_nuclei(FIELD, NucleiNetwork.shipped.__wrapped__(NucleiNetwork))
    assert tiled.max() == whole.max()
    assert dice(tiled > 0, whole > 0) > 0.999


@pytest.mark.parametrize("shape", [(1, 1), (3, 500), (300, 300)])
def test_blank_glass_has_none(shape):
    glass = np.random.default_rng(0).normal((0.9, 0.82, 0.86), 0.01, (*shape, 3))
    labels = find_nuclei(glass.astype(np.float32))
    summary = summarise_nuclei(labels, np.zeros(shape, bool), None)
    assert (summary.count, summary.median_diameter_px, summary.pleomorphism) == (0, None, None)


def test_the_summary_of_known_squares():
    labels = np.zeros((100, 200), np.int32)
    labels[10:20, 10:20], labels[30:40, 10:30], labels[50:60, 10:40] = 1, 2, 3
    labels[:2, 50:55] = 4
    tissue = np.indices(labels.shape)[1] < 100
    summary = summarise_nuclei(labels, tissue, Spacing(0.0005, 0.0005, "typed"))
    assert summary.count == 4
    assert summary.area_fraction == pytest.approx(0.061)
    assert summary.per_mm2 == pytest.approx(1600)
    assert summary.median_diameter_um == pytest.approx(7.979, abs=0.001)
    assert summary.pleomorphism == pytest.approx(0.5)
    unscaled = summarise_nuclei(labels, tissue, None)
    assert (unscaled.per_megapixel, unscaled.per_mm2, unscaled.median_diameter_um) == (
        400,
        None,
        None,
    )


def test_real_nuclei(real_data):
    scores = []
    for path in sorted(real_data.glob("monuseg-breast/images/*.jpg")):
        rgb = cv2.imread(path, cv2.IMREAD_COLOR_RGB).astype(np.float32) / 255
        truth = cv2.imread(path.parents[1] / "masks" / f"{path.stem}.png", cv2.IMREAD_GRAYSCALE)
        scores.append(dice(find_nuclei(rgb) > 0, truth > 0))
    assert len(scores) == 8
    assert np.mean(scores) > 0.76
