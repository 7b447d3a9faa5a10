"""From files, folders, ZIPs and hospital CDs to the images that are worth reading."""

import os
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from pathlib import Path, PurePosixPath

from breastfusion.analysis.input_check import is_other_kind
from breastfusion.datasets.class_folders import pair_masks
from breastfusion.datasets.pictures import counting_order
from breastfusion.errors import InputError
from breastfusion.imaging.formats import DICOM, detect_format
from breastfusion.imaging.reading import tags_in
from breastfusion.imaging.scan import Tags
from breastfusion.imaging.source import Content, is_litter, opened, stream_of
from breastfusion.imaging.unzipping import DAMAGE, DAMAGED_MEMBER, MAX_FILES, files_in, is_zip

# Enough for the header of any image but a slide.
_START = 2**17
_DOCUMENTS = {".csv", ".doc", ".docx", ".htm", ".html", ".json", ".md", ".pdf", ".txt", ".xlsx"}


@dataclass(frozen=True, eq=False)
class PatientFile:
    # With the folders that it came in, which may tell its patient, side, date or specimen.
    name: str
    content: Content
    # As it is shown, if that is not its name.
    label: str = ""
    masks: tuple[Content, ...] = ()
    # It was not chosen by itself, but lay in a folder or a ZIP.
    inner: bool = False
    tags: Tags = Tags()  # noqa: RUF009

    @property
    def path(self) -> PurePosixPath:
        return PurePosixPath(self.name.replace("\\", "/"))

    @property
    def shown(self) -> str:
        return self.label or self.name


@dataclass
class Sorting:
    # The latest first.
    images: list[PatientFile]
    # A file's name, and why it cannot be read.
    unreadable: list[tuple[str, str]]
    # How many files of each kind are no breast images, and were not meant as such.
    passed_over: Counter[str]


def files_at(paths: Iterable[Path]) -> list[PatientFile]:
    files: list[PatientFile] = []
    for path in paths:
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


def sort_out(given: Iterable[PatientFile]) -> Sorting:
    """Only the start of each file is read."""
    sorting = Sorting([], [], Counter())
    files = sorted(_unpacked(given, sorting), key=lambda file: counting_order(Path(file.path)))
    discs = {file.path.parent for file in files if file.path.name.upper() == "DICOMDIR"}
    kept = []
    for file in (file for file in files if not is_litter(file.path)):
        try:
            start = _start_of(file.content)
            with opened(start) as stream:
                is_dicom = DICOM.recognises(stream)
                beside = file.inner or len(file.path.parts) > 1
                if not is_dicom and beside and discs.intersection(file.path.parents):
                    sorting.passed_over["files of the disc's viewer"] += 1
                elif file.inner and file.path.suffix.lower() in _DOCUMENTS and not is_dicom:
                    sorting.passed_over["documents"] += 1
                elif is_other_kind(tags := tags_in(start)):
                    sorting.passed_over[f"{tags.modality} files"] += 1
                else:
                    detect_format(stream)
                    kept.append(replace(file, tags=tags))
        except InputError as error:
            sorting.unreadable.append((file.shown, str(error)))
    for images, masks in pair_masks({file: file.path for file in kept}):
        if len(images) != 1:
            reason = "It is named as a mask, and not of exactly one image here."
            sorting.unreadable += [(mask.shown, reason) for mask in masks]
        outlines = tuple(mask.content for mask in masks if len(images) == 1)
        sorting.images += [replace(image, masks=outlines) for image in images]
    sorting.images.sort(key=lambda file: file.tags.study_date or "9", reverse=True)
    return sorting


def _unpacked(files: Iterable[PatientFile], sorting: Sorting) -> Iterator[PatientFile]:
    for file in files:
        try:
            content = file.content
            is_document = file.path.suffix.lower() in _DOCUMENTS
            if file.inner or is_document or callable(content) or not is_zip(_start_of(content, 4)):
                yield file
                continue
            for name, member in files_in(content):
                yield PatientFile(f"{file.name}/{name}", member, f"{file.shown}/{name}", inner=True)
        except InputError as error:
            sorting.unreadable.append((file.shown, str(error)))


def _start_of(content: Content, length: int = _START) -> bytes:
    try:
        with stream_of(content) if callable(content) else opened(content) as stream:
            return stream.read(length)
    except DAMAGE as error:
        raise InputError(DAMAGED_MEMBER) from error
