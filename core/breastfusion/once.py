"""Work that is done once: loading something slow, and keeping the few most recent answers."""

import threading
from collections.abc import Callable, Hashable
from functools import wraps
from typing import Any, ParamSpec, TypeVar

Arguments = ParamSpec("Arguments")
Loaded = TypeVar("Loaded")

# One lock for all: Keras cannot build two networks at once.
BUILDING = threading.RLock()
# The fraction done of each download of weights under way, by hub id, for a page to show.
downloads: dict[str, float] = {}


def loaded_once(load: Callable[Arguments, Loaded]) -> Callable[Arguments, Loaded]:
    """Like `functools.cache`, but a second thread waits for the first instead of loading too."""
    loaded: dict[Hashable, Loaded] = {}

    @wraps(load)
    def get(*arguments: Arguments.args, **options: Arguments.kwargs) -> Loaded:
        key = (arguments, tuple(options.items()))
        if key not in loaded:
            with BUILDING:
                if key not in loaded:
                    loaded[key] = load(*arguments, **options)
        return loaded[key]

    return get


class Memo:
    def __init__(self, *, size: int) -> None:
        self._size = size
        self._kept: dict[Hashable, Any] = {}

    def get(self, key: Hashable, make: Callable[[], Loaded]) -> Loaded:
        value = self._kept.pop(key) if key in self._kept else make()
        self._kept[key] = value
        for oldest in list(self._kept)[: -self._size]:
            self._kept.pop(oldest, None)
        return value

    def clear(self) -> None:
        self._kept.clear()
