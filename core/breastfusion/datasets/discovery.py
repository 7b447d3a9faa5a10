"""From whatever a user points at, to a list of cases."""

import logging
import os
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from breastfusion.datasets import class_folders
from breastfusion.datasets.case import Case
from breastfusion.datasets.manifest import read_manifest
from breastfusion.datasets.pictures import counting_order
from breastfusion.datasets.public import breakhis, mini_mias
from breastfusion.datasets.public.catalogue import layouts
from breastfusion.datasets.sorting import (
    DOCUMENTS,
    PROGRAMS,
    File,
    is_dicomdir,
    not_opened,
    sort_files,
    why_left_out,
    with_whole_discs,
)
from breastfusion.errors import InputError
from breastfusion.imaging.formats import SUFFIXES, suffix_of
from breastfusion.imaging.slides.files import one_file_a_slide

# Not counting those inside a public set or a class, where each patient may have one.
MAX_FOLDERS = 5_000
_NAMED = 20

_log = logging.getLogger(__name__)


@dataclass
class Survey:
    cases: list[Case] = field(default_factory=list)
    # The name of each file that should have been a case, and why it is none.
    left_out: list[tuple[str, str]] = field(default_factory=list)
    # On a manifest, and on the files that were passed over.
    notes: list[str] = field(default_factory=list)


def find_cases(place: Path, *, tell: Callable[[str], None] = _log.warning) -> list[Case]:
    """The cases of a manifest, or of every public set, CD and loose image under a folder."""
    found = survey(place)
    for note in why_left_out(found.left_out, named=_NAMED) + found.notes:
        tell(note)
    return found.cases


def survey(place: Path) -> Survey:
    """As `find_cases`, for a caller that shows what was left out in its own way."""
    found, place = Survey(), Path(with_whole_discs([place])[0])
    if place.is_file():
        found.cases = read_manifest(place, tell=found.notes.append)
        return found
    if not place.is_dir():
        raise InputError(f"There is no folder or manifest at {place}.")
    walked = _sets_and_loose_files(place)
    case_at = _loose_cases(place, [each for each in walked if isinstance(each, Path)], found)
    listed = (case_at.get(each) if isinstance(each, Path) else each for each in walked)
    found.cases = [case for case in listed if case]
    if all(case.source == mini_mias.SOURCE for case in found.cases):
        # Alone, it has no other set to be the outside test of.
        found.cases = [replace(case, split=None) for case in found.cases]
    return found


def _sets_and_loose_files(place: Path) -> list[Case | Path]:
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
        paths = sorted((folder / file for file in files), key=counting_order)
        found += [path for path in paths if path.is_file()]
    return found


def _loose_cases(place: Path, paths: Sequence[Path], found: Survey) -> dict[Path, Case]:
    """Notes in `found` what gives no case. A data folder's documents and ZIPs need no word."""
    files = {
        File(path.relative_to(place).as_posix(), path, inner=True): path
        for path in one_file_a_slide(paths)
        if path.suffix.lower() != ".zip"
    }
    sorting = sort_files(files)
    found.left_out += sorting.left_out
    kinds = (kind for kind in sorting.passed_over.values() if kind not in (DOCUMENTS, PROGRAMS))
    found.notes += not_opened(Counter(kinds))

    kept = {files[f] for f in sorting.kept if f.suffix in SUFFIXES or f in sorting.dicom}
    # BreakHis is passed around in many arrangements, and its names say all.
    named = {path: case for path in kept if (case := breakhis.named_case(path))}
    images = [path for path in paths if path in kept and path not in named]
    tops = {path.parent for path in paths if is_dicomdir(path)}
    discs = {}
    for image in (files[file] for file in sorting.on_disc if files[file] in kept):
        top = next((folder for folder in image.parents if folder in tops), None)
        # A DICOMDIR may also have been written over her class folders.
        if top and not any(map(class_folders.class_of, image.parent.relative_to(top).parts)):
            discs[image] = top
    cases = class_folders.read(place, images, discs=discs)
    used = {path for case in cases for path in (case.image, *case.masks)}
    strays = sum(suffix_of(path) in class_folders.RESEARCH_SUFFIXES for path in set(images) - used)
    found.notes += [f"Masks that are named after no image were not used ({strays:,})."] * bool(
        strays
    )
    return named | {case.image: case for case in cases}
