"""BreCaHAD (Aksac 2019): H&E fields of cancers, from a few patients whom it does not name."""

from collections.abc import Iterator
from pathlib import Path

from breastfusion.datasets.case import Case
from breastfusion.datasets.pictures import pictures_in
from breastfusion.datasets.public.catalogue import About
from breastfusion.imaging.scan import Modality

SOURCE = "BreCaHAD"
ABOUT = About(credit="Aksac 2019", terms="CC BY 4.0", names=r"\d{5}|all", grouped_by="source")


def recognises(folder: Path) -> bool:
    return folder.name.lower() == "brecahad" and bool(pictures_in(folder))


def read(folder: Path) -> Iterator[Case]:
    for stem, image in pictures_in(folder).items():
        yield Case(stem, image, SOURCE, Modality.HISTOLOGY, patient="all", label="malignant")
