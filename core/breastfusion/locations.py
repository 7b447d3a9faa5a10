"""Where the product's files and caches are, and how a file is recognised and written."""

import hashlib
import os
import secrets
import time
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from functools import cache, lru_cache
from ipaddress import ip_address
from pathlib import Path
from typing import IO

import platformdirs

# The data folder whose cases the dashboard offers as samples.
DATA_VARIABLE = "BREASTFUSION_DATA"
# Set to 1 by `breastfusion --demo`.
DEMO_VARIABLE = "BREASTFUSION_DEMO"

COHORT_FILE = "cohort.json"

# File times can be as coarse as two seconds, so a newer file could change again under the same one.
_SETTLED_NS = 3 * 10**9


def resource_root() -> Path:
    """The folder with `app.py`, `pages/`, `models/` and `.streamlit/`, in a checkout or a wheel."""
    package = Path(__file__).resolve().parent
    return package.parent.parent if package.parent.name == "core" else package / "bundled"


def cache_root() -> Path:
    """The folder for features that can be computed again."""
    chosen = os.environ.get("BREASTFUSION_CACHE")
    return Path(chosen) if chosen else platformdirs.user_cache_path("breastfusion")


def data_root() -> Path:
    """The user's own folder: her case store, her models and downloaded samples."""
    chosen = os.environ.get("BREASTFUSION_HOME")
    return Path(chosen) if chosen else platformdirs.user_data_path("breastfusion")


def cohorts_root() -> Path:
    return data_root() / "cohorts"


def is_loopback(name: str | None) -> bool:
    """Whether a host's name or address is this computer's own."""
    try:
        return name == "localhost" or ip_address(name or "").is_loopback
    except ValueError:
        return False


@cache
def code_digest(*packages: str) -> str:
    """Of the library's source, or of some packages of it, so that no cache outlives its code."""
    library = Path(__file__).parent
    files = sorted(path for name in packages or [""] for path in (library / name).rglob("*.py"))
    return hashlib.sha256(b"".join(path.read_bytes() for path in files)).hexdigest()


def file_checksum(path: Path, algorithm: str = "sha256") -> str:
    """A file is read again only if it may have changed."""
    status = path.stat()
    times = status.st_mtime_ns, status.st_ctime_ns
    if any(abs(time.time_ns() - each) < _SETTLED_NS for each in times):
        return _hashed(path, algorithm)
    return _hashed_in_state(path, algorithm, (status.st_dev, status.st_ino, status.st_size, *times))


def file_digest(path: Path) -> str | None:
    """None for a file that cannot be read: whoever reads it next reports the cause."""
    try:
        return file_checksum(path)
    except OSError:
        return None


@lru_cache(maxsize=2**17)
def _hashed_in_state(path: Path, algorithm: str, state: tuple[int, ...]) -> str:
    return _hashed(path, algorithm)


def _hashed(path: Path, algorithm: str) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, algorithm).hexdigest()


def write_whole(files: Mapping[Path, bytes]) -> None:
    """No file gets its name until all are on the disk, so a full disk leaves none cut short."""
    with ExitStack() as named_last:
        for path, content in files.items():
            with _synced(named_last.enter_context(_draft_of(path))) as file:
                file.write(content)


@contextmanager
def written_whole(path: Path) -> Iterator[IO[bytes]]:
    """The same, for one file that is too large to hold in memory."""
    with _draft_of(path) as draft, _synced(draft) as file:
        yield file


@contextmanager
def _draft_of(path: Path) -> Iterator[Path]:
    draft = path.with_name(f".{secrets.token_hex(8)}.part")
    try:
        yield draft
        draft.replace(path)
    finally:
        with suppress(OSError):
            draft.unlink()


@contextmanager
def _synced(path: Path) -> Iterator[IO[bytes]]:
    with path.open("xb") as file:
        yield file
        file.flush()
        os.fsync(file.fileno())
