"""BUS-BRA (Gómez-Flores 2024): ultrasound images of biopsied lesions, from four scanners."""

from collections.abc import Iterator
from pathlib import Path

from breastfusion.datasets import terms
from breastfusion.datasets.case import Case
from breastfusion.datasets.pictures import pictures_in
from breastfusion.datasets.public.catalogue import About
from breastfusion.datasets.table import publishers_rows
from breastfusion.imaging.scan import Modality

SOURCE = "BUS-BRA"
ABOUT = About(
    credit="Gómez-Flores 2024, doi:10.1002/mp.16812",
    terms="CC BY 4.0",
    names=r"bus_\d{4}-[lrs]|\d{1,4}",
)
_TABLE = "bus_data.csv"
# Its "Side" is no laterality: each "left" has a "right" of the same lesion.
_COLUMNS = ("case", "histology", "pathology", "birads", "device")


def recognises(folder: Path) -> bool:
    return (folder / _TABLE).is_file() and any(folder.glob("*/bus_[0-9]*"))


def read(folder: Path) -> Iterator[Case]:
    pictures = pictures_in(folder, "*/*")
    for row in publishers_rows(folder / _TABLE, "id", *_COLUMNS):
        name, mask = row["id"], row["id"].replace("bus_", "mask_")
        yield Case(
            name=name,
            image=pictures.get(name, folder / "Images" / f"{name}.png"),
            source=SOURCE,
            modality=Modality.ULTRASOUND,
            patient=row["case"],
            label=terms.label(row["pathology"]),
            masks=(pictures.get(mask, folder / "Masks" / f"{mask}.png"),),
            subtype=row["histology"].lower() or None,
            scanner=row["device"] or None,
            birads=terms.birads(row["birads"]),
        )
