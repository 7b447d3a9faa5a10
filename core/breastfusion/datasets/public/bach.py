"""BACH (Aresta 2019): H&E fields of normal tissue, benign lesions and carcinomas."""

import re
from bisect import bisect
from collections.abc import Iterator
from pathlib import Path

from breastfusion.datasets.case import Case
from breastfusion.datasets.pictures import pictures_in
from breastfusion.datasets.public.catalogue import About
from breastfusion.imaging.scan import Modality

SOURCE = "BACH"
# By the letters of a file's name, in the order in which the images are counted.
_CLASSES = {
    "b": ("benign", "benign"),
    "is": ("malignant", "in situ"),
    "iv": ("malignant", "invasive"),
    "n": ("normal", "normal"),
}
# It has no patient ids, but neighbours share patients, so a run of them stands for one.
_RUN_STARTS = (
    *(0, 14, 28, 41, 59, 60, 90),
    *(100, 120, 139, 154, 169, 185),
    *(200, 220, 240, 258, 260, 273, 287),
    *(300, 322, 345, 368, 384),
)
# The runs of kaiko-ai/eva's patient-aware validation set.
_VALIDATION_STARTS = (41, 60, 139, 154, 240, 260, 345)
ABOUT = About(
    credit="Aresta 2019, ICIAR 2018",
    terms="CC BY-NC-ND",
    names=r"(b|is|iv|n)\d{3}|run \d+",
    grouped_by="neighbouring-image group",
    validation_patients=tuple(f"run {bisect(_RUN_STARTS, each)}" for each in _VALIDATION_STARTS),
)


def recognises(folder: Path) -> bool:
    return all(any(folder.glob(f"*/{letters}001.*")) for letters in _CLASSES)


def read(folder: Path) -> Iterator[Case]:
    pictures = pictures_in(folder, "*/*")
    # The publisher counts from 1, and a well-known copy from 0.
    first = int("b000" not in pictures)
    for stem, image in pictures.items():
        if parts := re.fullmatch(r"(b|is|iv|n)(\d{3})", stem):
            letters, number = parts[1], int(parts[2]) - first
            label, tissue = _CLASSES[letters]
            yield Case(
                name=f"{letters}{number + 1:03}",
                image=image,
                source=SOURCE,
                modality=Modality.HISTOLOGY,
                patient=f"run {bisect(_RUN_STARTS, 100 * list(_CLASSES).index(letters) + number)}",
                label=label,
                subtype=tissue,
                spacing_mm=0.00042,
                true_shape=(1536, 2048),
            )
