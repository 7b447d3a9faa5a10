"""INbreast (Moreira 2012). It publishes no biopsy results, so BI-RADS stands in for the label."""

import plistlib
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from xml.parsers.expat import ExpatError

import numpy as np

from breastfusion.datasets import terms
from breastfusion.datasets.case import Case
from breastfusion.datasets.pictures import pictures_in
from breastfusion.datasets.public.catalogue import About
from breastfusion.datasets.table import publishers_rows
from breastfusion.imaging.region import Box
from breastfusion.imaging.scan import Modality

SOURCE = "INbreast"
ABOUT = About(credit="Moreira 2012, doi:10.1016/j.acra.2011.09.014", terms="Research, by agreement")
_TABLE = "INbreast.csv"
_IMAGES = "AllDICOMs"
_LABELS = {"1": "normal", "2": "benign", "3": "benign"} | dict.fromkeys("456", "malignant")


def recognises(folder: Path) -> bool:
    return (folder / _TABLE).is_file() and (folder / _IMAGES).is_dir()


def read(folder: Path) -> Iterator[Case]:
    # Such as 20586908_6c613a14b80a8591_MG_R_CC_ANON: only the file's name tells the patient.
    pictures = pictures_in(folder / _IMAGES, "*_*")
    images = {stem.split("_")[0]: image for stem, image in pictures.items()}
    for row in publishers_rows(folder / _TABLE, "file name", "laterality", "acr", "bi-rads"):
        name = row["file name"]
        # `birads` stays empty, or radiologists would be scored against their own calls.
        case = Case(
            name=name,
            image=images.get(name, folder / _IMAGES / f"{name}.dcm"),
            source=SOURCE,
            modality=Modality.MAMMOGRAM,
            patient=images[name].stem.split("_")[1] if name in images else None,
            label=_LABELS.get(row["bi-rads"][:1]),
            spacing_mm=0.07,
            side=terms.side(row["laterality"]),
            density=terms.density(row["acr"]),
        )
        yield _outlined(case, folder / "AllXML" / f"{name}.xml")


def _outlined(case: Case, annotations: Path) -> Case:
    if not annotations.is_file():
        return case
    try:
        marks = plistlib.loads(annotations.read_bytes(), fmt=plistlib.FMT_XML)["Images"][0]["ROIs"]
        # Single calcifications are marked by a point.
        areas = [(m["Name"], _box(m["Point_px"])) for m in marks if len(m["Point_px"]) > 2]
    except (OSError, ExpatError, ValueError, LookupError):
        return replace(case, problem="Its file in AllXML is damaged. Copy it again.")
    masses = tuple(box for kind, box in areas if kind.strip().lower() == "mass")
    return replace(
        case,
        boxes=masses,
        no_mass=case.label != "normal" and not masses,
        abnormalities=tuple(box for _, box in areas),
    )


def _box(points: list[str]) -> Box:
    corners = np.array([point.strip("()").split(",") for point in points], float).clip(0)
    return Box(*map(int, corners.min(axis=0)), *map(int, corners.max(axis=0) + 1))
