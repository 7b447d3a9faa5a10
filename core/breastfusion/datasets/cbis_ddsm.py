"""CBIS-DDSM masses (Lee 2017), as crops and whole mammograms listed with the official split."""

from pathlib import Path

import pandas as pd

from breastfusion.datasets.case import Case
from breastfusion.imaging.region import Box
from breastfusion.imaging.scan import Modality

SOURCE = "CBIS-DDSM"
_CROPS = "mass-crops.csv"
_BOXES = "mass-boxes.csv"
# The whole mammograms were squeezed to 800×800 from about 3:5.
_SAVED_ROWS = 800
_TRUE_SHAPE = (1333, 800)


def recognises(folder: Path) -> bool:
    return (folder / _CROPS).is_file() and (folder / _BOXES).is_file()


def read(folder: Path) -> list[Case]:
    return _crops(folder) + _mammograms(folder)


def _crops(folder: Path) -> list[Case]:
    return [
        Case(
            name=f"crop {Path(row.image).stem}",
            image=folder / row.image,
            source=SOURCE,
            modality=Modality.MAMMOGRAM,
            patient=row.patient,
            label=row.label,
            boxes="all",
            split=row.split,
        )
        for row in pd.read_csv(folder / _CROPS).itertuples()
    ]


def _mammograms(folder: Path) -> list[Case]:
    table = pd.read_csv(folder / _BOXES)
    corners = list(Box._fields)
    table[["y0", "y1"]] *= _TRUE_SHAPE[0] / _SAVED_ROWS
    table[corners] = table[corners].round().astype(int)
    cases = []
    for image, masses in table.groupby("image"):
        first = masses.iloc[0]
        cases.append(
            Case(
                name=Path(image).stem,
                image=folder / image,
                source=SOURCE,
                modality=Modality.MAMMOGRAM,
                patient=first.patient,
                # An image with both kinds of mass does not say which box is which.
                label=None if first.label == "mixed" else first.label,
                boxes=tuple(
                    Box(*box).clipped(_TRUE_SHAPE) for box in masses[corners].values.tolist()
                ),
                split=first.split,
                true_shape=_TRUE_SHAPE,
            )
        )
    return cases
