"""How kernels are compiled. Importing this module imports Numba, so do it late."""

from collections.abc import Callable
from typing import ParamSpec, TypeVar, cast

from numba import njit

P = ParamSpec("P")
R = TypeVar("R")


def compiled(function: Callable[P, R], liberties: tuple[str, ...] = ()) -> Callable[P, R]:
    """Compile on first use, and keep the result on disk if any cache folder is writable.

    Kernels are serial and run on our threads, because Numba's own abort after a fork. The cache
    only notices edits to the kernel's own file, so a kernel calls none from another.
    """
    options = {"nogil": True, "fastmath": {"contract", *liberties}, "error_model": "numpy"}
    try:
        return cast("Callable[P, R]", njit(cache=True, **options)(function))
    except RuntimeError:
        return cast("Callable[P, R]", njit(**options)(function))


def vectorized(function: Callable[P, R]) -> Callable[P, R]:
    """`compiled`, with leave to reorder sums. On indexed loads this makes a loop slower."""
    return compiled(function, ("reassoc",))
