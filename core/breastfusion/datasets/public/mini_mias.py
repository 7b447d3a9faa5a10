"""mini-MIAS (Suckling 1994). It serves as an outside test, so no default model trains on it."""

import re
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

from breastfusion.datasets.case import OUTSIDE, Case
from breastfusion.datasets.pictures import pictures_in
from breastfusion.datasets.public.catalogue import About
from breastfusion.imaging.region import Box
from breastfusion.imaging.scan import Modality
from breastfusion.learning.roi_source import RoiSource

SOURCE = "mini-MIAS"
ABOUT = About(
    credit="Suckling 1994",
    terms="Research only",
    names=r"mdb\d{3}|pair \d+",
    caveats={
        RoiSource.AUTOMATIC: "The unaided test on mini-MIAS includes calcifications and "
        "distortions, which a model trained on masses does not look for."
    },
)
_SIDE = 1024
_MASSES = {"CIRC", "SPIC", "MISC"}
_TISSUES = {"F": "fatty", "G": "fatty-glandular", "D": "dense-glandular"}


def recognises(folder: Path) -> bool:
    return (folder / "Info.txt").is_file() and any(folder.glob("mdb*"))


def read(folder: Path) -> Iterator[Case]:
    findings, tissues = defaultdict(list), {}
    for line in (folder / "Info.txt").read_text(encoding="latin-1").splitlines():
        if re.match(r"mdb\d{3} +[FGD] +[A-Z]{4}", line):
            name, tissue, *finding = line.split()
            tissues[name] = _TISSUES.get(tissue)
            findings[name].append(finding)
    pictures = pictures_in(folder)
    for name in sorted(findings):
        yield Case(
            name=name,
            image=pictures.get(name, folder / f"{name}.pgm"),
            source=SOURCE,
            modality=Modality.MAMMOGRAM,
            # Consecutive pairs are one woman's two breasts.
            patient=f"pair {(int(name[3:]) + 1) // 2}",
            label=_label(findings[name]),
            boxes=_boxes([finding for finding in findings[name] if finding[0] in _MASSES]),
            abnormalities=_boxes(findings[name]),
            no_mass=all(finding[0] not in (*_MASSES, "NORM") for finding in findings[name]),
            split=OUTSIDE,
            spacing_mm=0.2,
            # As this set's notes say. The file names of the full-size MIAS say the opposite.
            side="R" if int(name[3:]) % 2 else "L",
            density=tissues[name],
        )


def _label(findings: list[list[str]]) -> str:
    severities = {finding[1] for finding in findings if len(finding) > 1}
    return "malignant" if "M" in severities else "benign" if severities else "normal"


def _boxes(findings: list[list[str]]) -> tuple[Box, ...]:
    placed = [finding for finding in findings if len(finding) == 5 and finding[4].isdigit()]
    return tuple(_box(*map(int, finding[2:])) for finding in placed)


def _box(x: int, y_from_bottom: int, radius: int) -> Box:
    y = _SIDE - y_from_bottom
    return Box(x, y, x, y).grown(radius, radius).clipped((_SIDE, _SIDE))
