"""A stream for header parsers, which would crawl through a gigabyte of zeros and keep it all."""

import io
from typing import BinaryIO, cast

from breastfusion.errors import InputError
from breastfusion.imaging import limits

_EMPTY_FIELD = bytes(8)


def rationed(stream: BinaryIO) -> BinaryIO:
    """The stream from where it stands, for as much reading as a header may take."""
    return cast(BinaryIO, _Rationed(stream))


class _Rationed:
    def __init__(self, stream: BinaryIO) -> None:
        self._stream, self._start = stream, stream.tell()
        self._end = stream.seek(0, io.SEEK_END)
        stream.seek(self._start)
        self._steps, self._bytes = limits.MAX_HEADER_STEPS, limits.MAX_HEADER_BYTES

    def read(self, size: int = -1) -> bytes:
        if not 0 <= size < 2**16:
            left = max(self._end - self._stream.tell(), 0)
            size = left if size < 0 else min(size, left)
        self._spend(1, size)
        data = self._stream.read(size)
        # An interrupted copy leaves zeros, which parse as one empty field after another.
        if data == _EMPTY_FIELD:
            self._spend(10, 0)
        return data

    def readline(self) -> bytes:
        self._spend(1, 0)
        return self._stream.readline(2**16)

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        # A parser seeks where it opens a nested item, which costs it far more than a field.
        self._spend(4, 0)
        offset += self._start if whence == io.SEEK_SET else 0
        return self._stream.seek(offset, whence) - self._start

    def tell(self) -> int:
        return self._stream.tell() - self._start

    def _spend(self, steps: int, size: int) -> None:
        self._steps -= steps
        self._bytes -= size
        if self._steps < 0 or self._bytes < 0:
            raise InputError(limits.LONG_HEADER)
