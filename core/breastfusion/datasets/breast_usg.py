"""BrEaST (Pawłowska 2024): one ultrasound image for each patient."""

from pathlib import Path

import pandas as pd

from breastfusion.datasets.case import Case
from breastfusion.datasets.pictures import pictures_in
from breastfusion.imaging.scan import Modality

SOURCE = "BrEaST"
_TABLE = "BrEaST-Lesions-USG-clinical-data*.xlsx"


def recognises(folder: Path) -> bool:
    return any(folder.glob(_TABLE))


def read(folder: Path) -> list[Case]:
    pictures = pictures_in(folder, "**/case*")
    cases = []
    for row in pd.read_excel(max(folder.glob(_TABLE))).itertuples():
        stem = Path(row.Image_filename).stem
        if stem not in pictures:
            continue
        # The label is the tumour's, so its mask comes before those of further lesions.
        masks = sorted(
            (name for name in pictures if name.startswith(f"{stem}_")),
            key=lambda name: not name.endswith("_tumor"),
        )
        cases.append(
            Case(
                name=stem,
                image=pictures[stem],
                source=SOURCE,
                modality=Modality.ULTRASOUND,
                patient=stem,
                label=row.Classification,
                masks=tuple(pictures[name] for name in masks),
                spacing_mm=10 * row.Pixel_size,
            )
        )
    return cases
