"""From whatever a user points at, to a list of cases."""

import logging
import os
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

from pydicom.misc import is_dicom

from breastfusion.datasets import class_folders
from breastfusion.datasets.case import Case
from breastfusion.datasets.manifest import read_manifest
from breastfusion.datasets.pictures import counting_order
from breastfusion.datasets.public import breakhis, mini_mias
from breastfusion.datasets.public.catalogue import layouts
from breastfusion.errors import InputError
from breastfusion.imaging.formats import SUFFIXES

# Not counting those inside a public set or a class, where each patient may have one.
MAX_FOLDERS = 5_000

_log = logging.getLogger(__name__)


def find_cases(place: Path, *, tell: Callable[[str], None] = _log.warning) -> list[Case]:
    """The cases of a manifest, or of every public set and loose image under a folder."""
    if place.is_file():
        return read_manifest(place, tell=tell)
    if not place.is_dir():
        raise InputError(f"There is no folder or manifest at {place}.")
    found = _sets_and_loose_images(place)
    loose = class_folders.read(place, [each for each in found if isinstance(each, Path)])
    case_at = {case.image: case for case in loose}
    listed = (case_at.get(each) if isinstance(each, Path) else each for each in found)
    cases = [case for case in listed if case]
    if all(case.source == mini_mias.SOURCE for case in cases):
        # Alone, it has no other set to be the outside test of.
        return [replace(case, split=None) for case in cases]
    return cases


def _sets_and_loose_images(place: Path) -> list[Case | Path]:
    found: list[Case | Path] = []
    searched = 0
    for name, subfolders, files in os.walk(place):
        folder = Path(name)
        subfolders[:] = sorted(sub for sub in subfolders if not sub.startswith((".", "__MACOSX")))
        if not any(map(class_folders.class_of, folder.relative_to(place).parts[:-1])):
            if (searched := searched + 1) > MAX_FOLDERS:
                raise InputError(
                    f"{place} holds over {MAX_FOLDERS:,} folders. Choose one inside it, or list "
                    "the images in a manifest."
                )
            if layout := next((each for each in layouts() if each.recognises(folder)), None):
                found += layout.read(folder)
                subfolders.clear()
                continue
        images = sorted(filter(_is_image, (folder / file for file in files)), key=counting_order)
        # BreakHis is passed around in many arrangements, and its names say all.
        found += [breakhis.named_case(image) or image for image in images]
    return found


def _is_image(path: Path) -> bool:
    if path.name.startswith(".") or path.name == "DICOMDIR" or not path.is_file():
        return False
    return path.suffix.lower() in SUFFIXES or (os.access(path, os.R_OK) and is_dicom(path))
