"""Opening a path or an upload, and putting what goes wrong into words."""

import io
import logging
import os
import warnings
from collections.abc import Callable, Hashable, Iterator, Mapping
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path, PurePath
from typing import IO, BinaryIO, TypeVar, cast

from breastfusion.errors import BreastFusionError, InputError, failed_import
from breastfusion.imaging import limits
from breastfusion.imaging.volumes.detached import HEADER_SUFFIXES, as_attached, data_name
from breastfusion.locations import file_digest

Source = Path | str | bytes
# A function opens a member of a ZIP anew each time, so that it is never held in memory.
Content = Source | Callable[[], IO[bytes]]
File = TypeVar("File", bound=Hashable)

_LITTER = {"__macosx", "thumbs.db", "desktop.ini"}

CUT_SHORT = "The file is cut short: it ends before the image does. Copy or export it again."
DAMAGED = "The file is damaged or cut short, so it cannot be decoded. Copy or export it again."

NO_MEMORY = "There is not enough memory for this image. Export a region of it, or a smaller copy."

# The decoders' complaints quote a file's name and its header's values, which identify patients.
# They are silenced for the process, since no filter can be set for one thread alone.
warnings.filterwarnings("ignore", module=r"(pydicom|tifffile|PIL)\b")
for _decoder in ("pydicom", "tifffile", "imagecodecs"):
    logging.getLogger(_decoder).addHandler(logging.NullHandler())
    logging.getLogger(_decoder).propagate = False


@contextmanager
def opened(source: Source) -> Iterator[BinaryIO]:
    """A failure inside becomes an InputError, without its cause, which may name a patient."""
    with io.BytesIO(source) if isinstance(source, bytes) else _open(Path(source)) as stream:
        start = stream.read(1024)
        limits.check_file_size(stream.seek(0, io.SEEK_END), start)
        stream.seek(0)
        try:
            yield stream
        except BreastFusionError:
            raise
        except EOFError:
            raise InputError(CUT_SHORT) from None
        except MemoryError:
            raise InputError(NO_MEMORY) from None
        except Exception as error:  # on damaged data, decoders raise every type there is
            raise failed_import(error) or InputError(DAMAGED) from None


def stream_of(content: Content) -> IO[bytes]:
    """A header that is named by its path comes with the samples that lie beside it."""
    if isinstance(content, str | Path) and (data := _data_beside(Path(content))):
        return _with_data(content, data)
    return _alone(content)


def content_digest(path: Path) -> str | None:
    """Of all that is read for it. None if it cannot be read."""
    data = _data_beside(path)
    return f"{file_digest(path)}{file_digest(data)}" if data else file_digest(path)


def headers_joined(files: Mapping[File, tuple[PurePath, Content]]) -> dict[File, Content]:
    """Where a header's samples are among the files, it takes them in, and they are left out."""
    contents = {file: content for file, (_, content) in files.items()}
    at = {path: file for file, (path, _) in files.items()}
    for file, (path, content) in files.items():
        name = _data_name(path, content)
        if name and (data := at.get(path.parent / name)) is not None:
            contents.pop(data, None)
            if not isinstance(content, str | Path):
                contents[file] = partial(_with_data, content, files[data][1])
    return contents


def _data_name(path: PurePath, content: Content) -> str | None:
    if path.suffix.lower() in HEADER_SUFFIXES:
        # Whatever stops it from being read is told when it is opened.
        with suppress(Exception), _alone(content) as stream:
            name = data_name(path, stream.read(limits.MAX_TEXT_HEADER_BYTES))
            return None if name == path.name else name
    return None


def _data_beside(path: Path) -> Path | None:
    name = _data_name(path, path)
    return path.parent / name if name and os.path.isfile(path.parent / name) else None  # noqa: PTH113


def _with_data(header: Content, data: Content) -> IO[bytes]:
    """Samples past the limit are left unread, as the reader refuses their header."""
    with _alone(header) as first, _alone(data) as second:
        whole = io.BytesIO()
        whole.write(as_attached(first.read(limits.MAX_TEXT_HEADER_BYTES)))
        while whole.tell() < limits.MAX_VOLUME_BYTES and (piece := second.read(2**24)):
            whole.write(piece)
    whole.seek(0)
    return whole


def _alone(content: Content) -> IO[bytes]:
    if callable(content):
        return content()
    return io.BytesIO(content) if isinstance(content, bytes) else Path(content).open("rb")


def is_litter(path: PurePath) -> bool:
    """What systems and programs leave beside a user's files."""
    hidden = path.name.startswith((".", "~$"))
    return hidden or not _LITTER.isdisjoint(part.casefold() for part in path.parts)


def _open(path: Path) -> BinaryIO:
    try:
        if path.is_dir():
            raise InputError("This is a folder, not a file. Name an image inside it.")
        stream = cast(BinaryIO, stream_of(path))
        if stream.seekable():
            return stream
        with stream:
            return io.BytesIO(stream.read(limits.MAX_FILE_BYTES + 1))
    except (FileNotFoundError, NotADirectoryError, ValueError):
        raise InputError("The file does not exist. Check its name and folder.") from None
    except OSError as error:
        raise InputError(
            f"The file cannot be opened ({error.strerror}). Check its name and who may read it."
        ) from None
