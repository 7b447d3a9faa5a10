"""A mammogram as other machines show it, and as the kinds that are refused."""

import cv2
import numpy as np
from numpy.random import Generator

from breastfusion.imaging.region import Box
from breastfusion.modalities.augmentation import Augmentation, Picture, bordered, cropped
from breastfusion.modalities.checks import RefusalReason
from breastfusion.modalities.mammography.breast import find_breast
from breastfusion.preprocessing.intensity import equalise, stretch


def tissue_patch(grey: Picture, rng: Generator) -> Picture:
    """A part of a mammogram that is far wider than the training crops of masses."""
    # Eroded, since labels and the film's edges are bright too.
    tissue = cv2.erode(grey[::8, ::8], np.ones((11, 11)), borderValue=0)
    places = np.argwhere(tissue >= np.percentile(tissue, 80)) * 8
    (y, x), half = places[rng.integers(len(places))], rng.integers(50, 150, 2)
    return grey[max(y - half[0], 0) : y + half[0], max(x - half[1], 0) : x + half[1]]


def as_digital(grey: Picture, rng: Generator) -> Picture:
    """Black air, dark fat, and local contrast up to the skin, often cropped to the breast."""
    breast = find_breast(grey)
    tissue = breast.mask | breast.pectoral
    if not tissue.any():
        return grey
    around = cv2.blur(grey, (max(grey.shape) // 10 + 1,) * 2)
    picture = equalise(stretch(grey - np.float32(rng.uniform(0.3, 0.9)) * around, tissue).picture)
    dark = (picture.picture * tissue) ** np.float32(rng.uniform(1, 2))
    return dark[Box.around(tissue).slices] if rng.random() < 0.6 else dark


def implant(grey: Picture, rng: Generator) -> Picture:
    breast = find_breast(grey)
    body = breast.mask | breast.pectoral
    box = Box.around(body) if body.any() else Box.whole(grey.shape)
    widest = float(np.average(np.arange(len(grey)), weights=body.sum(axis=1) ** 3.0 + 1))
    y, x = np.ogrid[: grey.shape[0], : grey.shape[1]]
    across = (x - (box.x0 if breast.chest_on_left else box.x1)) / box.width / rng.uniform(0.5, 0.75)
    radius = np.hypot(across, (y - widest) / box.height / rng.uniform(0.22, 0.32))
    cover = np.clip((1 - radius) * rng.uniform(15, 60), 0, 1) * cv2.blur(body * 1.0, (3, 3))
    tissue = grey * rng.uniform(0.6, 0.9)
    return (tissue + cover * (rng.uniform(0.85, 0.95) + 0.05 * grey - tissue)).astype(np.float32)


def raw_mammogram(grey: Picture, rng: Generator) -> Picture:
    """The X-rays that reach the detector, shown as they are or inverted."""
    breast = find_breast(grey)
    thickness = cv2.blur((breast.mask | breast.pectoral).astype(np.float32), (15, 15))
    dose = np.exp(-thickness * np.float32(rng.uniform(1.5, 3)) - grey * thickness)
    return dose if rng.random() < 0.5 else 1 - dose


AUGMENTATION = Augmentation(
    mix=[(as_digital, 0.45), (tissue_patch, 0.15), (cropped, 0.15), (bordered, 0.2)],
    familiar={"film made to look digital": as_digital, "patch of tissue": tissue_patch},
    foreign={
        "implant": (implant, RefusalReason.IMPLANT),
        "raw mammogram": (raw_mammogram, RefusalReason.RAW),
    },
)
