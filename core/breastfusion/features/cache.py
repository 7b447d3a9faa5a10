"""A bounded disk cache of arrays, which lets long work resume."""

import contextlib
import hashlib
import json
import logging
import os
import re
from collections.abc import Mapping
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from safetensors import SafetensorError
from safetensors.numpy import load_file, save

from breastfusion.locations import cache_root, write_whole

Arrays = dict[str, NDArray[Any]]

# The first release's caches. They may hold pictures, and values from damaged weights.
_RETIRED = ("features", "tokens", "decoders", "checkpoints", "fingerprints")
_RETIRED_ENTRY = re.compile(r"[0-9a-f]{64}|tmp\w{8}")

_log = logging.getLogger(__name__)
_unwritable: set[Path] = set()


def digest_of(*parts: object) -> str:
    """Covers every element of each array, and the `repr` of anything else."""
    digest = hashlib.sha256()
    for part in parts:
        if isinstance(part, np.ndarray):
            digest.update(repr((part.shape, part.dtype.str)).encode())
            digest.update(np.ascontiguousarray(part).data)
        else:
            digest.update(repr(part).encode() + b"\0")
    return digest.hexdigest()


class ArrayCache:
    """Keeps the most recently used entries. Several processes may share it."""

    def __init__(self, name: str, *, limit_bytes: int) -> None:
        self._name = name
        self._limit = limit_bytes
        # Starting full makes the first write check what earlier runs left.
        self._written = limit_bytes

    @property
    def folder(self) -> Path:
        return cache_root() / "v2" / self._name

    def get(self, key: str) -> Arrays | None:
        remove_retired_entries(cache_root())
        path = self.folder / key
        with contextlib.suppress(OSError):
            os.utime(path)
        try:
            return load_file(path)
        except (OSError, SafetensorError):
            return None

    def put(self, key: str, arrays: Mapping[str, NDArray[Any]]) -> None:
        content = save({name: np.ascontiguousarray(array) for name, array in arrays.items()})
        try:
            self.folder.mkdir(mode=0o700, parents=True, exist_ok=True)
            write_whole({self.folder / key: content})
            self._written += len(content)
            if self._written > self._limit // 10:
                self._trim()
        except OSError as error:
            if cache_root() not in _unwritable:
                _unwritable.add(cache_root())
                _log.warning(
                    "The cache at %s cannot be written (%s), so the work goes on without it and "
                    "cannot be resumed. Set BREASTFUSION_CACHE to a folder of yours with room.",
                    cache_root(),
                    error.strerror,
                )

    def _trim(self) -> None:
        self._written = 0
        entries = []
        for path in self.folder.iterdir():
            with contextlib.suppress(FileNotFoundError):
                status = path.stat()
                entries.append((status.st_mtime_ns, status.st_size, path))
        kept = 0
        for _, size, path in sorted(entries, reverse=True):
            kept += size
            if kept > self._limit:
                path.unlink(missing_ok=True)


@cache
def remove_retired_entries(root: Path) -> None:
    """Entries alone, since the user may have chosen a folder that holds files of her own."""
    for name in _RETIRED:
        with contextlib.suppress(OSError):
            for path in (root / name).iterdir():
                if _RETIRED_ENTRY.fullmatch(path.name):
                    path.unlink(missing_ok=True)
            (root / name).rmdir()


def to_json(value: Any) -> NDArray[np.uint8]:
    """Anything that JSON holds, as an array that the cache can store."""
    return np.frombuffer(json.dumps(value).encode(), np.uint8)


def from_json(array: NDArray[np.uint8]) -> Any:
    return json.loads(array.tobytes())


@cache
def feature_cache() -> ArrayCache:
    return ArrayCache("features", limit_bytes=4 * 2**30)
