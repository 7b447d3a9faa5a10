"""Mini-DDSM (Lekamlage 2020): four films for each woman, and one status for all four."""

from collections.abc import Iterator
from pathlib import Path

from breastfusion.datasets import terms
from breastfusion.datasets.case import Case
from breastfusion.datasets.pictures import pictures_in
from breastfusion.datasets.public.catalogue import About
from breastfusion.datasets.table import publishers_rows
from breastfusion.imaging.scan import Modality

SOURCE = "Mini-DDSM"
ABOUT = About(
    credit="Lekamlage 2020, DMIP, from the films of DDSM",
    terms="Free access; see its page on Kaggle for the licence",
)
_TABLE = "DataWMask.xlsx"
_MASKS = ("tumour_contour", "tumour_contour2")
_COLUMNS = ("side", "status", "density", *_MASKS)
# The download holds every film twice. The first of these that is there is read.
_COPIES = (".", "MINI-DDSM-Complete-PNG-16", "MINI-DDSM-Complete-JPEG-8")


def recognises(folder: Path) -> bool:
    return any((folder / copy / _TABLE).is_file() for copy in _COPIES)


def read(folder: Path) -> Iterator[Case]:
    copy = next(folder / each for each in _COPIES if (folder / each / _TABLE).is_file())
    pictures = pictures_in(copy, "*/*/*")

    def located(written: str) -> Path:
        path = Path(written.replace("\\", "/"))
        return pictures.get(path.stem, copy / path)

    for row in publishers_rows(copy / _TABLE, "fullpath", *_COLUMNS):
        image = located(row["fullpath"])
        masks = tuple(located(row[name]) for name in _MASKS if row[name].strip("-"))
        status = terms.label(row["status"])
        yield Case(
            name=image.stem,
            image=image,
            source=SOURCE,
            modality=Modality.MAMMOGRAM,
            patient=image.stem.partition(".")[0],
            # A film with no mark, such as that of the other breast, does not show the disease.
            label=status if masks or status == "normal" else None,
            masks=masks,
            contours=True,
            side=terms.side(row["side"]),
            density=terms.density(row["density"]),
        )
