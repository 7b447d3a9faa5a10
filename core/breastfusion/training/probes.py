"""The images on which refusals are measured. They come without tags, which is the harder test.

Those of no breast, which training learns from too, are the installed libraries' samples and rough
drawings.
"""

import zlib
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from importlib.resources import files
from itertools import cycle, islice

import cv2
import numpy as np
from numpy.random import Generator

from breastfusion.datasets.case import Case
from breastfusion.datasets.folds import patient_of
from breastfusion.datasets.loading import load_scan
from breastfusion.datasets.pseudonyms import coded
from breastfusion.datasets.public import busi, monuseg
from breastfusion.imaging.reading import read_scan
from breastfusion.imaging.scan import Modality
from breastfusion.modalities.augmentation import (
    Picture,
    as_picture,
    bordered,
    cropped,
    recompressed,
    smooth_field,
)
from breastfusion.modalities.profile import profile_of
from breastfusion.preprocessing.morphology import reduced
from breastfusion.training.regions import rng_for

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

AS_PUBLISHED, DOPPLER = "as published", "Doppler"
# The rule that was written for each kind, and is left out with it.
RULES = {
    kind: rule
    for modality in Modality
    for kind, (_, rule) in profile_of(modality).augmentation.foreign.items()
}
_OF_A_SOURCE, _OF_A_KIND = 120, 30
# Public files that belong to no data set.
_DIGITAL = {"GH133.dcm", "MG1_J2KI", "1-1.dcm"} | {
    f"0_{side}-{view}.png" for side in "LR" for view in ("CC", "MLO")
}
_FOREIGN_FILES = {
    "RG3_JLSL": BODY_PART,
    "OBXXXX1A_rle_2frame.dcm": BODY_PART,
    "US1_J2KR.dcm": DOPPLER,
}
# The groups that Pawłowska 2023 flags. Four show the Doppler box with little or no flow in it.
_BUSI_DOPPLER = {f"benign ({number})" for number in (6, 13, 102, 234, 240)} | {"malignant (196)"}


@dataclass(frozen=True, eq=False)
class Probe:
    source: str
    name: str
    patient: str
    kind: str
    pixels: Picture
    # None for an image that should be refused.
    modality: Modality | None = None
    synthetic: bool = False


def probes(cases: Sequence[Case], seed: int) -> Iterator[Probe]:
    real = _breast_images(cases, seed)
    for case in real:
        yield _probe(case, AS_PUBLISHED, load_scan(case).pixels, case.modality)
    yield from _changed(real, seed)
    for case in cases:
        name = case.image.name
        if case.organ:
            yield _probe(case, case.organ, load_scan(case).pixels, None)
        elif name in _DIGITAL:
            patient = "NYU" if name.startswith("0_") else name
            pixels = load_scan(case).pixels
            yield Probe("Vendors and NYU", name, patient, AS_PUBLISHED, pixels, Modality.MAMMOGRAM)
        elif name in _FOREIGN_FILES:
            yield Probe("Vendors", name, name, _FOREIGN_FILES[name], load_scan(case).pixels)
        elif case.source == busi.SOURCE and case.name in _BUSI_DOPPLER:
            yield _probe(case, DOPPLER, load_scan(case).pixels, None)
    for kind, package, name, pixels in package_samples():
        yield Probe(package, name, name, kind, pixels)
    rng = np.random.default_rng(seed)
    for kind, draw in DRAWINGS.items():
        for name in (f"{kind} {number}" for number in range(_OF_A_KIND)):
            yield Probe("Drawn", name, name, kind, draw(rng), synthetic=True)


def plain(case: Case, modality: Modality) -> Picture:
    """What the changes start from: grey unless it is stained, and small enough to be quick."""
    scan = load_scan(case)
    return reduced(scan.pixels if profile_of(modality).tiled else scan.grey, 800)


def _breast_images(cases: Sequence[Case], seed: int) -> list[Case]:
    usable = [
        case
        for case in sorted(cases, key=lambda case: rng_for(case, seed).random())
        if case.modality and case.curated and not case.organ and case.patient not in _BUSI_DOPPLER
        if case.source == monuseg.SOURCE or not _settled_the_rules(case)
    ]
    sources = sorted({case.source for case in usable})
    return [c for s in sources for c in [c for c in usable if c.source == s][:_OF_A_SOURCE]]


def _settled_the_rules(case: Case) -> bool:
    """The rules and limits were chosen on this third of the patients, so it is not measured."""
    return zlib.crc32((case.patient or case.name).encode()) % 3 == 0


def _changed(cases: Sequence[Case], seed: int) -> Iterator[Probe]:
    for modality in Modality:
        augmentation = profile_of(modality).augmentation
        foreign = {kind: change for kind, (change, _) in augmentation.foreign.items()}
        changes = {**augmentation.familiar, **foreign}
        own = [case for case in cases if case.modality is modality and case.boxes != "all"]
        own.sort(key=lambda case: rng_for(case, seed + 1).random())
        turns = zip(own, cycle(changes.items()), strict=False)
        for case, (kind, change) in islice(turns, _OF_A_KIND * len(changes)):
            rng = rng_for(case, seed + 2)
            pixels = change(plain(case, modality), rng)
            if rng.random() < 0.4:
                pixels = recompressed(pixels, rng)
            yield _probe(case, kind, pixels, None if kind in RULES else modality, synthetic=True)


def _probe(
    case: Case, kind: str, pixels: Picture, modality: Modality | None, *, synthetic: bool = False
) -> Probe:
    shown = coded(case)
    return Probe(shown.source, shown.name, patient_of(shown), kind, pixels, modality, synthetic)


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
