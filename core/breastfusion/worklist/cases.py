"""A case on its way into the store, and one that is in it."""

import sqlite3
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Literal, Self

import msgspec

from breastfusion.datasets.case import Case
from breastfusion.datasets.folds import patient_of
from breastfusion.datasets.loading import load_image, load_scan
from breastfusion.datasets.public.catalogue import public_sets
from breastfusion.imaging.region import Box
from breastfusion.imaging.scan import Modality, Scan, Spacing
from breastfusion.imaging.source import Content
from breastfusion.records.descriptors import Confirmed
from breastfusion.worklist.files import source_files
from breastfusion.worklist.result_files import stored_result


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
    image: Content
    masks: tuple[Content, ...] = ()
    settings: Settings = field(default_factory=Settings)
    patient: str | None = None
    # The table or data set that gave that id.
    table: str = ""
    # One of TRUTHS.
    truth: str | None = None
    # What a reader should know of where the image came from.
    caution: str | None = None
    # As a `Request` has it.
    public_patient: str | None = None
    # The patient's in the store. With none, its header decides.
    record: str | None = None

    @classmethod
    def from_case(cls, case: Case, image: Content, *masks: Content) -> Self:
        return cls(
            name=case.name,
            image=image,
            masks=masks,
            settings=Settings(
                modality=case.modality,
                boxes=case.boxes,
                true_shape=case.true_shape,
                spacing_mm=case.spacing_mm,
                spacings=(case.spacing,) if case.spacing else (),
            ),
            patient=case.patient,
            table=case.source,
            truth=case.label,
            public_patient=public_patient(case),
        )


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
    # It may give the diagnosis away, so what is shown comes from an `Entry`.
    name: str
    confirmed: Confirmed

    @classmethod
    def from_row(cls, row: sqlite3.Row, files: Path) -> Self:
        """`files` holds the cases' folders."""
        image, *masks = source_files(files / row["folder"], row["masks"])
        analysed = row["status"] not in ("waiting", "error")
        results = dict.fromkeys((row["first_file"], row["latest_file"]) if analysed else ())
        return cls(
            row["number"],
            row["revision"],
            image,
            tuple(masks),
            msgspec.json.decode(row["settings"], type=Settings),
            tuple(image.parent / file for file in results),
            row["public_patient"],
            row["name"],
            msgspec.json.decode(row["confirmed"] or "{}", type=Confirmed),
        )

    def as_case(self) -> Case:
        """Without its name, patient or label."""
        return Case(
            "",
            self.image,
            "worklist",
            masks=self.masks,
            boxes=self.settings.boxes,
            true_shape=self.settings.true_shape,
            spacing_mm=self.settings.spacing_mm,
        )

    def as_filed(self) -> Scan:
        scan = load_image(self.as_case(), frame=self.settings.frame)
        first = stored_result(self.results[0]) if scan.slide and self.results else None
        # An earlier release read a large picture or a small slide whole, and its result stays.
        return (
            load_scan(self.as_case()) if first and first.segmentation and not first.slide else scan
        )

    def scan(self) -> Scan:
        """With the reader's scale, if she gave one."""
        return rescaled(self.as_filed(), self.settings.spacings)


def rescaled(scan: Scan, spacings: tuple[Spacing, ...]) -> Scan:
    return replace(scan, spacings=spacings) if spacings else scan


def public_patient(case: Case) -> str | None:
    return patient_of(case) if case.source in public_sets() else None
