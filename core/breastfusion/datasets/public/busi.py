"""BUSI (Al-Dhabyani 2020), with the duplicate groups and flags of Pawłowska 2023."""

import re
from collections.abc import Iterator
from pathlib import Path

import pandas as pd

from breastfusion.datasets.case import Case
from breastfusion.datasets.pictures import pictures_in
from breastfusion.datasets.public.catalogue import About
from breastfusion.imaging.scan import Modality
from breastfusion.learning.roi_source import RoiSource

SOURCE = "BUSI"
ABOUT = About(
    credit="Al-Dhabyani 2020, doi:10.1016/j.dib.2019.104863. "
    "Duplicate groups by Pawłowska 2023, doi:10.17632/k8t3gnx9h6.1",
    terms="Open download; no publisher's licence found",
    names=r"(benign|malignant|normal) \(\d+\)",
    grouped_by="duplicate group",
    outlines_leak=True,
    caveats={
        RoiSource.SUPPLIED: "In BUSI the supplied outlines alone reveal the diagnosis, so figures "
        "with them are optimistic."
    },
)
_CLASSES = ("benign", "malignant", "normal")
_COMMENTS = "dataset_comment_list.csv"


def recognises(folder: Path) -> bool:
    return any(folder.glob("benign/benign (*)_mask.png"))


def read(folder: Path) -> Iterator[Case]:
    groups = _groups(folder / _COMMENTS) if (folder / _COMMENTS).is_file() else {}
    for label in _CLASSES:
        pictures = pictures_in(folder / label)
        for stem, image in pictures.items():
            if "_mask" in stem:
                continue
            group, curated, annotated = groups.get(stem, (None, True, None))
            yield Case(
                name=stem,
                image=image,
                source=SOURCE,
                modality=Modality.ULTRASOUND,
                patient=group,
                label=label,
                masks=tuple(p for s, p in pictures.items() if s.startswith(f"{stem}_mask")),
                annotated=annotated,
                curated=curated,
            )


def _groups(comments: Path) -> dict[str, tuple[str, bool, bool]]:
    """For each image: its group's first image, whether it stands for the group, and if marked."""
    groups = {}
    for row in pd.read_csv(comments, sep=";", keep_default_na=False).itertuples():
        names = re.findall(r"[a-z]+ \(\d+\)", row.Filename)
        usable = not row.Objection and len({name.split()[0] for name in names}) == 1
        for name in names:
            groups[name] = (names[0], usable and name == names[0], bool(row.Annotation))
    return groups
