"""Which files of a folder, a ZIP or a hospital CD are worth reading, and why the others are not."""

import os
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path, PurePath, PurePosixPath
from typing import Generic, NamedTuple, TypeVar

from pydicom import Dataset

from breastfusion.datasets.class_folders import MASK_FOLDERS, class_of, pair_masks
from breastfusion.datasets.pictures import counting_order
from breastfusion.errors import InputError
from breastfusion.imaging.dicom.directory import Entry, read_directory
from breastfusion.imaging.dicom.header import MAGIC, read_header, text
from breastfusion.imaging.dicom.kinds import (
    SEGMENTATIONS,
    may_be_breast_image,
    other_object,
    other_scanner,
)
from breastfusion.imaging.formats import DICOM, OUTLINES, SUFFIXES, detect_format, suffix_of
from breastfusion.imaging.slides.files import slides_joined
from breastfusion.imaging.source import Content, headers_joined, is_litter, opened, stream_of
from breastfusion.imaging.unzipping import DAMAGE, DAMAGED_MEMBER, as_source, files_in, is_zip
from breastfusion.words import first_few

# Enough for the header of any image.
_HEADER_BYTES = 2**17
TABLE_SUFFIXES = {".csv", ".tsv", ".xls", ".xlsx"}
DOCUMENTS, PROGRAMS = "documents", "programs"
MISSING = "The DICOMDIR lists this image, but it is not among the files. Copy the disc again."

_VIEWER, _PICTURES = "files of the disc's viewer", "pictures beside the disc's DICOM images"
_WEB_PAGE_SUFFIXES = {".htm", ".html"}
_DOCUMENT_SUFFIXES = {
    *(".doc", ".docx", ".json", ".md", ".odt", ".pdf", ".ppt", ".pptx", ".rtf", ".txt", ".xml"),
    *TABLE_SUFFIXES,
    *_WEB_PAGE_SUFFIXES,
}
_PROGRAM_SUFFIXES = {".bat", ".dll", ".dmg", ".dylib", ".exe", ".inf", ".jar", ".msi", ".so"}
_DICOMDIR, _AUTORUN = "dicomdir", "autorun.inf"


@dataclass(frozen=True, eq=False)
class File:
    # With the folders that it came in, which may tell its patient, side, date or specimen.
    name: str
    content: Content
    # As it is shown, if that is not its name.
    label: str = ""
    # It was not chosen by itself, but lay in a folder or a ZIP.
    inner: bool = False
    # The ZIP that it came in.
    archive: "File | None" = None

    @cached_property
    def path(self) -> PurePosixPath:
        return PurePosixPath(self.name.replace("\\", "/"))

    @cached_property
    def suffix(self) -> str:
        """JSON that holds outlines counts as `.geojson`, so that it is not taken for a document."""
        if (suffix := suffix_of(self.path)) == ".json":
            with suppress(InputError), opened(self.start()) as stream:
                return ".geojson" if OUTLINES.recognises(stream) else suffix
        return suffix

    @property
    def shown(self) -> str:
        return self.label or self.name

    @property
    def place(self) -> PurePosixPath:
        """Each ZIP counts as a folder, also where two have one name."""
        return PurePosixPath(f"{id(self.archive)}/{self.path}")

    def start(self, length: int = _HEADER_BYTES) -> bytes:
        content = self.content
        try:
            with stream_of(content) if callable(content) else opened(content) as stream:
                return stream.read(length)
        except DAMAGE as error:
            raise InputError(DAMAGED_MEMBER) from error


F = TypeVar("F", bound=File)


@dataclass
class Sorting(Generic[F]):
    # Images and masks, and whatever was given as one, in the order that people count in.
    kept: list[F] = field(default_factory=list)
    # What each is, of those that are no breast images and were not meant as such.
    passed_over: dict[F, str] = field(default_factory=dict)
    # Why each cannot be used.
    refused: dict[F, str] = field(default_factory=dict)
    # The name of each image that a disc should hold and does not, and the reason.
    missing: list[tuple[str, str]] = field(default_factory=list)
    # Those that are DICOM files, by their content or by a DICOMDIR's word.
    dicom: set[F] = field(default_factory=set)
    # For each file of a disc, the folders that lead to it from the disc's top.
    on_disc: dict[F, tuple[str, ...]] = field(default_factory=dict)

    @property
    def left_out(self) -> list[tuple[str, str]]:
        return [(file.shown, reason) for file, reason in self.refused.items()] + self.missing


class _Header(NamedTuple):
    instance: str
    patient: str
    modality: str
    other_object: str


def is_dicomdir(path: PurePath) -> bool:
    return _plain(path.name) == _DICOMDIR


def is_archive(path: Path) -> bool:
    """A ZIP that is no document or program. A pipe is not looked into, which would empty it."""
    file = File(path.name, path)
    is_named = file.suffix in SUFFIXES or _kind_by_name(file)
    return not is_named and os.path.isfile(path) and _is_zip(file)  # noqa: PTH113


def with_whole_discs(paths: Iterable[str | Path]) -> list[str | Path]:
    """A DICOMDIR stands for its folder, and for all else in it that is named, as by `CD/*`."""
    given = [(path, Path(os.path.abspath(path))) for path in paths]  # noqa: PTH100
    discs = {whole.parent for _, whole in given if is_dicomdir(whole) and whole.is_file()}
    return [
        Path(path).parent if is_dicomdir(whole) and whole.parent in discs else path
        for path, whole in given
        if is_dicomdir(whole) or discs.isdisjoint(whole.parents)
    ]


def unpacked(given: Iterable[F]) -> tuple[list[F], list[tuple[str, str]]]:
    """With its members in place of each ZIP that was chosen. Then the ZIPs that do not open."""
    files, unreadable = [], []
    for file in given:
        content = file.content
        try:
            # Office documents and Java programs are ZIPs too.
            if file.inner or _kind_by_name(file) or callable(content) or not _is_zip(file):
                files.append(file)
                continue
            for name, member in files_in(content):
                whole, label = f"{file.name}/{name}", f"{file.shown}/{name}"
                files.append(
                    replace(file, name=whole, content=member, label=label, inner=True, archive=file)
                )
        except InputError as error:
            unreadable.append((file.shown, str(error)))
    joined = headers_joined({file: (file.place, file.content) for file in files})
    joined = slides_joined({file: (file.place, content) for file, content in joined.items()})
    return [
        file if content is file.content else replace(file, content=content)
        for file, content in joined.items()
    ], unreadable


def sort_files(given: Iterable[F]) -> Sorting[F]:
    """Only the start of a file is read, and only where its name does not settle what it is."""
    files = [file for file in given if not is_litter(file.path)]
    files.sort(key=lambda file: counting_order(Path(file.path)))
    headers = {file: header for file in files if (header := _header(file))}
    sorting = Sorting[F](dicom=set(headers))
    for depth, own in _discs(files):
        _sort_disc({file: file.path.parts[depth:-1] for file in own}, headers, sorting)
    files = [file for file in files if not is_dicomdir(file.path)]
    for file in (file for file in files if file not in sorting.passed_over):
        if header := headers.get(file):
            # Where she chose or labelled an image, she is told why it is not analysed.
            meant = file not in sorting.on_disc and (not file.inner or _is_labelled(file.path))
            if kind := header.other_object or ("" if meant else other_scanner(header.modality)):
                sorting.passed_over[file] = kind
        elif file.suffix == ".zip":
            sorting.refused[file] = "A ZIP inside a ZIP or a folder is not opened. Unpack it."
        elif (kind := _kind_by_name(file)) and file not in sorting.dicom:
            if kind == PROGRAMS or file.inner or file in sorting.on_disc:
                sorting.passed_over[file] = kind
            elif reason := why_no_image(file):
                sorting.refused[file] = reason
    _take_back_masks(files, sorting)
    sorting.kept = [f for f in files if f not in sorting.passed_over and f not in sorting.refused]
    return sorting


def why_no_image(file: File) -> str | None:
    try:
        with opened(file.start()) as stream:
            detect_format(stream)
    except InputError as error:
        return str(error)
    return None


def not_opened(kinds: Counter[str]) -> list[str]:
    """One sentence on the files that were passed over, if any were."""
    counts = ", ".join(f"{kind} ({count:,})" for kind, count in kinds.items())
    return [f"Other files were not opened: {counts}."] if counts else []


def why_left_out(files: Iterable[tuple[str, str]], *, named: int = 5) -> list[str]:
    """From names and reasons, one sentence for each reason."""
    names = defaultdict(list)
    for name, reason in files:
        names[reason].append(name)
    return [f"Left out: {first_few(own, named)}. {reason}" for reason, own in names.items()]


def _discs(files: Sequence[F]) -> list[tuple[int, list[F]]]:
    """The depth and the files of each folder that has a DICOMDIR or an AUTORUN.INF.

    A DICOMDIR further in belongs to the disc around it, whereas an AUTORUN.INF starts a new one.
    """
    starts = {file.place.parent for file in files if _plain(file.path.name) == _AUTORUN}
    tops = starts | {file.place.parent for file in files if is_dicomdir(file.path)}
    discs, depths = defaultdict(list), {}
    for file in files if tops else ():
        if above := [folder for folder in file.place.parents if folder in tops]:
            top = next((folder for folder in above if folder in starts), above[-1])
            discs[top].append(file)
            depths[top] = len(file.path.parts) - len(file.place.relative_to(top).parts)
    return [(depths[top], own) for top, own in discs.items()]


def _sort_disc(
    folders: Mapping[F, tuple[str, ...]], headers: Mapping[F, _Header], sorting: Sorting[F]
) -> None:
    """Passes over all that the disc's maker added. `folders` lead to each file from the top."""

    def branches(files: Iterable[F]) -> set[tuple[str, ...]]:
        return {folders[file][:1] for file in files}

    programs = branches(file for file in folders if file.suffix in _PROGRAM_SUFFIXES)
    pages = branches(file for file in folders if file.suffix in _WEB_PAGE_SUFFIXES)
    listed: set[F] = set()
    has_entries = False
    directories = [file for file in folders if is_dicomdir(file.path)]
    first = min((len(folders[file]) for file in directories), default=0)
    for directory in sorted(directories, key=lambda file: len(folders[file])):
        # A viewer's samples have a DICOMDIR of their own.
        is_viewers = folders[directory][:1] in programs - branches(listed)
        if listed and is_viewers and len(folders[directory]) > first:
            continue
        entries = _entries(directory, sorting)
        has_entries |= bool(entries)
        listed |= _found(entries, directory, folders, headers, sorting)
    has_dicom = not headers.keys().isdisjoint(folders)
    # A DICOMDIR or an AUTORUN.INF may also have strayed among her own pictures.
    if not (listed or (has_entries and programs | pages) or (has_dicom and not has_entries)):
        return
    sorting.dicom |= listed
    sorting.on_disc |= folders
    with_images = branches(listed)
    viewers, makers = programs - with_images - {()}, (programs | pages) - with_images - {()}
    patients = {headers[file].patient for file in listed if file in headers}
    for file, own in folders.items():
        branch = own[:1]
        is_hers = branch not in makers and _is_labelled(PurePosixPath(*own, file.path.name))
        if file in listed or file in directories or is_hers or not (file.inner or programs):
            continue
        if header := headers.get(file):
            is_sample = programs and branch not in with_images and header.patient not in patients
            if listed and (branch in viewers or is_sample):
                sorting.passed_over[file] = _VIEWER
        elif branch in viewers:
            sorting.passed_over[file] = _VIEWER
        elif file.suffix in _DOCUMENT_SUFFIXES:
            sorting.passed_over[file] = DOCUMENTS
        elif file.suffix not in DICOM.suffixes:
            sorting.passed_over[file] = _PICTURES if file.suffix in SUFFIXES else _VIEWER


def _entries(directory: F, sorting: Sorting[F]) -> list[Entry]:
    try:
        return read_directory(as_source(directory.content))
    except InputError:
        with suppress(InputError):
            if MAGIC in directory.start():
                sorting.refused[directory] = (
                    "The DICOMDIR is damaged or too long, so nothing tells whether images are "
                    "missing from the disc."
                )
        return []


def _found(
    entries: Sequence[Entry],
    directory: F,
    files: Collection[F],
    headers: Mapping[F, _Header],
    sorting: Sorting[F],
) -> set[F]:
    """An entry is only ever sought among the files, so it cannot lead anywhere else."""
    at = {tuple(map(_plain, file.path.parts)): file for file in files}
    # A browser sends files without their folders, and people rename them.
    instances = {headers[file].instance: file for file in files if file in headers}
    instances.pop("", None)
    found, missing = set(), []
    for entry in entries:
        parts = tuple(map(_plain, (*directory.path.parent.parts, *entry.parts)))
        if file := at.get(parts) or instances.get(entry.instance):
            found.add(file)
        elif may_be_breast_image(entry.sop_class):
            missing.append("/".join(entry.parts))
    if found:
        folder = directory.shown.removesuffix(directory.path.name)
        sorting.missing += [(folder + name, MISSING) for name in missing]
    elif entries:
        sorting.refused[directory] = (
            f"A DICOMDIR only lists a disc's files, and none of its {len(entries):,} came with it. "
            "Give the whole disc, as a folder or a ZIP."
        )
    return found


def _take_back_masks(files: Sequence[F], sorting: Sorting[F]) -> None:
    """Her outline of an image that is kept, though it is a segmentation or lies on a disc."""
    doubtful = {f for f, kind in sorting.passed_over.items() if kind in (SEGMENTATIONS, _PICTURES)}
    if not doubtful:
        return
    others = sorting.passed_over.keys() | sorting.refused.keys()
    places = {file: file.place for file in files if file in doubtful or file not in others}
    masks = {file for file in doubtful if file.path.parent.name.lower() in MASK_FOLDERS}
    for images, outlines in pair_masks(places):
        if not doubtful.issuperset(images):
            masks.update(outlines)
    for mask in masks & doubtful:
        del sorting.passed_over[mask]


def _header(file: File) -> _Header | None:
    """None for a file that is not DICOM."""
    is_picture = file.suffix in SUFFIXES and file.suffix not in DICOM.suffixes
    if (file.inner and (is_picture or _kind_by_name(file))) or is_dicomdir(file.path):
        return None
    start, header = b"", Dataset()
    with suppress(InputError), opened(start := file.start()) as stream:
        if DICOM.recognises(stream):
            header = read_header(stream)[0]
    # Without the magic word, any binary file may happen to start as a DICOM file does.
    if start[128:132] != MAGIC and "SOPClassUID" not in header and "Rows" not in header:
        return None
    instance, patient = text(header, "SOPInstanceUID"), text(header, "PatientID")
    return _Header(instance, patient, text(header, "Modality"), other_object(header))


def _is_zip(file: File) -> bool:
    """A file that cannot be opened is named when it is read."""
    with suppress(InputError):
        return is_zip(file.start(4))
    return False


def _kind_by_name(file: File) -> str:
    if file.suffix in _PROGRAM_SUFFIXES:
        return PROGRAMS
    return DOCUMENTS if file.suffix in _DOCUMENT_SUFFIXES else ""


def _is_labelled(path: PurePath) -> bool:
    return any(map(class_of, path.parent.parts))


def _plain(name: str) -> str:
    """Systems show a disc's names in either case, and some add a full stop and a version."""
    return name.strip().casefold().removesuffix(";1").rstrip(".")
