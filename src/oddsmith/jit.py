"""How kernels are compiled. Importing this module imports Numba, so do it late."""

from collections.abc import Callable
from typing import ParamSpec, TypeVar, cast

from numba import njit

P = ParamSpec("P")
R = TypeVar("R")

# Kernels are serial and run on our threads: Numba's own abort after a fork. They may not
# reorder sums, or the compiler would use gather instructions, which are slower than plain loads.
_OPTIONS = {"nogil": True, "fastmath": {"contract"}, "error_model": "numpy"}


def compiled(function: Callable[P, R]) -> Callable[P, R]:
    """Compile on first use, and keep the result on disk if any cache folder is writable.

    The cache only notices edits to the kernel's own file, so a kernel calls none from another.
    """
    try:
        return cast("Callable[P, R]", njit(cache=True, **_OPTIONS)(function))
    except RuntimeError:
        return cast("Callable[P, R]", njit(**_OPTIONS)(function))
