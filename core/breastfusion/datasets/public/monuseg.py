"""MoNuSeg's breast images (Kumar 2017). The masks are nuclei, and its licence allows only tests."""

from collections.abc import Iterator
from pathlib import Path

from breastfusion.datasets.case import OUTSIDE, Case
from breastfusion.datasets.pictures import pictures_in
from breastfusion.datasets.public.catalogue import About
from breastfusion.imaging.scan import Modality

SOURCE = "MoNuSeg"
ABOUT = About(credit="Kumar 2017", terms="CC BY-NC-SA", names=r"TCGA-[\w-]+")


def recognises(folder: Path) -> bool:
    return any(folder.glob("images/TCGA-*")) and any(folder.glob("masks/TCGA-*"))


def read(folder: Path) -> Iterator[Case]:
    masks = pictures_in(folder / "masks")
    for stem, image in pictures_in(folder / "images").items():
        yield Case(
            name=stem,
            image=image,
            source=SOURCE,
            modality=Modality.HISTOLOGY,
            patient=stem,
            nuclei=masks.get(stem),
            split=OUTSIDE,
        )
