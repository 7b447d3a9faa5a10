"""Rodrigues 2017: small ultrasound crops of lesions, with no patient ids."""

from collections.abc import Iterator
from pathlib import Path

from breastfusion.datasets.case import Case
from breastfusion.datasets.pictures import pictures_in
from breastfusion.datasets.public.catalogue import About
from breastfusion.imaging.scan import Modality

SOURCE = "Rodrigues"
ABOUT = About(credit="Rodrigues 2017, doi:10.17632/wmy84gzngw.1", terms="CC BY 4.0")
_CLASSES = ("benign", "malignant")


def recognises(folder: Path) -> bool:
    return folder.resolve().name == "originals" and all(
        any(folder.glob(f"{label}/us[0-9]*")) for label in _CLASSES
    )


def read(folder: Path) -> Iterator[Case]:
    for label in _CLASSES:
        for stem, image in pictures_in(folder / label).items():
            name = f"{label} {stem}"
            yield Case(name, image, SOURCE, Modality.ULTRASOUND, label=label, boxes="all")
