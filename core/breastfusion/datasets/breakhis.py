"""BreakHis (Spanhol 2016), whose file names hold the class and the case."""

import re
from pathlib import Path

from breastfusion.datasets.case import Case
from breastfusion.datasets.pictures import pictures_in
from breastfusion.imaging.scan import Modality

SOURCE = "BreakHis"
# The letters after a case number are slides of one patient, so the number alone is the group.
_NAME = re.compile(r"SOB_(?P<label>[BM])_[A-Z]+-\d+-(?P<case>\d+)[A-Z]*-\d+-\d+")
_LABELS = {"B": "benign", "M": "malignant"}


def recognises(folder: Path) -> bool:
    return any(folder.glob("images/SOB_*")) or (folder / "histology_slides").is_dir()


def read(folder: Path) -> list[Case]:
    return [
        Case(
            name=stem,
            image=image,
            source=SOURCE,
            modality=Modality.HISTOLOGY,
            patient=parts["case"],
            label=_LABELS[parts["label"]],
        )
        for stem, image in pictures_in(folder, "**/SOB_*").items()
        if (parts := _NAME.fullmatch(stem))
    ]
