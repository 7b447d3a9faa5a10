"""One frame of one image, as it should be displayed."""

import hashlib
from collections.abc import Iterable
from dataclasses import dataclass, field
from enum import StrEnum
from functools import cached_property

import cv2
import numpy as np
from numpy.typing import NDArray

from breastfusion.imaging.grid import Grid
from breastfusion.imaging.loop import Loop
from breastfusion.imaging.region import Box
from breastfusion.imaging.slides.slide import Slide

# How a mammogram was exposed, by DICOM keyword.
ACQUISITION = ("KVP", "Exposure", "ExposureTime", "BodyPartThickness", "CompressionForce")
_BLACK = 8 / 255


class Modality(StrEnum):
    MAMMOGRAM = "mammogram"
    ULTRASOUND = "ultrasound"
    HISTOLOGY = "histology"


class Modifier(StrEnum):
    """What sets a mammogram apart from a standard view of its projection."""

    SPOT = "spot compression"
    MAGNIFICATION = "magnification"
    SPECIMEN = "specimen"
    STEREOTACTIC = "stereotactic"
    # The low-energy image, which looks like a plain one.
    CONTRAST = "contrast"
    # Or the high-energy image that it is made from.
    RECOMBINED = "recombined contrast"
    ROLLED = "rolled"
    TANGENTIAL = "tangential"
    CLEAVAGE = "cleavage"
    AXILLARY = "axillary"
    ANTERIOR = "anterior"
    FOLD = "inframammary fold"
    IMPLANT_DISPLACED = "implant displaced"


def special(modifiers: Iterable[Modifier]) -> str:
    """In words, and empty for a standard view. With an implant displaced, it still is one."""
    return ", ".join(each for each in modifiers if each is not Modifier.IMPLANT_DISPLACED)


class Correction(StrEnum):
    """How the image that is shown and analysed differs from the stored one."""

    SCREENSHOT = "screenshot"
    # The screenshot holds more than one image.
    SEVERAL = "several images"
    INVERTED = "inverted"
    EYEPIECE = "eyepiece"
    TURNED = "turned"
    # The header says that it lies on its side, and the pixels show otherwise.
    NOT_TURNED = "orientation ignored"


@dataclass(frozen=True)
class Spacing:
    """The size of a pixel in the patient."""

    row_mm: float
    column_mm: float
    # Where it came from, in words for the reader: "pixel spacing", "ultrasound region".
    source: str
    # The part of the image that it holds for; None for all of it.
    area: Box | None = None


@dataclass(frozen=True)
class Window:
    """One of the file's window presets, in the units of `Scan.values`."""

    name: str
    centre: float
    width: float
    # "LINEAR", "LINEAR_EXACT", "SIGMOID" or "TABLE".
    function: str = "LINEAR"
    # For "TABLE": the brightness, 0 to 1, of each whole value from `centre - width / 2` up.
    table: tuple[float, ...] = field(default=(), repr=False)


@dataclass(frozen=True)
class Tags:
    """What a DICOM header says about the image. All empty for a picture file."""

    modality: str = ""
    body_part: str = ""
    laterality: str = ""
    view: str = ""
    modifiers: tuple[Modifier, ...] = ()
    # Of a mammogram: the patient's directions along a row and down a column, as DICOM spells them.
    orientation: tuple[str, str] = ("", "")
    study_date: str = ""
    # A digest, so that files can be told apart by patient without holding an identifier.
    patient_key: str = ""
    # Likewise of the image's own UID, by which a Segmentation names it.
    instance_key: str = ""
    # And of its specimen's identifier.
    specimen_key: str = ""
    # Made from a picture or a screen, and not by the machine that `modality` names.
    secondary_capture: bool = False
    for_processing: bool = False
    tomosynthesis: bool = False
    # False where it is displaced out of the view.
    implant: bool = False
    doppler: bool = False
    elastography: bool = False
    split_screen: bool = False
    other_stain: bool = False
    # The value of each of ACQUISITION that the file gives.
    acquisition: tuple[tuple[str, float], ...] = ()


@dataclass(frozen=True, eq=False)
class Scan:
    # As displayed, 0 (black) to 1: rows × columns, with a last axis of 3 only if it has colour.
    pixels: NDArray[np.float32]
    # Grey values before any window or inversion; luminance for a colour image.
    values: NDArray[np.float32]
    # False on padding and on transparent pixels. None where there are none.
    valid: NDArray[np.bool_] | None = None
    spacings: tuple[Spacing, ...] = ()
    # The file's default comes first.
    windows: tuple[Window, ...] = ()
    # True where high `values` are displayed dark.
    inverted: bool = False
    tags: Tags = field(default_factory=Tags)
    frame: int = 0
    frame_count: int = 1
    # Of a video: the most that any frame takes in the file. The others store only what changes.
    key_frame_bytes: int | None = None
    # The way to the other frames of a video, or of a DICOM file that may be a cine loop.
    loop: Loop | None = field(default=None, repr=False)
    # No frame of it was asked for, so this one only stands in for them all.
    whole_loop: bool = False
    # The way to all the pixels of a whole slide, of which these are only a low-power view. Boxes
    # and `spacings` are those of its finest level.
    slide: Slide | None = field(default=None, repr=False)
    warnings: tuple[str, ...] = ()
    grid: Grid = field(default_factory=Grid)
    # None as it is read. See `modalities.presentation`.
    corrections: tuple[Correction, ...] = ()

    @property
    def shape(self) -> tuple[int, int]:
        return self.pixels.shape[0], self.pixels.shape[1]

    @property
    def full_shape(self) -> tuple[int, int]:
        """Of the pixels that its boxes count."""
        return self.slide.shape if self.slide else self.shape

    @property
    def chosen_frame(self) -> int | None:
        """What to ask for, to read it again."""
        return None if self.whole_loop or self.frame_count == 1 else self.frame

    @property
    def compression(self) -> float | None:
        """Of a video: its pixels to each byte of a key frame. A black surround takes none."""
        if not self.key_frame_bytes:
            return None
        return np.count_nonzero(self.grey > _BLACK) / self.key_frame_bytes

    @cached_property
    def grey(self) -> NDArray[np.float32]:
        if self.pixels.ndim == 2:
            return self.pixels
        return np.asarray(cv2.cvtColor(self.pixels, cv2.COLOR_RGB2GRAY), np.float32)

    @cached_property
    def display(self) -> NDArray[np.uint8]:
        return np.rint(self.pixels * 255).astype(np.uint8)

    @cached_property
    def digest(self) -> str:
        """Covers every displayed pixel."""
        digest = hashlib.sha256(repr(self.pixels.shape).encode())
        digest.update(np.ascontiguousarray(self.pixels).data)
        if self.valid is not None:
            digest.update(np.packbits(self.valid).data)
        return digest.hexdigest()

    def spacing_at(self, box: Box | None = None) -> Spacing | None:
        """The scale that holds for a lesion's box, or for the image if there is just one scale."""
        holding = [
            spacing
            for spacing in self.spacings
            if box is None or spacing.area is None or spacing.area.contains(*box.centre)
        ]
        scales = {(spacing.row_mm, spacing.column_mm) for spacing in holding}
        return holding[0] if len(scales) == 1 else None
