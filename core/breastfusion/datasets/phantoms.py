"""Drawn samples for trying the product without patient images. They show no real disease."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Literal

import cv2
import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

from breastfusion.imaging.scan import Modality

Drawing = tuple[NDArray[np.uint8], NDArray[np.bool_] | None]


@dataclass(frozen=True)
class Phantom:
    name: str
    modality: Modality
    # The same image at every call, and its lesion's true mask if it has one.
    draw: Callable[[], Drawing]


def _noise(random: Generator, shape: tuple[int, int], down: float, across: float) -> NDArray:
    """Smooth noise of unit spread, with a grain of the given height and width."""
    coarse = max(min(down, across) / 2, 1)
    white = random.standard_normal((int(shape[0] / coarse), int(shape[1] / coarse)), np.float32)
    smooth = cv2.GaussianBlur(white, (0, 0), sigmaX=across / coarse, sigmaY=down / coarse)
    field = np.asarray(cv2.resize(smooth, shape[::-1], interpolation=cv2.INTER_CUBIC), np.float32)
    return (field - field.mean()) / field.std()


def _soft(mask: NDArray, sigma: float) -> NDArray:
    return cv2.GaussianBlur(mask.astype(np.float32), (0, 0), sigma)


def _ridges(field: NDArray, width: float) -> NDArray:
    """Thin winding strands, along the field's zero crossings."""
    return np.exp(-((field / width) ** 2))


def _lump(
    random: Generator, x: NDArray, y: NDArray, *, roughness: float, lobes: int
) -> NDArray[np.bool_]:
    """The unit disc in `x` and `y`, with a wavy edge."""
    angles = np.linspace(-np.pi, np.pi, 360)
    waves = [np.cos(n * angles + random.uniform(0, 7)) / n**0.6 for n in range(2, lobes)]
    return np.hypot(x, y) < np.interp(np.arctan2(y, x), angles, 1 + roughness * sum(waves))


def _stamped(picture: NDArray, ink: int) -> NDArray[np.uint8]:
    image = np.rint(np.clip(picture, 0, 1) * 255).astype(np.uint8)
    corner = image.shape[1] - 100, image.shape[0] - 12
    cv2.putText(image, "SYNTHETIC", corner, cv2.FONT_HERSHEY_SIMPLEX, 0.5, (ink,) * 3)
    return image


def _ultrasound(*, irregular: bool) -> Drawing:
    random = np.random.default_rng(12 if irregular else 11)
    shape = 480, 580
    y, x = np.indices(shape, np.float32)
    if irregular:
        mass = _lump(random, (x - 300) / 62, (y - 180) / 68, roughness=0.13, lobes=13)
    else:
        mass = _lump(random, (x - 280) / 92, (y - 175) / 48, roughness=0.03, lobes=5)

    depth = y + _noise(random, shape, 45, 70) * np.minimum(y / 10, 11)
    # Skin, fat, gland, fat, fascia, muscle, pleura, lung: depth in pixels against decibels.
    layers = {0: -10, 14: -15, 20: -11, 27: -28, 85: -28, 105: -18, 265: -19, 285: -29}
    layers |= {312: -29, 318: -15, 325: -30, 392: -32, 400: -18, 410: -35, 480: -43}
    echo = np.interp(depth, list(layers), list(layers.values()))
    echo += 1.8 * _noise(random, shape, 3, 12) + 1.3 * _noise(random, shape, 9, 22)
    strands = _ridges(_noise(random, shape, 9, 50), 0.14)
    echo += 5 * strands * np.clip(0.6 + _noise(random, shape, 14, 30), 0, 1.6) * (depth < 400)

    inside = _soft(mass, 3.5 if irregular else 1.3)
    echo += 7 * _soft(mass, 12 if irregular else 3)
    echo += inside * ((-41 if irregular else -37) + 1.2 * _noise(random, shape, 5, 8) - echo)
    crossed = _soft(np.cumsum(mass, axis=0), 6) / 100
    echo += crossed * (-10 if irregular else 5) * (1 - inside)

    speckle = np.hypot(_noise(random, shape, 0.8, 2), _noise(random, shape, 0.8, 2))
    echo += 13 * np.log10(_soft(speckle, 0.7) / 1.25)
    return _stamped(np.clip(1 + echo / 52, 0, 1) ** 1.35, 230), mass


def _spicules(random: Generator, shape: tuple[int, int], centre: tuple[int, int]) -> NDArray:
    """Fine lines that radiate from a mass, and fade."""
    lines = np.zeros(shape, np.float32)
    for angle in random.uniform(0, 2 * np.pi, 70):
        reach, turn = random.uniform(55, 125), random.normal(0, 0.12)
        along = np.linspace(0, 1, 8)
        bent = reach * along * [np.cos(angle + turn * along), np.sin(angle + turn * along)]
        points = np.rint(bent.T + centre).astype(np.int32)
        cv2.polylines(lines, [points], False, random.uniform(0.4, 1), int(random.integers(1, 4)))
    y, x = np.indices(shape, np.float32)
    return _soft(lines, 1.3) * np.clip(1.2 - np.hypot(x - centre[0], y - centre[1]) / 110, 0, 1)


def draw_mammogram(kind: Literal["round", "spiculated"] | None) -> Drawing:
    """An oblique view, with that kind of mass or with none."""
    random = np.random.default_rng(21)
    shape = 1100, 760
    y, x = np.indices(shape, np.float32)
    # An oblique view: how far the skin lies from the chest wall, row by row.
    profile = np.interp(
        y[:, :1],
        [0, 150, 300, 450, 600, 700, 800, 900, 970, 1010, 1040],
        [320, 335, 400, 510, 600, 615, 570, 440, 260, 60, -80],
    )
    skin = cv2.GaussianBlur(profile, (1, 0), 1, sigmaY=25)
    body = (x < skin) | (np.hypot(x - skin[690], y - 690) < 17)
    under_skin = cv2.distanceTransform(body.astype(np.uint8), cv2.DIST_L2, 5)
    thickness = np.sqrt(1 - (1 - np.minimum(_soft(under_skin, 3) / 110, 1)) ** 2)

    gland = np.exp(-(((x - 370) / 170) ** 2) - ((y - 690) / 170) ** 2)
    # A fattier breast, in which only the mass stands out.
    gland *= 1 if kind == "round" else 0.45
    clouds = sum(_noise(random, shape, size, 1.5 * size) * size**0.5 for size in (2, 5, 12, 28)) / 7
    strands = sum(_ridges(_noise(random, shape, size, 3 * size), 0.16) for size in (9, 14, 22))
    muscle = _soft(x / 250 + y / 560 < 1, 5)
    tissue = (
        0.36
        + gland * (0.2 + 0.06 * clouds)
        + (0.018 * clouds + 0.022 * strands) * (1 - 0.7 * muscle)
    )
    tissue += muscle * (0.2 + 0.14 * (1 - x / 250 - y / 560))

    mass = None
    if kind == "round":
        mass = _lump(random, (x - 290) / 44, (y - 450) / 39, roughness=0.06, lobes=9)
        tissue += 0.17 * _soft(mass, 2.5) + 0.12 * _soft(mass, 12)
    elif kind == "spiculated":
        mass = _lump(random, (x - 290) / 40, (y - 450) / 37, roughness=0.13, lobes=16)
        tissue += 0.16 * _soft(mass, 4) + 0.12 * _soft(mass, 14)
        tissue += 0.16 * _spicules(random, shape, (290, 450)) * (1 - 0.7 * _soft(mass, 5))
    grain = 0.008 * random.standard_normal(shape, np.float32)
    return _stamped(thickness * (tissue + grain), 200), mass


def draw_histology() -> tuple[NDArray[np.uint8], NDArray[np.int32]]:
    """Ducts in fibrous stroma, with the true label of each nucleus."""
    random = np.random.default_rng(31)
    shape = 460, 700
    y, x = np.indices(shape, np.float32)
    ducts = [(150, 140, 88), (400, 300, 108), (580, 110, 72), (130, 365, 58)]
    wobble = 0.05 * _noise(random, shape, 25, 25)
    # 1 at a duct's outer wall.
    radial = np.min([np.hypot(x - cx, y - cy) / size for cx, cy, size in ducts], axis=0) + wobble
    duct, lumen = _soft(radial < 1, 1.5), _soft(radial < 0.42, 1.5)

    labels = np.zeros(shape, np.int32)
    centres = np.empty((0, 2))
    for column, row in random.integers((8, 8), (shape[1] - 8, shape[0] - 8), (3500, 2)).tolist():
        lining = 0.52 < radial[row, column] < 0.94
        in_stroma = radial[row, column] > 1.12 and random.random() < 0.03
        if not (lining or in_stroma) or (np.hypot(*(centres - (column, row)).T) < 16).any():
            continue
        centres = np.vstack([centres, (column, row)])
        axes = random.uniform((14, 11), (19, 14)) if lining else random.uniform((16, 7), (22, 9))
        tilt = random.uniform(0, 180) if lining else random.normal(0, 15)
        cv2.ellipse(labels, ((column, row), axes.tolist(), tilt), len(centres), -1)

    darkness = np.append(0, random.uniform(0.9, 1.4, len(centres)))[labels]
    nuclei = _soft(darkness, 0.9) * (1 + 0.16 * _noise(random, shape, 1, 1))
    fibres = 0.42 + 0.1 * _noise(random, shape, 2, 4) + 0.07 * _noise(random, shape, 7, 22)
    fibres *= 1 - 0.85 * _soft(_noise(random, shape, 3, 7) > 1.5, 1)
    cytoplasm = 0.3 + 0.04 * _noise(random, shape, 1.5, 1.5)
    haematoxylin = nuclei + (0.05 + 0.17 * duct) * (1 - lumen)
    eosin = (
        (fibres * (1 - duct) + cytoplasm * duct) * (1 - lumen) * (1 - 0.5 * _soft(labels > 0, 1))
    )
    return _stained(random, haematoxylin, 1.4 * eosin), labels


def _carcinoma() -> Drawing:
    """Ragged nests of large, crowded, uneven nuclei in fibrous stroma, with no lumen."""
    random = np.random.default_rng(32)
    shape = 600, 800
    field = _noise(random, shape, 22, 34) + 0.35 * _noise(random, shape, 7, 9)
    nests = _soft(field > -0.45, 1.5)

    darkness, nucleoli = np.zeros((2, *shape), np.float32)
    centres = np.empty((0, 2))
    for column, row in random.integers((0, 0), shape[::-1], (9000, 2)).tolist():
        size, in_nest = random.lognormal(2.85, 0.22), field[row, column] > -0.25
        in_stroma = field[row, column] < -0.7 and random.random() < 0.06
        if not (in_nest or in_stroma) or (np.hypot(*(centres - (column, row)).T) < size + 2).any():
            continue
        centres = np.vstack([centres, (column, row)])
        axes = (size * random.uniform(1, 1.35), size * 0.9) if in_nest else (size, size * 0.3)
        tilt = random.uniform(0, 180) if in_nest else random.normal(0, 20)
        cv2.ellipse(darkness, ((column, row), axes, tilt), random.uniform(0.6, 1.3), -1)
        cv2.circle(nucleoli, (column + int(random.integers(-3, 4)), row), 2, float(in_nest), -1)

    rims = np.clip(darkness - _soft(darkness, 2), 0, None)
    nuclei = _soft(darkness + 1.2 * rims, 0.8) * (1 + 0.24 * _noise(random, shape, 0.9, 0.9))
    fibres = 0.34 + 0.09 * _noise(random, shape, 1.2, 7) + 0.05 * _noise(random, shape, 5, 22)
    cytoplasm = 0.33 + 0.05 * _noise(random, shape, 1.5, 1.5)
    clefts = 1 - 0.8 * _ridges(field + 0.52, 0.07) * (_noise(random, shape, 20, 20) > 0)
    haematoxylin = nuclei + 0.6 * _soft(nucleoli, 0.8) + (0.06 + 0.22 * nests) * clefts
    eosin = (fibres * (1 - nests) + cytoplasm * nests) * (1 - 0.5 * _soft(darkness > 0, 1))
    return _stained(random, haematoxylin, 1.3 * eosin * clefts), None


def _stained(random: Generator, haematoxylin: NDArray, eosin: NDArray) -> NDArray[np.uint8]:
    density = np.dstack([haematoxylin, eosin]) @ [[0.62, 0.73, 0.29], [0.12, 0.92, 0.37]]
    grain = 0.006 * random.standard_normal(density.shape, np.float32)
    return _stamped(0.96 * np.exp(-density) + grain, 255)


# With known outlines, for tests and benchmarks.
PHANTOMS: tuple[Phantom, ...] = (
    Phantom("Oval mass", Modality.ULTRASOUND, partial(_ultrasound, irregular=False)),
    Phantom("Irregular shadowing mass", Modality.ULTRASOUND, partial(_ultrasound, irregular=True)),
    Phantom("Oblique view with a mass", Modality.MAMMOGRAM, partial(draw_mammogram, "round")),
    Phantom("Ducts in stroma", Modality.HISTOLOGY, lambda: (draw_histology()[0], None)),
)
# Those that the dashboard offers: each looks like its name, and scores as a clinician would expect.
SAMPLES: tuple[Phantom, ...] = (
    *PHANTOMS[:2],
    Phantom("Spiculated mass", Modality.MAMMOGRAM, partial(draw_mammogram, "spiculated")),
    Phantom("Invasive carcinoma", Modality.HISTOLOGY, _carcinoma),
)
