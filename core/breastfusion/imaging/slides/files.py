"""The files that make up a slide, and a private copy on disk of one that was uploaded.

OpenSlide reads from paths alone, and finds a slide's other files beside the one that it is given.
"""

import gc
import io
import os
import re
import shutil
import tempfile
import threading
import time
import weakref
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from functools import cache
from pathlib import Path, PurePath
from typing import IO, Generic, NamedTuple, TypeVar

from filelock import FileLock, Timeout
from pydicom import Dataset

from breastfusion.errors import InputError
from breastfusion.imaging import limits
from breastfusion.imaging.dicom.header import is_slide_label, number, read_header, text
from breastfusion.imaging.source import Content, stream_of
from breastfusion.locations import data_root

File = TypeVar("File", bound=Hashable)

# What a slide's own file is called in a copy. That of a MIRAX slide has to keep its ending too.
MAIN, _MIRAX = "image", "slide.mrxs"
_HAMAMATSU = re.compile(rb"\[(Uncompressed )?Virtual Microscope Specimen]")
_COLLECT_SECONDS = 30
_START = 1024
_HEADER_BYTES = 2**17


@dataclass(frozen=True, eq=False)
class SlideFiles:
    """As a `Content`, it is the slide's own file."""

    main: Content
    # By their names beside it in a copy.
    parts: Mapping[str, Content]

    def __call__(self) -> IO[bytes]:
        return stream_of(self.main)


class _Group(NamedTuple, Generic[File]):
    parts: dict[str, File]
    # They show its label, and are neither analysed nor copied.
    labels: list[File]


def slides_joined(files: Mapping[File, tuple[PurePath, Content]]) -> dict[File, Content]:
    """Each slide takes in its other files, which are left out."""
    contents = {file: content for file, (_, content) in files.items()}
    for main, (parts, labels) in _groups(files).items():
        for other in {*parts.values(), *labels} - {main}:
            contents.pop(other, None)
        if not isinstance(content := files[main][1], str | Path):
            contents[main] = SlideFiles(content, {n: files[f][1] for n, f in parts.items()})
    return contents


def one_file_a_slide(paths: Iterable[Path]) -> list[Path]:
    return list(slides_joined({path: (path, path) for path in paths}))


def parts_of(content: Content) -> Mapping[str, Content]:
    """Empty for any image that is one file."""
    if not isinstance(content, str | Path):
        return content.parts if isinstance(content, SlideFiles) else {}
    path = entry(Path(content))
    start = _start(path)
    if path.suffix.lower() == ".mrxs":
        near = [path, *path.with_suffix("").glob("*")]
    elif limits.SLIDE_CLASS in start or _HAMAMATSU.search(start):
        near = list(path.parent.iterdir())
    else:
        return {}
    for main, (parts, _) in _groups({p: (p, p) for p in near if p.is_file()}).items():
        if path == main:
            return parts
        if path in parts.values():
            return {name: main if part == path else part for name, part in parts.items()}
    return {}


def entry(path: Path) -> Path:
    """What OpenSlide has to be given."""
    mirax = path.parent / _MIRAX
    return mirax if path.name == MAIN and os.path.isfile(mirax) else path  # noqa: PTH113


class DiskCopy:
    """It is removed when nothing refers to it any more or, after a crash, by `sweep`."""

    def __init__(self, content: Content) -> None:
        sweep()
        try:
            _copies().mkdir(mode=0o700, parents=True, exist_ok=True)
            with FileLock(_copies() / "sweep.lock", mode=0o600):
                folder = Path(tempfile.mkdtemp(dir=_copies()))
                (lock := _lock_of(folder)).acquire()
            _living[self] = weakref.finalize(self, _remove, folder, lock)
            _start_collecting()
            for name, part in {MAIN: content, **parts_of(content)}.items():
                (folder / name).parent.mkdir(exist_ok=True)
                with stream_of(part) as source, (folder / name).open("wb") as copy:
                    shutil.copyfileobj(source, copy)
        except OSError as error:
            raise InputError(
                f"A slide is read from a private copy in {_copies()}, which cannot be written "
                f"({error.strerror}). Make room there, or open the slide from its folder."
            ) from None
        self.path = folder / MAIN


_living: weakref.WeakKeyDictionary[DiskCopy, Callable[[], object]] = weakref.WeakKeyDictionary()


def remove_copies() -> None:
    """This process's, when a signal is about to end it."""
    for remove in list(_living.values()):
        remove()


@cache
def _start_collecting() -> None:
    """A closed case lies in cycles of references, which Python may not collect for hours."""

    def collect() -> None:
        while True:
            time.sleep(_COLLECT_SECONDS)
            if _living:
                gc.collect()

    threading.Thread(target=collect, name="slide-copies", daemon=True).start()


def sweep() -> None:
    """Removes the copies of processes that have ended."""
    if left := list(_copies().glob("*/")):
        with suppress(OSError), FileLock(_copies() / "sweep.lock", mode=0o600):
            for folder in left:
                with suppress(Timeout):
                    (lock := _lock_of(folder)).acquire(blocking=False)
                    _remove(folder, lock)


def _copies() -> Path:
    return data_root() / "open-slides"


def _lock_of(folder: Path) -> FileLock:
    return FileLock(folder / "in-use.lock", mode=0o600, thread_local=False)


def _remove(folder: Path, lock: FileLock) -> None:
    lock.release()
    shutil.rmtree(folder, ignore_errors=True)


def _groups(files: Mapping[File, tuple[PurePath, Content]]) -> dict[File, _Group[File]]:
    """By each slide's own file."""
    groups: dict[File, _Group[File]] = {}
    series: dict[object, dict[File, Dataset]] = defaultdict(dict)
    for file, (path, content) in files.items():
        suffix = path.suffix.lower()
        if suffix == ".mrxs":
            inner = {p.name: f for f, (p, _) in files.items() if p.parent == path.with_suffix("")}
            parts = {f"{_MIRAX.removesuffix(suffix)}/{name}": f for name, f in inner.items()}
            groups[file] = _Group(parts | {_MIRAX: file}, [])
        elif suffix in (".png", ".jpg", ".jpeg") or isinstance(content, SlideFiles):
            continue
        elif _HAMAMATSU.search(start := _start(content)):
            lines = _start(content, _HEADER_BYTES).decode(errors="replace").splitlines()
            named = {line.partition("=")[2].strip() for line in lines} - {MAIN}
            beside = {p.name: f for f, (p, _) in files.items() if p.parent == path.parent}
            groups[file] = _Group({name: beside[name] for name in named & beside.keys()}, [])
        elif limits.SLIDE_CLASS in start:
            # Whatever stops it from being read is told when it is opened.
            with suppress(Exception):
                header = read_header(io.BytesIO(_start(content, _HEADER_BYTES)))[0]
                series[path.parent, text(header, "SeriesInstanceUID")][file] = header
    for headers in series.values():
        labels = [file for file, header in headers.items() if is_slide_label(header)]
        widths = {f: number(headers[f], "TotalPixelMatrixColumns") for f in headers}
        levels = sorted((f for f in headers if f not in labels), key=lambda f: -widths[f])
        if levels and number(headers[levels[0]], "NumberOfFrames") > 1:
            parts = {f"level-{n}.dcm": file for n, file in enumerate(levels[1:], start=1)}
            groups[levels[0]] = _Group(parts, labels)
    return groups


def _start(content: Content, length: int = _START) -> bytes:
    """Nothing of a pipe, which looking into would empty, or of a file that does not open."""
    if isinstance(content, str | Path) and not os.path.isfile(content):  # noqa: PTH113
        return b""
    with suppress(Exception), stream_of(content) as stream:
        return stream.read(length)
    return b""
