"""The regions of an image that are to be scored, and how they were placed."""

from collections.abc import Sequence
from dataclasses import dataclass

from breastfusion.imaging.region import Region
from breastfusion.preprocessing.step import Step


@dataclass(frozen=True)
class Located:
    regions: Sequence[Region]
    method: str
    steps: tuple[Step, ...] = ()
    warnings: tuple[str, ...] = ()
    # Why a box or an outline that was given is not among the regions.
    reason: str | None = None
