"""From files, folders, ZIPs and hospital CDs to one patient's images, each with its masks."""

import os
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, replace
from pathlib import Path

from breastfusion.datasets.class_folders import pair_masks
from breastfusion.datasets.sorting import File, sort_files, unpacked, why_no_image, with_whole_discs
from breastfusion.errors import InputError
from breastfusion.imaging.dicom.kinds import other_scanner
from breastfusion.imaging.reading import tags_in
from breastfusion.imaging.scan import Tags
from breastfusion.imaging.source import Content
from breastfusion.imaging.unzipping import MAX_FILES


@dataclass(frozen=True, eq=False)
class PatientFile(File):
    masks: tuple[Content, ...] = ()
    tags: Tags = Tags()  # noqa: RUF009


@dataclass
class PatientFiles:
    # The latest first.
    images: list[PatientFile]
    # A file's name, and why it cannot be read.
    unreadable: list[tuple[str, str]]
    # How many files of each kind are no breast images, and were not meant as such.
    passed_over: Counter[str]


def files_at(paths: Iterable[Path]) -> list[PatientFile]:
    files: list[PatientFile] = []
    for path in map(Path, with_whole_discs(paths)):
        above = Path(os.path.abspath(path))  # noqa: PTH100
        if not path.is_dir():
            files.append(PatientFile(f"{above.parent.name}/{path.name}", path, str(path)))
        for folder, _, names in os.walk(path) if path.is_dir() else ():
            for inner in filter(Path.is_file, (Path(folder, name) for name in names)):
                name = Path(above.name, inner.relative_to(path)).as_posix()
                files.append(PatientFile(name, inner, str(inner), inner=True))
            if len(files) > MAX_FILES:
                raise InputError(
                    f"The folder holds over {MAX_FILES:,} files, which is the limit. Name the "
                    "folder of one patient."
                )
    return files


def sort_out(given: Iterable[PatientFile]) -> PatientFiles:
    """Only the start of each file is read."""
    files, unreadable = unpacked(given)
    sorting = sort_files(files)
    hers = PatientFiles([], unreadable + sorting.left_out, Counter(sorting.passed_over.values()))
    for named, masks in pair_masks({file: file.path for file in sorting.kept}):
        reasons = {file: why_no_image(file) for file in named}
        hers.unreadable += [(file.shown, reason) for file, reason in reasons.items() if reason]
        images = [file for file in named if not reasons[file]]
        if len(images) != 1:
            reason = "It is named as a mask, but its name matches no image or several."
            hers.unreadable += [(mask.shown, reason) for mask in masks]
        outlines = tuple(mask.content for mask in masks if len(images) == 1)
        for image in images:
            tags = tags_in(image.start())
            if kind := other_scanner(tags.modality):
                hers.passed_over[kind] += 1
            else:
                hers.images.append(replace(image, masks=outlines, tags=tags))
    hers.images.sort(key=lambda file: file.tags.study_date or "9", reverse=True)
    return hers
