"""BrEaST (Pawłowska 2024): one ultrasound image for each patient."""

import re
from collections.abc import Iterator
from pathlib import Path

from breastfusion.datasets import terms
from breastfusion.datasets.case import Case
from breastfusion.datasets.pictures import pictures_in
from breastfusion.datasets.public.catalogue import About
from breastfusion.datasets.table import publishers_rows
from breastfusion.imaging.scan import Modality

SOURCE = "BrEaST"
ABOUT = About(
    credit="Pawłowska 2024, doi:10.1038/s41597-024-02984-z", terms="CC BY 4.0", names=r"case\d{3}"
)
# Goes with the copy that is fetched from its publisher.
ATTRIBUTION = (
    "BrEaST, by Pawłowska and others (2024), doi:10.1038/s41597-024-02984-z, from The Cancer "
    "Imaging Archive, doi:10.7937/9WKK-Q141. Licence: CC BY 4.0."
)
_TABLE = "BrEaST-Lesions-USG-clinical-data*.xlsx"
_COLUMNS = ("classification", "pixel size", "diagnosis", "tissue composition", "birads")
_DESCRIPTORS = {
    "shape": "shape",
    "margin": "margin",
    "echogenicity": "echo pattern",
    "posterior features": "posterior features",
}
_TERMS = {"no": "none", "complex cystic/solid": "complex cystic and solid"}


def recognises(folder: Path) -> bool:
    return any(folder.glob(_TABLE))


def read(folder: Path) -> Iterator[Case]:
    pictures = pictures_in(folder, "**/case*")
    table = max(folder.glob(_TABLE))
    for row in publishers_rows(table, "image filename", *_COLUMNS, optional=_DESCRIPTORS):
        stem = Path(row["image filename"]).stem
        # The label is the tumour's, so its mask comes before those of further lesions.
        masks = sorted(
            (name for name in pictures if name.startswith(f"{stem}_")),
            key=lambda name: not name.endswith("_tumor"),
        )
        yield Case(
            name=stem,
            image=pictures.get(stem, folder / f"{stem}.png"),
            source=SOURCE,
            modality=Modality.ULTRASOUND,
            patient=stem,
            label=terms.label(row["classification"]),
            masks=tuple(pictures[name] for name in masks),
            spacing_mm=10 * float(row["pixel size"]),
            subtype=_diagnosis(row["diagnosis"]),
            density=_composition(row["tissue composition"]),
            birads=terms.birads(row["birads"]),
            descriptors=tuple(
                (name, _TERMS.get(term, term))
                for column, name in _DESCRIPTORS.items()
                for term in re.split(" - |&", row.get(column, "").lower())
                if term not in ("", "not applicable")
            ),
        )


def _diagnosis(cell: str) -> str | None:
    """The first of those that the biopsy found."""
    first = re.sub(r" \(.*", "", cell.split("&")[0]).lower()
    return None if first in ("", "not applicable") else first


def _composition(cell: str) -> str | None:
    last = cell.split("&")[-1].lower()
    return last if last.startswith(("homogeneous", "heterogeneous")) else None
