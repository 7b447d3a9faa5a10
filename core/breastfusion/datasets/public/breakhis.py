"""BreakHis (Spanhol 2016), whose file names hold the class and the case."""

import re
from collections.abc import Iterator
from pathlib import Path

from breastfusion.datasets.case import Case
from breastfusion.datasets.pictures import pictures_in
from breastfusion.datasets.public.catalogue import About
from breastfusion.imaging.scan import Modality

SOURCE = "BreakHis"
ABOUT = About(
    credit="Spanhol 2016, doi:10.1109/TBME.2015.2496264",
    terms="Non-commercial research",
    names=r"SOB_[\w-]+|\d{3,5}",
)
# The letters after a case number are slides of one patient, so the number alone is the group.
_NAME = re.compile(r"SOB_(?P<kind>[BM]_[A-Z]+)-\d+-(?P<case>\d+)[A-Z]*-(?P<power>\d+)-\d+")
_LABELS = {"B": "benign", "M": "malignant"}
_KINDS = {
    "B_A": "adenosis",
    "B_F": "fibroadenoma",
    "B_PT": "phyllodes tumour",
    "B_TA": "tubular adenoma",
    "M_DC": "ductal carcinoma",
    "M_LC": "lobular carcinoma",
    "M_MC": "mucinous carcinoma",
    "M_PC": "papillary carcinoma",
}


def recognises(folder: Path) -> bool:
    return any(folder.glob("images/SOB_*")) or (folder / "histology_slides").is_dir()


def read(folder: Path) -> Iterator[Case]:
    return filter(None, map(named_case, pictures_in(folder, "**/SOB_*").values()))


def named_case(image: Path) -> Case | None:
    if not (parts := _NAME.fullmatch(image.stem)):
        return None
    return Case(
        name=image.stem,
        image=image,
        source=SOURCE,
        modality=Modality.HISTOLOGY,
        patient=parts["case"],
        label=_LABELS[parts["kind"][0]],
        subtype=_KINDS.get(parts["kind"]),
        magnification=f"{parts['power']}×",
    )
