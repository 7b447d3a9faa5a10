"""A case on its way into the store."""

from dataclasses import dataclass, field
from typing import Literal

from breastfusion.imaging.region import Box
from breastfusion.imaging.scan import Modality, Spacing
from breastfusion.worklist.private_files import Opener


@dataclass(frozen=True, kw_only=True)
class Settings:
    """How the image is read and analysed."""

    modality: Modality | None = None
    boxes: tuple[Box, ...] | Literal["all"] = ()
    force: bool = False
    frame: int | None = None
    # These two as a data set's `Case` has them.
    true_shape: tuple[int, int] | None = None
    spacing_mm: float | None = None
    # The reader's scale, in place of the file's.
    spacings: tuple[Spacing, ...] = ()


@dataclass(frozen=True, kw_only=True)
class NewCase:
    name: str
    image: Opener
    masks: tuple[Opener, ...] = ()
    settings: Settings = field(default_factory=Settings)
    patient: str | None = None
    # One of TRUTHS.
    truth: str | None = None
    # What a reader should know of where the image came from.
    caution: str | None = None
    # As a `Request` has it.
    public_patient: str | None = None
