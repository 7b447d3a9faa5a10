"""Shenzhen (Wu 2022): ultrasound images with no outlines, each read by six physicians."""

from collections.abc import Iterator
from pathlib import Path

from breastfusion.datasets import terms
from breastfusion.datasets.case import Case
from breastfusion.datasets.public.catalogue import About
from breastfusion.datasets.table import publishers_rows
from breastfusion.imaging.scan import Modality

SOURCE = "Shenzhen"
ABOUT = About(credit="Wu 2022, doi:10.3389/fonc.2022.869421", terms="Apache 2.0", names=r"\d{1,4}")
_TABLE = "cases.csv"
_PHYSICIANS = tuple(f"physician {number}" for number in range(1, 7))


def recognises(folder: Path) -> bool:
    return folder.name.lower().startswith("shenzhen-usg") and (folder / _TABLE).is_file()


def read(folder: Path) -> Iterator[Case]:
    for row in publishers_rows(folder / _TABLE, "image", "patient", "label", *_PHYSICIANS):
        # Its BI-RADS is left out: it comes from the report, and nearly gives the label.
        yield Case(
            name=Path(row["image"]).stem,
            image=folder / row["image"],
            source=SOURCE,
            modality=Modality.ULTRASOUND,
            patient=row["patient"],
            label=terms.label(row["label"]),
            physicians="".join("BM"[int(row[each])] for each in _PHYSICIANS),
        )
