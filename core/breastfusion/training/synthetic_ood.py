"""Synthetic foreign images: breast images made to resemble the kinds that no model knows, and
drawings of things that are no breast image. They are rough, and stand in for real ones."""

import cv2
import numpy as np
from numpy.random import Generator

from breastfusion.imaging.region import Box
from breastfusion.modalities.mammography.breast import find_breast
from breastfusion.preprocessing.geometry import resized
from breastfusion.training.domain_augmentation import (
    HAEMATOXYLIN,
    Picture,
    as_picture,
    stain_amounts,
)

# Optical densities of DAB, aniline blue, light green and picric acid.
_OTHER_STAINS = [(0.27, 0.57, 0.78), (0.85, 0.5, 0.15), (0.85, 0.25, 0.45), (0.08, 0.2, 0.95)]


def doppler(grey: Picture, rng: Generator) -> Picture:
    field, speed = _field(grey.shape, rng.uniform(8, 25), rng), _field(grey.shape, 15, rng)
    box = _inner_box(grey, rng)
    rgb = np.dstack([grey] * 3)
    flow = field[box.slices] > np.percentile(field[box.slices], rng.uniform(85, 98))
    warm = np.dstack([0.6 + 0.4 * speed, 0.8 * speed**3, 0 * speed])[box.slices]
    # Power Doppler has no direction.
    away = (_field(grey.shape, 60, rng) > rng.choice([0.5, 2]))[box.slices]
    rgb[box.slices][flow] = np.where(away[..., None], warm[..., ::-1], warm)[flow]
    return np.asarray(cv2.rectangle(rgb, box[:2], box[2:], (0.8, 0.8, 0.3)))


def elastography(grey: Picture, rng: Generator) -> Picture:
    stiffness = _field(grey.shape, rng.uniform(25, 70), rng) ** rng.uniform(1, 4)
    colours = as_picture(cv2.applyColorMap((stiffness * 255).astype(np.uint8), cv2.COLORMAP_JET))
    rgb, box, opacity = np.dstack([grey] * 3), _inner_box(grey, rng).slices, rng.uniform(0.3, 0.7)
    rgb[box] += opacity * (colours[box][..., ::-1] - rgb[box])
    return rgb


def split_screen(grey: Picture, rng: Generator) -> Picture:
    rows, columns = grey.shape
    width = int(rng.uniform(0.55, 0.9) * columns)
    other = resized(grey[: int(rng.uniform(0.7, 1) * rows), -width:], (rows, width))
    divider = np.full((rows, rng.choice([0, 2, 12])), rng.choice([0, 0, 0.8]), np.float32)
    return np.hstack([grey[:, :width], divider, other])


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


def other_stain(rgb: Picture, rng: Generator) -> Picture:
    """Another dye in the place of either stain, with haematoxylin in the other's."""
    stains = np.array([HAEMATOXYLIN, _OTHER_STAINS[rng.integers(len(_OTHER_STAINS))]], np.float32)
    return np.exp(-stain_amounts(rgb) @ stains[:: rng.choice([1, -1])])


def document(rng: Generator) -> Picture:
    page = np.full((700, rng.integers(480, 900)), rng.integers(215, 256), np.uint8)
    height, letters = int(rng.integers(12, 40)), list("etaoinshrdlu   BRM0123.")
    for y in range(60, rng.integers(250, 680), height):
        line = "".join(rng.choice(letters, rng.integers(10, 1600 // height)))
        cv2.putText(page, line, (40, y), 0, height / 40, 20)
        if rng.random() < 0.15:
            cv2.rectangle(page, (30, y + 4), (page.shape[1] - 30, y + 4 + height), 60)
    return as_picture(page if rng.random() < 0.8 else 255 - page)


def noise(rng: Generator) -> Picture:
    """White or blurred, grey or coloured, over the whole range or nearly blank."""
    shape, grain = tuple(rng.integers(128, 600, 2)), rng.choice([1, 1, 1, 2, 4, 10])
    planes = np.dstack([_field(shape, grain, rng) for _ in range(rng.choice([1, 3]))]).squeeze()
    span = rng.choice([1, 1, 0.3, 0.02])
    return (rng.uniform(0, 1 - span) + span * planes).astype(np.float32)


def pattern(rng: Generator) -> Picture:
    """Ramps, stripes, and flat shapes such as a mask's."""
    y, x = np.mgrid[:400, :500] / 400
    waves = np.sin(rng.choice([1, 3, 10, 40]) * (rng.normal() * x + rng.normal() * y)) / 2 + 0.5
    picture = (waves * rng.choice([0, 1])).astype(np.float32)
    for _ in range(rng.integers(not picture.any(), 4)):
        outline = rng.uniform(80, 350, 2).tolist(), rng.uniform(40, 300, 2).tolist(), 30
        cv2.ellipse(picture, outline, rng.uniform(0.3, 1), -1)
    return picture


def _field(shape: tuple[int, ...], grain: float, rng: Generator) -> Picture:
    """Smooth random values from 0 to 1."""
    coarse = rng.random((int(shape[0] / grain) + 1, int(shape[1] / grain) + 1), np.float32)
    field = np.asarray(cv2.resize(coarse, shape[1::-1], interpolation=cv2.INTER_CUBIC), np.float32)
    return (field - field.min()) / np.float32(np.ptp(field) or 1)


def _inner_box(grey: Picture, rng: Generator) -> Box:
    corners = rng.uniform((0.05, 0.03, 0.65, 0.5), (0.35, 0.2, 0.95, 0.85)) * (grey.shape[::-1] * 2)
    return Box(*map(int, corners))
