"""From uploads, a folder or a manifest into the store.

What cannot be used is named, and stops nothing else.
"""

import os
import posixpath
import random
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path, PurePath
from uuid import uuid4

from breastfusion.datasets.case import Case
from breastfusion.datasets.class_folders import class_of, pair_masks
from breastfusion.datasets.discovery import survey
from breastfusion.datasets.manifest import read_manifest
from breastfusion.datasets.sorting import TABLE_SUFFIXES, File, not_opened, sort_files, unpacked
from breastfusion.errors import InputError, StoreError
from breastfusion.imaging.scan import Modality
from breastfusion.imaging.source import is_litter, stream_of
from breastfusion.imaging.unzipping import DAMAGE, DAMAGED_MEMBER
from breastfusion.worklist.cases import NewCase
from breastfusion.worklist.listing import Listing
from breastfusion.worklist.store import Store

MAX_TABLE_BYTES = 20_000_000


@dataclass
class Intake:
    # Those that are yet to be stored.
    cases: list[NewCase] = field(default_factory=list)
    # A file's name, and why it gave no case.
    left_out: list[tuple[str, str]] = field(default_factory=list)
    # On the tables that they came from, and on the files that were passed over.
    notes: list[str] = field(default_factory=list)
    blind: bool = False
    added: int = 0
    already_there: int = 0
    # Why the rest was not tried, such as a full disk.
    problem: str | None = None


def gather(uploads: Iterable[tuple[str, bytes]] = (), place: Path | None = None) -> Intake:
    """`place` is a folder, a DICOMDIR or a manifest on this computer.

    Raises `InputError` for a faulty manifest, since its images would lose masks and labels.
    """
    gathered = Intake()
    _add_uploads(gathered, uploads)
    if place:
        _add_place(gathered, place)
    return gathered


def take_in(
    store: Store,
    gathered: Intake,
    *,
    blind: bool = False,
    modality: Modality | None = None,
    on_added: Callable[[], None] = lambda: None,
) -> Intake:
    """Returns what came of it. `modality` holds for the cases that state none."""
    receipt = Intake(left_out=list(gathered.left_out), notes=gathered.notes, blind=blind)
    # Folders and tables are often sorted by diagnosis.
    cases = random.sample(gathered.cases, len(gathered.cases)) if blind else gathered.cases
    were_blind = set(Listing(store, None).blind())
    # An id means one patient within a table or a data set, and nothing beyond it.
    records: dict[object, str] = defaultdict(lambda: uuid4().hex)
    for case in cases:
        settings = replace(case.settings, modality=case.settings.modality or modality)
        record = records[case.table, case.patient] if case.patient else None
        try:
            number = store.add(replace(case, settings=settings, record=record), blind=blind)
        except DAMAGE:
            receipt.left_out.append((case.name, DAMAGED_MEMBER))
            continue
        except StoreError as error:
            receipt.problem = str(error)
            break
        if number is None:
            receipt.already_there += 1
        else:
            receipt.added += 1
            on_added()
    now_blind = set(Listing(store, None).blind()) - were_blind
    # Those that were listed already still have their folder's order.
    if len(now_blind) > max(receipt.added, 1) and not receipt.problem:
        store.shuffle(now_blind)
    return receipt


def _add_place(gathered: Intake, place: Path) -> None:
    try:
        found = survey(place.expanduser())
    except (OSError, RuntimeError) as error:
        raise InputError("The folder cannot be read. Check its name and permissions.") from error
    gathered.left_out += found.left_out
    gathered.notes += found.notes
    for case in found.cases:
        paths = (case.image, *case.masks)
        if all(path.is_file() and os.access(path, os.R_OK) for path in paths):
            gathered.cases.append(NewCase.from_case(case, *paths))
        else:
            gathered.left_out.append((case.name, "The image or its mask is missing or unreadable."))


def _add_uploads(gathered: Intake, uploads: Iterable[tuple[str, bytes]]) -> None:
    files, unreadable = unpacked(File(name, data, inner="/" in name) for name, data in uploads)
    files = [_without_zips_name(file) for file in files if not is_litter(file.path)]
    sorting = sort_files(files)

    manifests = {}
    for table in (file for file in files if file.suffix in TABLE_SUFFIXES):
        # Further into a disc it is the viewer's.
        if sorting.on_disc.get(table):
            continue
        if rows := _manifest_in(table, gathered.notes):
            manifests[table] = rows
        elif table not in sorting.on_disc:
            sorting.passed_over.pop(table, None)
            sorting.refused[table] = 'It is not a manifest: it has no column "image".'
    # A manifest may name any file, whatever that was taken for.
    used = set(manifests)
    for manifest, rows in manifests.items():
        used |= _add_listed(gathered, rows, manifest, files)
    for file in used:
        sorting.passed_over.pop(file, None)
        sorting.refused.pop(file, None)
    gathered.left_out += unreadable + sorting.left_out
    gathered.notes += not_opened(Counter(sorting.passed_over.values()))

    named = defaultdict(list)
    for row in (row for rows in manifests.values() for row in rows):
        named[_parts(row.image)[-1:]].append(row.image)
    covered = {manifest.archive for manifest in manifests}
    loose = []
    for file in (file for file in sorting.kept if file not in used):
        if None in covered or file.archive in covered:
            if not any(_ends_alike(file.path, path) for path in named[_parts(file.path)[-1:]]):
                gathered.left_out.append((str(file.path), "The manifest does not list it."))
        else:
            loose.append(file)
    _add_loose(gathered, loose)


def _manifest_in(file: File, notes: list[str]) -> list[Case]:
    """With paths as they were written. Empty for some other table in a ZIP or a folder."""
    try:
        with stream_of(file.content) as stream:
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
        if file.inner and 'no column "image"' in str(error):
            return []
        raise

    def written(path: Path) -> Path:
        return path.relative_to(folder) if path.is_relative_to(folder) else path

    return [
        replace(case, image=written(case.image), masks=tuple(map(written, case.masks)))
        for case in cases
    ]


def _add_listed(
    gathered: Intake, rows: Sequence[Case], manifest: File, files: Sequence[File]
) -> set[File]:
    """Returns the files it used. Paths are sought among the uploads, never on this computer."""
    by_name = defaultdict(list)
    for file in files:
        by_name[_parts(file.path)[-1:]].append(file)
    found, claims, used = {}, defaultdict(set), set()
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
            case = NewCase.from_case(row, *(match[0].content for match in matches))
            gathered.cases.append(replace(case, table=str(manifest.place)))
            used |= {match[0] for match in matches}
            continue
        gathered.left_out.append((row.name, reason))
    return used


def _add_loose(gathered: Intake, files: Sequence[File]) -> None:
    """By the rules for a folder: `a_mask.png` outlines `a.png`, and a class's folder labels it."""
    for images, masks in pair_masks({file: file.place for file in files}):
        if not images:
            gathered.left_out += [(str(f.path), "This mask's image is missing.") for f in masks]
        elif masks and len(images) > 1:
            reason = "Several images share its name, so its mask could be another's."
            gathered.left_out += [(str(file.path), reason) for file in images]
        else:
            outlines = tuple(mask.content for mask in masks)
            for file in images:
                truth = class_of(file.path.parent.name)
                case = NewCase(name=str(file.path), image=file.content, masks=outlines, truth=truth)
                gathered.cases.append(case)


def _without_zips_name(file: File) -> File:
    if file.archive is None:
        return file
    return replace(file, name=file.name.removeprefix(f"{file.archive.name}/"), label="")


def _parts(path: PurePath) -> tuple[str, ...]:
    """As Windows and macOS compare them."""
    text = unicodedata.normalize("NFC", posixpath.normpath(path.as_posix())).casefold()
    return tuple(part for part in text.split("/") if part not in ("", ".."))


def _ends_alike(one: PurePath, other: PurePath) -> bool:
    return all(a == b for a, b in zip(_parts(one)[::-1], _parts(other)[::-1], strict=False))
