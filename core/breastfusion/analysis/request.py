"""What the user says about an image."""

from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from breastfusion.imaging.region import Box, Mask
from breastfusion.imaging.scan import Modality


@dataclass(frozen=True, kw_only=True)
class Request:
    # Recognised from tags and pixels if not given.
    modality: Modality | None = None
    # With neither mask nor boxes, the product finds the lesion. With both, each is analysed.
    mask: Mask | None = None
    # "all" says that the image is already a crop of the lesion.
    boxes: tuple[Box, ...] | Literal["all"] = ()
    # A shipped model's name, or a folder. The modality's default if not given.
    model: str | Path | None = None
    force: bool = False
    # For a case of a public set, its patient as "source/patient": the model may know her.
    public_patient: str | None = None
