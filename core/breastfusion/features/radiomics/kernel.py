"""How this package's loops are compiled."""

from collections.abc import Callable
from contextlib import suppress
from typing import Any, TypeVar, cast

import numba
from numba.core.caching import FunctionCache

Function = TypeVar("Function", bound=Callable[..., object])


def kernel(function: Function) -> Function:
    """Compile once, keep the result on disk, and run without the GIL.

    Fast maths stays off: a last digit that rounds differently can move a pixel to another bin.
    A kernel calls only kernels of its own file, since numba's cache does not watch other files.
    """
    return _compiled(function, fastmath=False)


def summing_kernel(function: Function) -> Function:
    """A kernel whose sums may be taken in any order, and so vectorise."""
    return _compiled(function, fastmath={"reassoc"})


class _OptionalCache(FunctionCache):
    """With `cache=True` a full disk fails the call that compiles, and numba has no option."""

    def save_overload(self, sig: Any, data: Any) -> None:
        with suppress(OSError):
            super().save_overload(sig, data)


def _compiled(function: Function, *, fastmath: bool | set[str]) -> Function:
    dispatcher: Any = numba.njit(nogil=True, error_model="numpy", fastmath=fastmath)(function)
    # Numba raises this where it can write to no folder. Each process then compiles for itself.
    with suppress(RuntimeError):
        dispatcher._cache = _OptionalCache(function)
    return cast(Function, dispatcher)
