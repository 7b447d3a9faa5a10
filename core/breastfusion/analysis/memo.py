"""Keeping the few most recent answers."""

from collections.abc import Callable, Hashable
from typing import Any, TypeVar

Kept = TypeVar("Kept")


class Memo:
    def __init__(self, *, size: int) -> None:
        self._size = size
        self._kept: dict[Hashable, Any] = {}

    def get(self, key: Hashable, make: Callable[[], Kept]) -> Kept:
        value = self._kept.pop(key) if key in self._kept else make()
        self._kept[key] = value
        for oldest in list(self._kept)[: -self._size]:
            self._kept.pop(oldest, None)
        return value

    def clear(self) -> None:
        self._kept.clear()
