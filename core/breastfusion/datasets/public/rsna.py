"""The RSNA screening mammography challenge of 2023: a label for each breast, and no outlines."""

from collections.abc import Iterator, Mapping
from pathlib import Path

from breastfusion.datasets import terms
from breastfusion.datasets.case import Case
from breastfusion.datasets.pictures import pictures_in
from breastfusion.datasets.public.catalogue import About
from breastfusion.datasets.table import publishers_rows
from breastfusion.imaging.scan import Modality

SOURCE = "RSNA 2023"
ABOUT = About(
    credit="RSNA Screening Mammography Breast Cancer Detection AI Challenge",
    terms="Non-commercial use only",
)
_TABLE = "train.csv"
_IMAGES = "train_images"
_REQUIRED = ("site_id", "patient_id", "laterality", "cancer", "biopsy")
_OPTIONAL = ("birads", "implant", "density", "machine_id")


def recognises(folder: Path) -> bool:
    # Many challenges use these two names, so the header decides.
    if not ((folder / _TABLE).is_file() and (folder / _IMAGES).is_dir()):
        return False
    with (folder / _TABLE).open("rb") as table:
        header = table.readline(1000)
    return b"site_id" in header and b"laterality" in header


def read(folder: Path) -> Iterator[Case]:
    pictures = pictures_in(folder / _IMAGES, "*/*")
    for row in publishers_rows(folder / _TABLE, "image_id", *_REQUIRED, optional=_OPTIONAL):
        patient, image = row["patient_id"], row["image_id"]
        yield Case(
            name=f"{patient}/{image}",
            image=pictures.get(image, folder / _IMAGES / patient / f"{image}.dcm"),
            source=SOURCE,
            modality=Modality.MAMMOGRAM,
            patient=patient,
            label=_label(row),
            group=f"site {row['site_id']}",
            side=terms.side(row["laterality"]),
            scanner=row["machine_id"] or None,
            density=terms.density(row["density"]),
            birads=terms.birads(row["birads"]),
            implant=terms.answer(row["implant"]),
        )


def _label(cells: Mapping[str, str]) -> str | None:
    cancer = terms.answer(cells["cancer"])
    if cancer is None:
        return None
    return "malignant" if cancer else "benign" if terms.answer(cells["biopsy"]) else "normal"
