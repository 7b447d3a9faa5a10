"""Images of no breast: the samples that the installed libraries carry, and rough drawings."""

from collections.abc import Iterator
from importlib.resources import files

import cv2
import numpy as np
from numpy.random import Generator

from breastfusion.imaging.reading import read_scan
from breastfusion.modalities.augmentation import (
    Picture,
    as_picture,
    bordered,
    cropped,
    smooth_field,
)

PHOTOGRAPH, DOCUMENT, PATTERN = "photograph", "document", "pattern"
BODY_PART, OTHER_STAIN = "another body part", "another stain"

_SKIMAGE, _PYDICOM = "skimage/data", "pydicom/data/test_files"
_SAMPLES = {
    (PHOTOGRAPH, _SKIMAGE): "astronaut.png brick.png camera.png cell.png chelsea.png "
    "clock_motion.png coffee.png coins.png grass.png gravel.png hubble_deep_field.jpg moon.png "
    "motorcycle_left.png rocket.jpg",
    (PHOTOGRAPH, "sklearn/datasets/images"): "china.jpg flower.jpg",
    (PHOTOGRAPH, "matplotlib/mpl-data/sample_data"): "grace_hopper.jpg",
    (DOCUMENT, _SKIMAGE): "page.png text.png",
    (DOCUMENT, _PYDICOM): "GDCMJ2K_TextGBR.dcm",
    (PATTERN, _SKIMAGE): "chessboard_GRAY.png color.png horse.png logo.png phantom.png",
    (PATTERN, _PYDICOM): "image_dfl.dcm",
    (BODY_PART, _SKIMAGE): "microaneurysms.png retina.jpg",
    (BODY_PART, _PYDICOM): "CT_small.dcm MR_small.dcm J2K_pixelrep_mismatch.dcm JPEG2000.dcm "
    "examples_overlay.dcm examples_ybr_color.dcm",
    (OTHER_STAIN, _SKIMAGE): "ihc.png",
}


def package_samples() -> Iterator[tuple[str, str, str, Picture]]:
    """The kind, package, file name and pixels of each."""
    for (kind, place), names in _SAMPLES.items():
        package, folder = place.split("/", 1)
        for name in names.split():
            content = (files(package) / folder / name).read_bytes()
            yield kind, package, name, read_scan(content).pixels


def reframed(picture: Picture, rng: Generator) -> Picture:
    """One of many views of a foreign image, of which there are few. In grey, and often on black,
    so that neither colour nor a black ground tells it from a breast image."""
    grey = np.rot90(picture if picture.ndim == 2 else picture.mean(axis=2), int(rng.integers(4)))
    for change, chance in ((cropped, 0.8), (cropped, 0.4), (bordered, 0.3)):
        if rng.random() < chance:
            grey = change(grey, rng)
    return grey ** np.float32(np.exp(rng.uniform(-0.5, 0.8)))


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
    planes = np.dstack(
        [smooth_field(shape, grain, rng) for _ in range(rng.choice([1, 3]))]
    ).squeeze()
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


DRAWINGS = {DOCUMENT: document, "noise": noise, PATTERN: pattern}
