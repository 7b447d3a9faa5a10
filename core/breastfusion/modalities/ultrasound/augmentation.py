"""An ultrasound image on other screens, and as the kinds that are refused."""

import cv2
import numpy as np
from numpy.random import Generator

from breastfusion.imaging.region import Box
from breastfusion.modalities.augmentation import (
    Augmentation,
    Picture,
    as_levels,
    as_picture,
    cropped,
    recompressed,
    smooth_field,
)
from breastfusion.modalities.checks import RefusalReason
from breastfusion.preprocessing.geometry import resized

_INKS = [(255, 255, 0), (0, 255, 0), (0, 255, 255), (255, 140, 0), (255, 40, 40), (60, 120, 255)]


def on_a_screen(picture: Picture, rng: Generator) -> Picture:
    """Among a scanner's banner, settings and grey bar, and sometimes cut to a trapezoid."""
    screen = as_levels(picture)
    rows, columns = picture.shape[:2]
    if rng.random() < 0.3:
        y, x = np.ogrid[:rows, :columns]
        screen[np.abs(x - columns / 2) > (rng.uniform(0.3, 0.45) + 0.2 * y / rows) * columns] = 0
    margins = rng.integers(40, 160, (2, 2)).tolist()
    screen = np.pad(screen, [*margins, [0, 0]])
    screen[: rng.integers(margins[0][0])] = rng.integers(90, size=3)
    screen[100:300, -24:-10] = np.linspace(255, 0, len(screen[100:300]))[:, None, None]
    cv2.circle(screen, (30, 25), int(rng.integers(8, 22)), _ink(rng), -1)
    for _ in range(rng.integers(14)):
        corner = int(rng.choice([5, screen.shape[1] - 120])), int(rng.integers(len(screen)))
        cv2.putText(screen, f"Gain {rng.integers(99)} dB", corner, 0, 0.5, (230,) * 3)
    return as_picture(screen)


def tinted(grey: Picture, rng: Generator) -> Picture:
    """Sepia, amber or blue, as many sonographers prefer."""
    curves = np.array([1, rng.uniform(1.1, 1.4), rng.uniform(1.4, 2.4)], np.float32)
    return (0.85 * grey[..., None]) ** (0.85 * curves[:: rng.choice([1, -1])])


def marked(picture: Picture, rng: Generator) -> Picture:
    """With coloured calipers, a measurement, a label and a logo."""
    screen, ink, width = as_levels(picture), _ink(rng), int(rng.integers(1, 3))
    size = np.array(picture.shape[1::-1])
    for _ in range(2):
        ends = (rng.uniform(0.2, 0.8, (2, 2)) * size).astype(int).tolist()
        cv2.line(screen, ends[0], ends[1], ink)
        for end in ends:
            cv2.drawMarker(screen, end, ink, markerSize=16, thickness=width)
    corner = (rng.uniform(0.1, 0.7, 2) * size).astype(int).tolist()
    cv2.putText(screen, "RT 10:00  1.42 cm", corner, 0, rng.uniform(0.5, 0.9), ink, width)
    logo = (rng.choice([0.07, 0.93], 2) * size).astype(int).tolist()
    cv2.circle(screen, logo, int(rng.integers(8, 30)), _ink(rng), -1)
    return as_picture(screen)


def doppler(grey: Picture, rng: Generator) -> Picture:
    field, speed = (
        smooth_field(grey.shape, rng.uniform(8, 25), rng),
        smooth_field(grey.shape, 15, rng),
    )
    box = _inner_box(grey, rng)
    rgb = np.dstack([grey] * 3)
    flow = field[box.slices] > np.percentile(field[box.slices], rng.uniform(85, 98))
    warm = np.dstack([0.6 + 0.4 * speed, 0.8 * speed**3, 0 * speed])[box.slices]
    # Power Doppler has no direction.
    away = (smooth_field(grey.shape, 60, rng) > rng.choice([0.5, 2]))[box.slices]
    rgb[box.slices][flow] = np.where(away[..., None], warm[..., ::-1], warm)[flow]
    return np.asarray(cv2.rectangle(rgb, box[:2], box[2:], (0.8, 0.8, 0.3)))


def elastography(grey: Picture, rng: Generator) -> Picture:
    stiffness = smooth_field(grey.shape, rng.uniform(25, 70), rng) ** rng.uniform(1, 4)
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


def _ink(rng: Generator) -> tuple[int, int, int]:
    return _INKS[rng.integers(len(_INKS))]


def _inner_box(grey: Picture, rng: Generator) -> Box:
    corners = rng.uniform((0.05, 0.03, 0.65, 0.5), (0.35, 0.2, 0.95, 0.85)) * (grey.shape[::-1] * 2)
    return Box(*map(int, corners))


AUGMENTATION = Augmentation(
    mix=[(cropped, 0.4), (marked, 0.3), (on_a_screen, 0.35), (recompressed, 0.2)],
    familiar={
        "tinted": tinted,
        "coloured calipers and logo": marked,
        "whole screen": on_a_screen,
        "cropped": cropped,
    },
    foreign={
        "Doppler": (doppler, RefusalReason.DOPPLER),
        "elastography": (elastography, RefusalReason.COLOUR_MAP),
        "split screen": (split_screen, RefusalReason.SPLIT_SCREEN),
    },
)
