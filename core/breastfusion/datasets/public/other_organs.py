"""Ultrasound and H&E of other organs than the breast, which the input check learns to refuse."""

from collections.abc import Iterator
from pathlib import Path

from breastfusion.datasets.case import Case
from breastfusion.datasets.pictures import pictures_in
from breastfusion.datasets.public.catalogue import About
from breastfusion.imaging.scan import Modality

SOURCE = "Other organs"
ABOUT = About(
    credit="DDTI, probably (thyroid); HC18 (fetus); Borkowski 2019, LC25000 (lung and colon)",
    terms="HC18: CC BY 4.0, unconfirmed. None found for the others",
    names=r"(thyroid|fetus|lung|colon) [\w-]+",
)
_ORGANS = {
    "thyroid": ("thyroid-ultrasound/*", Modality.ULTRASOUND),
    "fetus": ("fetal-ultrasound/*", Modality.ULTRASOUND),
    "lung": ("lung-colon-histology/lung*", Modality.HISTOLOGY),
    "colon": ("lung-colon-histology/colon*", Modality.HISTOLOGY),
}


def recognises(folder: Path) -> bool:
    return all(any(folder.glob(pattern)) for pattern, _ in _ORGANS.values())


def read(folder: Path) -> Iterator[Case]:
    for organ, (pattern, modality) in _ORGANS.items():
        for stem, image in pictures_in(folder, pattern).items():
            yield Case(f"{organ} {stem}", image, SOURCE, modality, f"{organ} {stem}", organ=organ)
