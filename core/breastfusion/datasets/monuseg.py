"""MoNuSeg's breast images (Kumar 2017). The masks are nuclei, and its licence allows only tests."""

from pathlib import Path

from breastfusion.datasets.case import OUTSIDE, Case
from breastfusion.datasets.pictures import pictures_in
from breastfusion.imaging.scan import Modality

SOURCE = "MoNuSeg"


def recognises(folder: Path) -> bool:
    return any(folder.glob("images/TCGA-*")) and any(folder.glob("masks/TCGA-*"))


def read(folder: Path) -> list[Case]:
    masks = pictures_in(folder / "masks")
    return [
        Case(
            name=stem,
            image=image,
            source=SOURCE,
            modality=Modality.HISTOLOGY,
            patient=stem,
            nuclei=masks.get(stem),
            split=OUTSIDE,
        )
        for stem, image in pictures_in(folder / "images").items()
    ]
