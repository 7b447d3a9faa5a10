"""TNBC (Naylor): H&E fields of triple-negative cancers, with a mask of their nuclei."""

from collections.abc import Iterator
from pathlib import Path

from breastfusion.datasets.case import Case
from breastfusion.datasets.pictures import pictures_in
from breastfusion.datasets.public.catalogue import About
from breastfusion.imaging.scan import Modality

SOURCE = "TNBC"
ABOUT = About(credit="Naylor, Zenodo 1175282", terms="CC BY 4.0, unconfirmed", names=r"\d\d(_\d)?")


def recognises(folder: Path) -> bool:
    return (folder / "nuclei" / "01_1_label.png").is_file()


def read(folder: Path) -> Iterator[Case]:
    masks = pictures_in(folder / "nuclei")
    for stem, image in pictures_in(folder / "images").items():
        yield Case(
            name=stem,
            image=image,
            source=SOURCE,
            modality=Modality.HISTOLOGY,
            patient=stem.partition("_")[0],
            label="malignant",
            nuclei=masks.get(f"{stem}_label"),
        )
