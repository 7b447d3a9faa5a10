"""CDD-CESM (Khaled 2022): digital mammograms of cancers, reduced to 512 pixels."""

from collections.abc import Iterator
from pathlib import Path

from breastfusion.datasets import terms
from breastfusion.datasets.case import OUTSIDE, Case
from breastfusion.datasets.public.catalogue import About
from breastfusion.datasets.table import publishers_rows
from breastfusion.imaging.scan import Modality
from breastfusion.learning.roi_source import RoiSource

SOURCE = "CDD-CESM"
ABOUT = About(
    credit="Khaled 2022, doi:10.1038/s41597-022-01238-0",
    terms="CC BY 4.0",
    names=r"P\d+_[LR]_DM_(CC|MLO)\d?|\d{1,3}",
    teaches_search=True,
    caveats={
        RoiSource.AUTOMATIC: "The threshold for a faint mark was set on CDD-CESM, so its share of "
        "cancers missed is optimistic."
    },
)
_TABLE = "cases.csv"


def recognises(folder: Path) -> bool:
    return (folder / _TABLE).is_file() and any(folder.glob("images/P*_DM_*"))


def read(folder: Path) -> Iterator[Case]:
    columns = "image", "mask", "patient", "label", "side"
    for row in publishers_rows(folder / _TABLE, *columns, optional=["density"]):
        yield Case(
            name=Path(row["image"]).stem,
            image=folder / row["image"],
            source=SOURCE,
            modality=Modality.MAMMOGRAM,
            patient=row["patient"],
            label=terms.label(row["label"]),
            masks=(folder / row["mask"],),
            # Beside films, a classifier would learn from it that digital means malignant.
            split=OUTSIDE,
            side=row["side"],
            density=terms.density(row.get("density", "")),
        )
