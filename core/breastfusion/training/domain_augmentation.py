"""An image as another scanner, laboratory or person might have shown it. It stays familiar."""

from collections.abc import Callable
from typing import Any

import cv2
import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

from breastfusion.imaging.region import Box
from breastfusion.imaging.scan import Modality, Scan
from breastfusion.modalities.mammography.breast import find_breast
from breastfusion.modalities.profile import profile_of
from breastfusion.preprocessing.intensity import equalise, stretch
from breastfusion.preprocessing.morphology import reduced

Picture = NDArray[np.float32]
Change = Callable[[Picture, Generator], Picture]

# What each stain absorbs of red, green and blue (Ruifrok and Johnston's, as scikit-image has them).
HAEMATOXYLIN, EOSIN = (0.65, 0.70, 0.29), (0.07, 0.99, 0.11)
_INKS = [(255, 255, 0), (0, 255, 0), (0, 255, 255), (255, 140, 0), (255, 40, 40), (60, 120, 255)]


def plain(scan: Scan, modality: Modality) -> Picture:
    """What the changes start from: grey unless it is histology, and small enough to be quick."""
    return reduced(scan.pixels if profile_of(modality).tiled else scan.grey, 800)


def varied(picture: Picture, modality: Modality, rng: Generator) -> Picture:
    for change, chance in _MIXES[modality]:
        if rng.random() < chance:
            picture = change(picture, rng)
    mirrored = picture[:, :: rng.choice([1, -1])]
    return mirrored ** np.float32(np.exp(rng.uniform(-0.4, 0.5)))


def reframed(picture: Picture, rng: Generator) -> Picture:
    """One of many views of a foreign image, of which there are few. In grey, and often on black,
    so that neither colour nor a black ground tells it from a breast image."""
    grey = np.rot90(picture if picture.ndim == 2 else picture.mean(axis=2), int(rng.integers(4)))
    for change, chance in ((cropped, 0.8), (cropped, 0.4), (bordered, 0.3)):
        if rng.random() < chance:
            grey = change(grey, rng)
    return grey ** np.float32(np.exp(rng.uniform(-0.5, 0.8)))


def cropped(picture: Picture, rng: Generator) -> Picture:
    rows, columns = picture.shape[:2]
    top, left, bottom, right = (rng.uniform(0, 0.33, 4) * ((rows, columns) * 2)).astype(int)
    return picture[top : rows - bottom, left : columns - right]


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


def bordered(picture: Picture, rng: Generator) -> Picture:
    margins = (rng.uniform(0, 0.3, (2, 2)) * np.reshape(picture.shape[:2], (2, 1))).astype(int)
    return np.pad(picture, margins.tolist() + [[0, 0]] * (picture.ndim - 2))


def on_a_screen(picture: Picture, rng: Generator) -> Picture:
    """Among a scanner's banner, settings and grey bar, and sometimes cut to a trapezoid."""
    screen = _bytes(picture)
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
    screen, ink, width = _bytes(picture), _ink(rng), int(rng.integers(1, 3))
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


def stain_amounts(rgb: Picture) -> Picture:
    """How much haematoxylin and eosin each pixel holds, brought to a usual strength."""
    white = np.percentile(rgb[::4, ::4], 99, axis=(0, 1)).astype(np.float32)
    density = -np.log(np.clip(rgb / np.maximum(white, 0.1), 0.02, 1))
    amounts = np.maximum(density @ np.linalg.pinv(np.array([HAEMATOXYLIN, EOSIN], np.float32)), 0)
    strong = np.percentile(amounts[::4, ::4], 95, axis=(0, 1)).clip(min=0.1)
    return amounts * ((0.9, 0.6) / strong).astype(np.float32)


def restained(rgb: Picture, rng: Generator) -> Picture:
    """H&E of another strength and shade, under another lamp."""
    shades = np.array([HAEMATOXYLIN, EOSIN]) + rng.uniform((-0.07, 0, 0), (0.1, 0.1, 0.3), (2, 3))
    stains = (shades * rng.uniform(0.5, 1.7, (2, 1))).astype(np.float32)
    return np.exp(-stain_amounts(rgb) @ stains).clip(0, 1) * rng.uniform(0.85, 1, 3).astype("f")


def wider_field(rgb: Picture, rng: Generator) -> Picture:
    """As at a lower power, with the field mirrored to fill the picture."""
    small = reduced(rgb, int(rng.integers(200, 450)))
    return np.pad(small, [(0, 600 - side) for side in small.shape[:2]] + [(0, 0)], "reflect")


def recompressed(picture: Picture, rng: Generator) -> Picture:
    small = reduced(picture, max(round(max(picture.shape) * rng.uniform(0.5, 1)), 96))
    options = [cv2.IMWRITE_JPEG_QUALITY, int(rng.integers(40, 90))]
    _, data = cv2.imencode(".jpg", _bytes(small)[..., ::-1], options)
    decoded = as_picture(np.asarray(cv2.imdecode(data, cv2.IMREAD_COLOR_RGB)))
    return decoded if picture.ndim == 3 else decoded[..., 0]


def as_picture(levels: NDArray[Any]) -> Picture:
    return np.divide(levels, 255, dtype=np.float32)


def _bytes(picture: Picture) -> NDArray[np.uint8]:
    levels = np.rint(picture * 255).astype(np.uint8, order="C")
    return levels if levels.ndim == 3 else np.dstack([levels] * 3)


def _ink(rng: Generator) -> tuple[int, int, int]:
    return _INKS[rng.integers(len(_INKS))]


_MIXES: dict[Modality, list[tuple[Change, float]]] = {
    Modality.MAMMOGRAM: [
        (as_digital, 0.45),
        (tissue_patch, 0.15),
        (cropped, 0.15),
        (bordered, 0.2),
    ],
    Modality.ULTRASOUND: [(cropped, 0.4), (marked, 0.3), (on_a_screen, 0.35), (recompressed, 0.2)],
    Modality.HISTOLOGY: [(cropped, 0.4), (wider_field, 0.25), (restained, 0.5)],
}
