"""A stored case, as far as its analysis needs it."""

from dataclasses import dataclass, replace
from pathlib import Path

from breastfusion.datasets.case import Case
from breastfusion.datasets.loading import load_scan
from breastfusion.imaging.scan import Scan, Spacing
from breastfusion.worklist.new_case import Settings


@dataclass(frozen=True)
class StoredCase:
    """Where a case's files are, at one revision."""

    number: int
    revision: int
    image: Path
    masks: tuple[Path, ...]
    settings: Settings
    # The model's own, then the one after the reader's edits, if any. Empty until analysed.
    results: tuple[Path, ...]
    public_patient: str | None

    def scan(self) -> Scan:
        """With the reader's scale, if she gave one."""
        return rescaled(self.as_filed(), self.settings.spacings)

    def as_filed(self) -> Scan:
        settings = self.settings
        case = Case(
            "", self.image, "", true_shape=settings.true_shape, spacing_mm=settings.spacing_mm
        )
        return load_scan(case, frame=settings.frame)


def rescaled(scan: Scan, spacings: tuple[Spacing, ...]) -> Scan:
    return replace(scan, spacings=spacings) if spacings else scan
