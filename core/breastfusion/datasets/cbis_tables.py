"""The four official tables of CBIS-DDSM (Lee 2017), with one row for each lesion in each view."""

from pathlib import Path
from typing import NamedTuple

from breastfusion.datasets import terms
from breastfusion.datasets.table import read_table

_COLUMNS = (
    *("breast density", "left or right breast", "image view", "assessment", "pathology"),
    *("image file path", "cropped image file path", "ROI mask file path"),
)


class Series(NamedTuple):
    # Such as "Mass-Test_P_00016_LEFT_CC_1".
    subject: str
    uid: str


class Lesion(NamedTuple):
    patient: str
    # Such as "P_00016_LEFT_CC".
    film: str
    # "mass" or "calc".
    kind: str
    split: str
    label: str
    density: str | None
    birads: str | None
    image: Series
    crop: Series
    mask: Series


def read(folder: Path, kind: str) -> list[Lesion]:
    """The lesions of one kind, "mass" or "calc", in whichever of its tables are there."""
    return [
        _lesion(row.cells, kind, split)
        for split in ("train", "test")
        if (table := folder / f"{kind}_case_description_{split}_set.csv").is_file()
        for row in read_table(table, key="patient_id", required=_COLUMNS)
    ]


def _lesion(cells: dict[str, str], kind: str, split: str) -> Lesion:
    patient = cells["patient_id"]
    return Lesion(
        patient=patient,
        film=f"{patient}_{cells['left or right breast']}_{cells['image view']}".upper(),
        kind=kind,
        split=split,
        label="malignant" if cells["pathology"].lower() == "malignant" else "benign",
        density=terms.density(cells["breast density"]),
        birads=terms.birads(cells["assessment"]),
        image=_series(cells["image file path"]),
        crop=_series(cells["cropped image file path"]),
        mask=_series(cells["ROI mask file path"]),
    )


def _series(written: str) -> Series:
    """From "subject/study/series/file"."""
    return Series(written.partition("/")[0], Path(written).parent.name)
