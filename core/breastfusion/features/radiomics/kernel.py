"""How this package's loops are compiled."""

from collections.abc import Callable
from typing import TypeVar, cast

import numba

Function = TypeVar("Function", bound=Callable[..., object])


def kernel(function: Function) -> Function:
    """Compile once, keep the result on disk, and run without the GIL.

    Fast maths stays off: a last digit that rounds differently can move a pixel to another bin.
    A kernel calls only kernels of its own file, since numba's cache does not watch other files.
    """
    return cast(Function, numba.njit(cache=True, nogil=True, error_model="numpy")(function))


def summing_kernel(function: Function) -> Function:
    """A kernel whose sums may be taken in any order, and so vectorise."""
    compiler = numba.njit(cache=True, nogil=True, error_model="numpy", fastmath={"reassoc"})
    return cast(Function, compiler(function))
