"""What else a cine loop holds besides tissue, and the loops that several tests share."""

from functools import cache

import cv2
import numpy as np

from breastfusion.datasets.phantom_loops import swept, without_mass
from breastfusion.datasets.phantoms import PHANTOMS


def lifted_off(shape):
    """The level echoes of the probe's own face."""
    depth = np.arange(shape[0])[:, None] / shape[0]
    bands = 150 * np.exp(-14 * depth) * (0.6 + 0.4 * np.cos(200 * depth))
    return np.broadcast_to(bands, shape).astype(np.uint8)


def with_flow(frame):
    """In RGB, with red and blue vessels."""
    coloured, (rows, columns) = np.dstack([frame] * 3), frame.shape
    for at, colour in (0.42, (235, 40, 20)), (0.55, (20, 70, 240)):
        cv2.circle(coloured, (round(at * columns), rows // 3), columns // 30, colour, -1)
    return coloured


@cache
def drawn():
    """A phantom's oval mass, its irregular one, and its tissue with neither."""
    (oval, mask), (irregular, _) = (phantom.draw() for phantom in PHANTOMS[:2])
    return oval, irregular, without_mass(oval, mask)


@cache
def two_lesions():
    """Of 60 frames: the oval mass in 5 to 24, and the irregular one in 44 to 49 alone. The first
    are blank, and the last are off the skin."""
    oval, irregular, tissue = drawn()
    frames = swept(tissue, [(oval, 5, 25), (irregular, 44, 50)], count=60)
    frames[:3], frames[56:] = 0, lifted_off(frames.shape[1:])
    return frames
