"""The regions of an image that are to be scored, and how they were placed."""

from collections.abc import Sequence
from dataclasses import dataclass

from breastfusion.imaging.region import Region
from breastfusion.preprocessing.step import Step
from breastfusion.records.kinds import FindingKind


@dataclass(frozen=True, eq=False)
class UnscoredFinding:
    """What a reader has marked that no model knows, such as calcifications."""

    kind: FindingKind
    region: Region


@dataclass(frozen=True)
class Located:
    regions: Sequence[Region]
    method: str
    steps: tuple[Step, ...] = ()
    warnings: tuple[str, ...] = ()
    # Why a box or an outline that was given is not among the regions.
    reason: str | None = None
    unscored: tuple[UnscoredFinding, ...] = ()
