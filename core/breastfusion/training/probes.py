"""The images on which refusals are measured. They come without tags, which is the harder test."""

import zlib
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import cycle, islice

import numpy as np

from breastfusion.datasets.case import Case
from breastfusion.datasets.folds import patient_of
from breastfusion.datasets.loading import load_scan
from breastfusion.datasets.pseudonyms import coded
from breastfusion.datasets.public import busi, monuseg
from breastfusion.imaging.scan import Modality
from breastfusion.modalities.augmentation import Picture, recompressed
from breastfusion.modalities.profile import profile_of
from breastfusion.preprocessing.morphology import reduced
from breastfusion.training.foreign_images import BODY_PART, DRAWINGS, package_samples
from breastfusion.training.regions import rng_for

AS_PUBLISHED, DOPPLER = "as published", "Doppler"
# The rule that was written for each kind, and is left out with it.
RULES = {
    kind: rule
    for modality in Modality
    for kind, (_, rule) in profile_of(modality).augmentation.foreign.items()
}
_OF_A_SOURCE, _OF_A_KIND = 200, 30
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
        if name in _DIGITAL:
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
        if case.modality and case.curated and case.patient not in _BUSI_DOPPLER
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
