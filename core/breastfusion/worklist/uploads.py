"""From uploaded files to new cases. What cannot be used is named, and stops nothing else."""

import os
import posixpath
import unicodedata
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path, PurePath, PurePosixPath

from breastfusion.datasets.case import Case
from breastfusion.datasets.class_folders import MASK_NAME, class_of
from breastfusion.datasets.manifest import read_manifest
from breastfusion.datasets.pictures import counting_order
from breastfusion.errors import InputError
from breastfusion.worklist.gathering import Gathered, new_case_of
from breastfusion.worklist.new_case import NewCase
from breastfusion.worklist.private_files import Opener, opener_of
from breastfusion.worklist.unzipping import DAMAGE, files_in, is_zip

MAX_TABLE_BYTES = 20_000_000

_TABLES = {".csv", ".tsv", ".xlsx", ".xls"}
_DOCUMENTS = {".txt", ".md", ".pdf", ".doc", ".docx", ".json", ".xml", ".htm", ".html", ".zip"}
_LITTER = {"__macosx", "thumbs.db", "desktop.ini", "dicomdir"}

# A file's ZIP, folder and name without the extension.
_Stem = tuple[int | None, PurePosixPath, str]


@dataclass(frozen=True, eq=False)
class _File:
    path: PurePosixPath
    open: Opener
    # Which ZIP it came in, or None for a file of its own.
    archive: int | None = None


def gather_uploads(uploads: Iterable[tuple[str, bytes]]) -> Gathered:
    """Raises `InputError` for a faulty manifest, since its images would lose masks and labels."""
    gathered, files = Gathered(), []
    for index, (name, content) in enumerate(uploads):
        if not is_zip(content) or _path(name).suffix.lower() in _TABLES | {".docx"}:
            files.append(_File(_path(name), opener_of(content)))
            continue
        try:
            files += [_File(_path(inner), opener, index) for inner, opener in files_in(content)]
        except InputError as error:
            gathered.left_out.append((name, str(error)))

    images, manifests = [], {}
    for file in sorted(files, key=lambda file: counting_order(Path(file.path))):
        suffix, parts = file.path.suffix.lower(), _parts(file.path)
        if file.path.name.startswith((".", "~$")) or _LITTER.intersection(parts):
            continue
        if suffix in _TABLES and (rows := _manifest_in(file, gathered.notes)):
            manifests[file] = rows
        elif suffix in _TABLES | _DOCUMENTS:
            reason = "A ZIP inside a ZIP is not opened." if suffix == ".zip" else "It is no image."
            gathered.left_out.append((str(file.path), reason))
        else:
            images.append(file)

    for manifest, rows in manifests.items():
        _add_listed(gathered, rows, manifest, images)
    used = {opener for case in gathered.cases for opener in (case.image, *case.masks)}
    named = {_parts(row.image)[-1:] for rows in manifests.values() for row in rows}
    covered = {manifest.archive for manifest in manifests}
    loose = []
    for file in (image for image in images if image.open not in used):
        if None in covered or file.archive in covered:
            if _parts(file.path)[-1:] not in named:
                gathered.left_out.append((str(file.path), "The manifest has no case with it."))
        else:
            loose.append(file)
    _add_loose(gathered, loose)
    return gathered


def _manifest_in(file: _File, notes: list[str]) -> list[Case]:
    """With paths as they were written. Empty for some other table that lies in a ZIP."""
    try:
        with file.open() as stream:
            content = stream.read(MAX_TABLE_BYTES + 1)
    except DAMAGE as error:
        raise InputError("A table in the ZIP is damaged. Pack it again.") from error
    if len(content) > MAX_TABLE_BYTES:
        raise InputError(f"A table has over {MAX_TABLE_BYTES // 10**6} MB. Leave it out.")
    # An upload lies in no folder.
    folder = Path(os.devnull)
    try:
        cases = read_manifest(folder / "manifest", content=content, tell=notes.append)
    except InputError as error:
        if file.archive is not None and 'no column "image"' in str(error):
            return []
        raise

    def written(path: Path) -> Path:
        return path.relative_to(folder) if path.is_relative_to(folder) else path

    return [
        replace(case, image=written(case.image), masks=tuple(map(written, case.masks)))
        for case in cases
    ]


def _add_listed(
    gathered: Gathered, rows: Sequence[Case], manifest: _File, files: Sequence[_File]
) -> None:
    """Paths are looked for among the uploads alone, and never on this computer."""
    by_name = defaultdict(list)
    for file in files:
        by_name[_parts(file.path)[-1:]].append(file)
    found, claims = {}, defaultdict(set)
    for path in {path for row in rows for path in (row.image, *row.masks)}:
        whole = _parts(manifest.path.parent / path.as_posix())
        alike = by_name[whole[-1:]]
        exact = [f for f in alike if (f.archive, _parts(f.path)) == (manifest.archive, whole)]
        # A browser sends a file without its folders.
        found[path] = exact or [file for file in alike if _ends_alike(file.path, path)]
        for file in found[path]:
            claims[file].add(whole)
    for row in rows:
        matches = [found[path] for path in (row.image, *row.masks)]
        if not all(matches):
            reason = "The image or its mask was not among the files."
        elif any(len(match) > 1 or len(claims[match[0]]) > 1 for match in matches):
            reason = "Several files share its name. Add the manifest and its folders as one ZIP."
        else:
            gathered.cases.append(new_case_of(row, [match[0].open for match in matches]))
            continue
        gathered.left_out.append((row.name, reason))


def _add_loose(gathered: Gathered, files: Sequence[_File]) -> None:
    """By the rules for a folder: `a_mask.png` outlines `a.png`, and a class's folder labels it."""
    images: dict[_Stem, list[_File]] = defaultdict(list)
    masks: dict[_Stem, list[_File]] = defaultdict(list)
    for file in files:
        mask_of = MASK_NAME.fullmatch(file.path.stem)
        key = (file.archive, file.path.parent, mask_of[1] if mask_of else file.path.stem)
        (masks if mask_of else images)[key].append(file)
    for key, alike in images.items():
        folder = key[1].name.lower()
        for file in alike:
            if len(alike) > 1 and key in masks:
                reason = "Several images share its name, so its mask could be another's."
                gathered.left_out.append((str(file.path), reason))
                continue
            case = NewCase(
                name=str(file.path),
                image=file.open,
                masks=tuple(mask.open for mask in masks.get(key, ())),
                truth=class_of(folder),
            )
            gathered.cases.append(case)
    for key in (key for key in masks if key not in images):
        gathered.left_out += [(str(f.path), "This mask's image is missing.") for f in masks[key]]


def _path(name: str) -> PurePosixPath:
    return PurePosixPath(name.replace("\\", "/"))


def _parts(path: PurePath) -> tuple[str, ...]:
    """As Windows and macOS compare them."""
    text = unicodedata.normalize("NFC", posixpath.normpath(path.as_posix())).casefold()
    return tuple(part for part in text.split("/") if part not in ("", ".."))


def _ends_alike(one: PurePath, other: PurePath) -> bool:
    return all(a == b for a, b in zip(_parts(one)[::-1], _parts(other)[::-1], strict=False))
