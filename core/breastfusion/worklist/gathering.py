"""From a folder or manifest to new cases. What cannot be used is named, and stops nothing else."""

import os
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

from breastfusion.datasets.case import Case
from breastfusion.datasets.credits import CREDITS
from breastfusion.datasets.discovery import find_cases
from breastfusion.datasets.folds import patient_of
from breastfusion.errors import InputError
from breastfusion.worklist.new_case import NewCase, Settings
from breastfusion.worklist.private_files import Opener, opener_of


@dataclass
class Gathered:
    cases: list[NewCase] = field(default_factory=list)
    # A file's name, and why it gave no case.
    left_out: list[tuple[str, str]] = field(default_factory=list)
    # On the tables that they came from, such as a column that was ignored.
    notes: list[str] = field(default_factory=list)


def gather_place(place: Path) -> Gathered:
    """The cases of a folder or a manifest on this computer."""
    gathered = Gathered()
    try:
        cases = find_cases(place.expanduser(), tell=gathered.notes.append)
    except (OSError, RuntimeError) as error:
        raise InputError("The folder cannot be read. Check its name and rights.") from error
    for case in cases:
        paths = (case.image, *case.masks)
        if all(path.is_file() and os.access(path, os.R_OK) for path in paths):
            gathered.cases.append(new_case_of(case, [opener_of(path) for path in paths]))
        else:
            gathered.left_out.append((case.name, "The image or its mask is missing or unreadable."))
    return gathered


def new_case_of(case: Case, files: Sequence[Opener]) -> NewCase:
    return NewCase(
        name=case.name,
        image=files[0],
        masks=tuple(files[1:]),
        settings=Settings(
            modality=case.modality,
            boxes=case.boxes,
            true_shape=case.true_shape,
            spacing_mm=case.spacing_mm,
        ),
        patient=case.patient,
        truth=case.label,
        public_patient=public_patient(case),
    )


def public_patient(case: Case) -> str | None:
    return patient_of(case) if case.source in CREDITS else None
