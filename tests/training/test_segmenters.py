"""Each segmenter, trained for a few steps on drawn images and tested on others."""

import cv2
import numpy as np
import pandas as pd
import pytest

from breastfusion.cards import PREDICTIONS
from breastfusion.datasets.case import Case
from breastfusion.datasets.folds import patient_of
from breastfusion.imaging.scan import Modality
from breastfusion.modalities.profile import profile_of
from breastfusion.modalities.ultrasound import training as ultrasound
from breastfusion.training import segmenter

Y, X = np.mgrid[:200, :200]


def discs(centres, radius):
    return np.any([np.hypot(X - x, Y - y) < radius for x, y in centres], axis=0)


def ultrasound_image(rng):
    lesion = discs([rng.uniform(45, 155, 2)], 26)
    return np.where(lesion, 25, 130) * rng.gamma(12, 1 / 12, X.shape), lesion


def mammogram_image(rng):
    mass = discs([rng.uniform((30, 50), (110, 150))], 9)
    breast = np.hypot(X / 170, (Y - 100) / 98) < 1
    return breast * (90 + 90 * mass + rng.normal(0, 4, X.shape)), mass


def histology_image(rng):
    grid = np.mgrid[15:200:28, 15:200:28].reshape(2, -1).T
    nuclei = discs(grid + rng.uniform(-6, 6, grid.shape), 7)
    colours = np.where(nuclei[..., None], (140, 50, 80), (210, 170, 235))
    return colours + rng.normal(0, 5, colours.shape), nuclei


@pytest.fixture
def trained(tmp_path, monkeypatch):
    # Two folds, since each has a network to compile.
    monkeypatch.setattr(
        segmenter, "assign_folds", lambda cases: {patient_of(c): int(c.name) % 2 for c in cases}
    )
    monkeypatch.setattr(ultrasound, "_VIEWS", 2)

    def train(modality, draw, *, steps):
        cases = []
        for number in range(6):
            image, mask = (tmp_path / f"{number}{part}.png" for part in ("", "_mask"))
            picture, truth = draw(np.random.default_rng(number))
            cv2.imwrite(str(image), picture.clip(0, 255).astype(np.uint8))
            cv2.imwrite(str(mask), 255 * truth.astype(np.uint8))
            marked = {"nuclei": mask} if modality is Modality.HISTOLOGY else {"masks": (mask,)}
            cases.append(Case(str(number), image, "drawn", modality, label="benign", **marked))
        trainer = profile_of(modality).trainer()
        trainer.steps, trainer.batch_size = steps, 2
        (out := tmp_path / "model").mkdir()
        segmenter.train(trainer, cases, out)
        return pd.read_csv(out / PREDICTIONS)

    return train


def test_the_u_net_learns_to_outline_lesions(trained):
    rows = trained(Modality.ULTRASOUND, ultrasound_image, steps=40)
    unaided = rows[(rows.method == "U-Net") & (rows.given == "nothing")]
    assert len(unaided) == 6
    assert unaided.dice.mean() > 0.6


def test_the_detector_learns_to_mark_masses_first(trained):
    rows = trained(Modality.MAMMOGRAM, mammogram_image, steps=40)
    first = rows[rows.method == "Detector"].drop_duplicates("case")
    assert (first.hit == 1).sum() >= 5


def test_the_u_net_learns_to_outline_nuclei(trained):
    rows = trained(Modality.HISTOLOGY, histology_image, steps=150)
    assert len(rows) == 3
    assert rows.dice.min() > 0.7
