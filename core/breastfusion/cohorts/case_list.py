"""One table or folder to a list of cases, with what was made of it, for its owner to correct."""

import os
from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import islice
from pathlib import Path, PureWindowsPath

import msgspec

from breastfusion.datasets import manifest, table, terms
from breastfusion.datasets.case import Case
from breastfusion.datasets.discovery import MAX_FOLDERS, find_cases
from breastfusion.datasets.manifest import NO_VALUE, folded, several
from breastfusion.datasets.public.catalogue import public_sets
from breastfusion.datasets.sorting import TABLE_SUFFIXES, with_whole_discs
from breastfusion.datasets.table import Row
from breastfusion.errors import InputError
from breastfusion.imaging.formats import stem_of
from breastfusion.imaging.scan import Modality
from breastfusion.imaging.source import is_litter

# The columns that say what is analysed, and against what truth. All others are kept as written.
ROLES = ("image", "label", "patient", "mask", "box", "pixel size", "modality")
LABELS = ("malignant", "benign", "normal")
MAX_IMAGES = 20_000

# Validation can do without these, so a word that is not known there stops nothing.
_OPTIONAL: dict[str, Callable[[str], object]] = {
    "modality": terms.modality,
    "split": terms.split,
    "side": terms.side,
    "implant": terms.answer,
}
_NOT_FOUND = 'No file, or more than one, fits "{}". Check its name, and give its folder too.'


class CaseCorrection(msgspec.Struct, frozen=True, omit_defaults=True):
    """None leaves a value as it was read, and "" removes it."""

    label: str | None = None
    patient: str | None = None
    left_out: bool = False


class Corrections(msgspec.Struct, frozen=True, kw_only=True):
    # One of a folder's tables, or "" to go by its folders alone.
    table: str | None = None
    # A heading for any of ROLES, or "" for none.
    columns: dict[str, str] = {}
    # One of LABELS, or "" for none, for a word in the column of labels.
    labels: dict[str, str] = {}
    # Of the rows that name none.
    modality: Modality | None = None
    # Where neither the table nor the file gives one.
    pixel_mm: float | None = None
    crops: bool = False
    # The headings of the columns to divide the cases by.
    subgroups: list[str] | None = None
    # By the ids that `CaseList.cases` has.
    cases: dict[str, CaseCorrection] = {}


@dataclass(frozen=True, eq=False, kw_only=True)
class CaseList:
    corrections: Corrections
    # By an id that outlasts a correction.
    cases: dict[str, Case] = field(default_factory=dict)
    # The tables in a folder, and the one that was read.
    tables: list[str] = field(default_factory=list)
    table: str | None = None
    headings: list[str] = field(default_factory=list)
    # The heading of each of ROLES that the table has.
    columns: dict[str, str] = field(default_factory=dict)
    # Each word in the column of labels, with its number of rows.
    words: Counter[str] = field(default_factory=Counter)
    notes: list[str] = field(default_factory=list)
    # What has to be settled before any step can run.
    problem: str | None = None

    def meaning(self, word: str) -> str | None:
        """One of LABELS, "" for no label, or None if it is not understood."""
        return self.corrections.labels.get(word, terms.label(word))

    @property
    def unknown_words(self) -> list[str]:
        return [word for word in self.words if self.meaning(word) is None]


def read_cohort(
    place: Path, corrections: Corrections, *, uploaded: bool = False, labels: bool = True
) -> CaseList:
    """The table of an `uploaded` folder can name no file outside it. Unless `labels` are needed,
    a word that is not understood is no problem."""
    listed = CaseList(corrections=corrections)
    try:
        require_place(place)
        place = Path(with_whole_discs([place])[0])
        folder = _Folder(place if place.is_dir() else place.parent, uploaded)
        if place.is_dir():
            listed.tables.extend(folder.tables())
        chosen = _chosen_table(folder, listed) if place.is_dir() else place.name
        if chosen:
            listed = replace(listed, table=chosen)
            cases = _in_table(folder, listed)
            cases = _with_folders(cases, folder, listed) if place.is_dir() else cases
        else:
            cases = folder.cases
            listed.notes.extend(folder.notes)
        _check_count(len(cases))
    except InputError as error:
        return replace(listed, problem=str(error))
    except OSError as error:
        return replace(listed, problem=f"The folder cannot be read ({error.strerror}).")
    listed.cases.update(_corrected(cases, corrections))
    if labels and (unknown := listed.unknown_words):
        problem = (
            f'"{unknown[0][:40]}", in the column "{listed.columns["label"]}", is not a label. '
            "Write benign, malignant or normal, or say on the Cohort page what it means."
        )
        return replace(listed, problem=problem)
    return listed


def training_cases(place: Path, tell: Callable[[str], None]) -> list[Case]:
    """As they stand if they have labels, so that no stray table changes what a model learns."""
    notes: list[str] = []
    cases: list[Case] = []
    with suppress(table.NoSuchColumnError):
        cases = find_cases(place, tell=notes.append)
    if not any((case.label or case.subtype) and case.image.is_file() for case in cases):
        listed = read_cohort(place, Corrections())
        if listed.problem and not cases:
            raise InputError(listed.problem)
        if not listed.problem and any(case.label for case in listed.cases.values()):
            cases, notes = list(listed.cases.values()), listed.notes
    for note in notes:
        tell(note)
    return cases


def require_place(place: Path) -> None:
    if not os.path.exists(place):  # noqa: PTH110, as pathlib raises for a very long name
        raise InputError(f"There is no folder or table at {place}.")


class _Folder:
    """It is searched only if it has to be: a table may lie among any number of other things."""

    def __init__(self, root: Path, uploaded: bool) -> None:
        self.root, self.uploaded = root.absolute(), uploaded
        # On the files that give no case by themselves.
        self.notes: list[str] = []

    @cached_property
    def cases(self) -> list[Case]:
        return find_cases(self.root, tell=self.notes.append)

    @cached_property
    def files(self) -> list[Path]:
        walked = islice(os.walk(self.root), MAX_FOLDERS + MAX_IMAGES)
        paths = (Path(folder, name) for folder, _, names in walked for name in names)
        return sorted(path for path in paths if not is_litter(path.relative_to(self.root)))

    def tables(self) -> list[str]:
        """Those nearest the top. In a folder of her own, deeper ones are other things' tables."""
        paths = self.files if self.uploaded else sorted(self.root.iterdir())
        found = [path.relative_to(self.root) for path in paths]
        found = [p for p in found if p.suffix.lower() in TABLE_SUFFIXES and not is_litter(p)]
        top = min((len(p.parts) for p in found), default=0)
        return [p.as_posix() for p in found if len(p.parts) == top]

    def named(self, written: Collection[str], among: Iterable[Path]) -> dict[str, Path]:
        """By file name, with or without its ending, as far as both give the same folders."""
        by_name = defaultdict(list)
        for path in among:
            *folders, name = map(folded, path.relative_to(self.root).parts)
            for each in {name, folded(stem_of(path))}:
                by_name[each].append((path, folders[::-1]))
        found, claims = {}, defaultdict(set)
        for each in written:
            *folders, name = parts = tuple(map(folded, _parts(each)))
            alike = [
                path
                for path, own in by_name[name]
                if all(a == b for a, b in zip(own, reversed(folders), strict=False))
            ]
            if len(alike) == 1:
                found[each] = alike[0]
                claims[alike[0]].add(parts)
        # A browser sends a file without its folders, so it may fit the rows of two.
        return {each: path for each, path in found.items() if len(claims[path]) == 1}

    @property
    def images(self) -> list[Path]:
        return [case.image for case in self.cases]


def _parts(written: str) -> tuple[str, ...]:
    return PureWindowsPath(written.strip('"')).parts or ("",)


def _check_count(count: int) -> None:
    if not count:
        raise InputError("No image was found. Add the images, or check the folder.")
    if count > MAX_IMAGES:
        raise InputError(f"A cohort has at most {MAX_IMAGES:,} images, and this has {count:,}.")


def _chosen_table(folder: _Folder, listed: CaseList) -> str | None:
    if listed.corrections.table in ("", *listed.tables):
        return listed.corrections.table
    if not listed.tables or any(case.source in public_sets() for case in folder.cases):
        return None
    listing = [name for name in listed.tables if _lists_images(folder.root / name, folder)]
    if len(listing) > 1:
        raise InputError(
            f"The folder holds several tables ({', '.join(listing[:5])}). Choose the one that "
            "lists the cases."
        )
    if listing or not any(case.label for case in folder.cases):
        return (listing or listed.tables)[0]
    listed.notes.append(f"No column of {listed.tables[0]} names the images, so it was not read.")
    return None


def _lists_images(path: Path, folder: _Folder) -> bool:
    try:
        manifest.manifest_rows(path, chosen={}, tell=lambda _: None)
    except table.NoSuchColumnError:
        return _image_heading(path, folder) is not None
    except InputError:
        # It may be hers, so its fault is to be told.
        pass
    return True


def _image_heading(path: Path, folder: _Folder) -> str | None:
    names = {folded(name) for image in folder.images for name in (image.name, stem_of(image))}
    return table.heading_above(path, lambda cell: folded(_parts(cell)[-1]) in names)


def _in_table(folder: _Folder, listed: CaseList) -> list[Case]:
    path = folder.root / str(listed.table)
    rows = _rows(path, folder, listed)
    _check_count(len(rows))
    listed.headings.extend(rows[0].written)
    listed.columns.update((r, name) for r, name in rows[0].headings.items() if r in ROLES)
    listed.words.update(word for row in rows if (word := _word(row.cells["label"])))

    codes = [w for w in sorted(listed.words) if _is_code(w) and w not in listed.corrections.labels]
    if codes and all(map(terms.label, codes)):
        meanings = " and ".join(f"{word} as {terms.label(word)}" for word in codes)
        listed.notes.append(f'In the column "{listed.columns["label"]}", it read {meanings}.')

    unread = {}
    for column, term in _OPTIONAL.items():
        cells = (row.cells[column] for row in rows if _word(row.cells[column]))
        if odd := next((cell for cell in cells if term(cell) is None), None):
            unread[column] = ""
            listed.notes.append(
                f'The column "{rows[0].headings[column]}" holds "{odd[:40]}", so it is kept, but '
                f"not read as the {column}."
            )
    files = _files(rows, path, folder, listed.notes)
    understood = []
    for row in rows:
        label = listed.meaning(_word(row.cells["label"])) or ""
        absent = [each for each in _files_in(row) if each not in files]
        problem = row.problem or (_NOT_FOUND.format(absent[0][:80]) if absent else None)
        understood.append(
            row._replace(cells=row.cells | unread | {"label": label}, problem=problem)
        )
    cases = manifest.cases_of(
        understood, lambda name: files.get(name, path / "absent"), labels=True
    )
    taken = {role: name for role, name in listed.columns.items() if role not in unread}
    if not all(map(terms.label, listed.words)):
        # Its words say more than the labels that they stand for.
        del taken["label"]
    others = [name for name in listed.headings if name not in taken.values()]
    return [
        replace(case, columns=tuple((name, row.written[name]) for name in others))
        for case, row in zip(cases, rows, strict=True)
    ]


def _word(cell: str) -> str:
    return "" if cell.lower() in NO_VALUE else " ".join(cell.lower().split())


def _files_in(row: Row) -> list[str]:
    masks = several(row.cells["mask"]) if _word(row.cells["mask"]) else []
    return [*filter(None, [row.cells["image"]]), *masks]


def _rows(path: Path, folder: _Folder, listed: CaseList) -> list[Row]:
    """Where no heading names the images or the labels, a column's content may."""
    chosen = dict(listed.corrections.columns)
    try:
        rows = manifest.manifest_rows(path, chosen=chosen, tell=listed.notes.append)
    except table.NoSuchColumnError:
        if (heading := _image_heading(path, folder)) is None:
            raise InputError(
                f"No column of {path.name} names the images. Add the images, and call the column "
                'with their file names "image".'
            ) from None
        listed.notes.append(f'The column "{heading}" was taken for the images.')
        chosen["image"] = heading
        rows = manifest.manifest_rows(path, chosen=chosen, tell=listed.notes.append)
    # Labels that are spelled out go before numbers, whose meaning is a convention.
    if "label" in chosen or not all(map(_is_code, (_word(row.cells["label"]) for row in rows))):
        return rows
    likely = [name for name in rows[0].written if _are_labels(row.written[name] for row in rows)]
    if len(likely) != 1:
        return rows
    listed.notes.append(f'The column "{likely[0]}" was taken for the labels.')
    return manifest.manifest_rows(path, chosen=chosen | {"label": likely[0]}, tell=lambda _: None)


def _is_code(word: str) -> bool:
    return not word or word[0].isdigit()


def _are_labels(cells: Iterable[str]) -> bool:
    """Not by 0 and 1, which may mean anything."""
    words = set(map(_word, cells)) - {""}
    meanings = set(map(terms.label, words))
    spelled = not any(map(_is_code, words))
    return spelled and None not in meanings and {"benign", "malignant"} <= meanings


def _files(rows: Sequence[Row], path: Path, folder: _Folder, notes: list[str]) -> dict[str, Path]:
    """The files that were found, by what the table calls them."""
    paths, files = manifest.Paths(path.parent), dict[str, Path]()
    allowed = set(folder.files).__contains__ if folder.uploaded else os.path.isfile
    images = {row.cells["image"] for row in rows} - {""}
    masks = {each for row in rows for each in _files_in(row)} - images
    for written in images, masks:
        found = {name: file for name in written if allowed(file := paths.located(name))}
        # Where some lie as the table says, a namesake of a missing one is another study's.
        if written - found.keys() and (folder.uploaded or not found):
            taken = {*files.values(), *found.values()}
            among = folder.images if written is images else folder.files
            named = folder.named(written - found.keys(), (p for p in among if p not in taken))
            if named and not folder.uploaded:
                where = next(iter(named.values())).parent.relative_to(folder.root).as_posix()
                notes.append(f'{len(named):,} files were found by their names, as in "{where}".')
            found |= named
        files |= found
    return files


def _with_folders(cases: Sequence[Case], folder: _Folder, listed: CaseList) -> list[Case]:
    """What the table has no column for, the folders and names may say."""
    by_folders = {case.image: case for case in folder.cases}
    given = {*listed.columns, *listed.corrections.columns}
    completed, differing = [], []
    for case in cases:
        if own := by_folders.get(case.image):
            if own.label and case.label not in (None, own.label):
                differing.append(case.name)
            if "label" not in given:
                case = replace(case, label=own.label)
            if "patient" not in given:
                case = replace(case, patient=own.patient, patient_from_name=own.patient_from_name)
            if not {"mask", "box"} & given:
                case = replace(case, masks=own.masks)
        completed.append(case)
    if differing:
        listed.notes.append(
            f"The table and the folder give different labels for {len(differing):,} images, such "
            f'as "{differing[0]}". The table\'s labels are used.'
        )
    named = {path for case in cases for path in (case.image, *case.masks)}
    if unlisted := [case.name for case in folder.cases if case.image not in named]:
        listed.notes.append(
            f'The table does not list {len(unlisted):,} of the images, such as "{unlisted[0]}".'
        )
    return completed


def _corrected(cases: Iterable[Case], corrections: Corrections) -> Mapping[str, Case]:
    corrected, seen = {}, Counter[str]()
    for case in cases:
        # One image may have a row for each of its lesions.
        seen[case.name] += 1
        case_id = case.name if seen[case.name] == 1 else f"{case.name} ({seen[case.name]})"
        own = corrections.cases.get(case_id, CaseCorrection())
        case = replace(
            case,
            modality=case.modality or corrections.modality,
            spacing_mm=case.spacing_mm or corrections.pixel_mm,
            label=case.label if own.label is None else own.label or None,
        )
        if own.patient is not None:
            case = replace(case, patient=own.patient or None, patient_from_name=False)
        corrected[case_id] = replace(case, boxes="all") if corrections.crops else case
    return corrected
