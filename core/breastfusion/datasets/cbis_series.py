"""CBIS-DDSM (Lee 2017) as TCIA's DICOM folders, or as their JPEG copy with a folder a series."""

import os
from collections import defaultdict
from dataclasses import replace
from pathlib import Path

import pydicom
from PIL import Image
from pydicom.errors import InvalidDicomError

from breastfusion.datasets import cbis_tables, terms
from breastfusion.datasets.case import Case
from breastfusion.datasets.cbis_ddsm import SOURCE
from breastfusion.datasets.cbis_tables import Lesion, Series
from breastfusion.imaging.formats import SUFFIXES
from breastfusion.imaging.scan import Modality

_TABLES = "*_case_description_*_set.csv"
_NO_FILM = "Its series is not under the folder that holds the tables. Download it again."
_NO_PAIR = "A lesion's crop or mask is missing or damaged. Download its series again."


def recognises(folder: Path) -> bool:
    return any(folder.glob(_TABLES)) or any(folder.glob(f"csv/{_TABLES}"))


def read(folder: Path) -> list[Case]:
    """A crop for each lesion, and then each mammogram with the masks of its lesions."""
    tables = folder if any(folder.glob(_TABLES)) else folder / "csv"
    files = _files_under_each_folder(folder)

    def files_of(series: Series) -> list[Path]:
        # TCIA's retriever names a series' folder by its UID or by its description.
        return files.get(series.uid) or files.get(series.subject, [])

    crops, outlined = [], defaultdict(list)
    for lesion in cbis_tables.read(tables, "mass") + cbis_tables.read(tables, "calc"):
        pair = _crop_and_mask({*files_of(lesion.crop), *files_of(lesion.mask)})
        crop = _case(f"crop {lesion.crop.subject}", pair[0] if pair else folder, lesion)
        crops.append(replace(crop, boxes="all", problem=None if pair else _NO_PAIR))
        outlined[lesion.image].append((lesion, pair[1] if pair else None))
    mammograms = [
        _mammogram(series.subject, files_of(series), lesions, folder)
        for series, lesions in outlined.items()
    ]
    return crops + mammograms


def _mammogram(
    name: str, images: list[Path], lesions: list[tuple[Lesion, Path | None]], folder: Path
) -> Case:
    # The label is that of the first mask.
    lesions = sorted(lesions, key=lambda each: each[0].label != "malignant")
    masks = tuple(mask for _, mask in lesions if mask)
    return replace(
        _case(name, images[0] if images else folder, lesions[0][0]),
        masks=masks,
        problem=_NO_FILM if not images else _NO_PAIR if len(masks) < len(lesions) else None,
    )


def _case(name: str, image: Path, lesion: Lesion) -> Case:
    return Case(
        name=name,
        image=image,
        source=SOURCE,
        modality=Modality.MAMMOGRAM,
        patient=lesion.patient,
        label=lesion.label,
        split=lesion.split,
        side=terms.side(lesion.film.split("_")[2]),
        density=lesion.density,
        birads=lesion.birads,
        no_mass=lesion.kind != "mass",
    )


def _files_under_each_folder(root: Path) -> dict[str, list[Path]]:
    files = defaultdict(list)
    for folder, _, names in os.walk(root):
        for name in sorted(names):
            path = Path(folder, name)
            if path.suffix.lower() in SUFFIXES and not name.startswith("."):
                for above in set(path.parent.relative_to(root).parts):
                    files[above].append(path)
    return files


def _crop_and_mask(paths: set[Path]) -> list[Path]:
    """The tables mix the two up and the files get new names, but the mask is always the larger."""
    try:
        return sorted(paths, key=_pixel_count) if len(paths) == 2 else []
    except (OSError, InvalidDicomError, AttributeError):
        return []


def _pixel_count(path: Path) -> int:
    if path.suffix.lower() == ".dcm":
        header = pydicom.dcmread(path, specific_tags=["Rows", "Columns"], stop_before_pixels=True)
        return header.Rows * header.Columns
    with Image.open(path) as picture:
        return picture.width * picture.height
