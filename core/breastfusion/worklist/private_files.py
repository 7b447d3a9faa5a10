"""Files that only their owner can read, and that are on the disk before anything names them."""

import hashlib
import io
import os
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import IO

from breastfusion.locations import file_digest

# Opens a file anew each time, so that a large one is copied and never held in memory.
Opener = Callable[[], IO[bytes]]


def opener_of(source: bytes | Path | str) -> Opener:
    if isinstance(source, bytes):
        return partial(io.BytesIO, source)
    return lambda: Path(source).open("rb")


def digest_of(path: Path) -> bytes:
    """A file that is lost is like no other."""
    digest = file_digest(path)
    return bytes.fromhex(digest) if digest else os.urandom(32)


def write_private(path: Path, content: Opener) -> bytes:
    """Returns the content's digest."""
    for folder in reversed([folder for folder in path.parents if not folder.exists()]):
        folder.mkdir(mode=0o700, exist_ok=True)
    path.touch(0o600)
    digest = hashlib.sha256()
    with content() as source, path.open("wb") as target:
        while piece := source.read(1 << 20):
            digest.update(piece)
            target.write(piece)
        target.flush()
        os.fsync(target.fileno())
    return digest.digest()
