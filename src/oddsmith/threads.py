"""Our own threads, with BLAS held to one so that the two never compete."""

import os
import sys
import threading
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextvars import copy_context
from typing import Any, TypeVar

from threadpoolctl import ThreadpoolController

T = TypeVar("T")
R = TypeVar("R")


def _set_threads(library: Any, count: int) -> None:
    """threadpoolctl obeys only the last thread that limited OpenBLAS, but any may end a hold."""
    if library.internal_api != "openblas":
        library.set_num_threads(count)
        return
    library.clear_controlling_thread(force=True)
    library.set_num_threads(count)
    library.clear_controlling_thread()


class _SerialBlas:
    """A context that holds BLAS to one thread until the last concurrent holder leaves."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._holders = 0
        self._found: dict[str, tuple[Any, int]] = {}
        self._libraries: list[Any] = []
        self._seen_scipy: bool | None = None
        self.threads = 1

    def __enter__(self) -> None:
        with self._lock:
            self._holders += 1
            # SciPy brings a second BLAS with it; looking libraries up takes milliseconds.
            has_scipy = "scipy.linalg" in sys.modules
            if has_scipy != self._seen_scipy:
                self._libraries = ThreadpoolController().select(user_api="blas").lib_controllers
                self._seen_scipy = has_scipy
            elif self._holders > 1:
                return
            for library in self._libraries:
                if library.filepath not in self._found:
                    self._found[library.filepath] = library, library.get_num_threads()
                    _set_threads(library, 1)
            if self._holders == 1:
                counts = [count for _, count in self._found.values()]
                self.threads = min(counts) if counts else os.cpu_count() or 1

    def __exit__(self, *_: object) -> None:
        with self._lock:
            self._holders = max(self._holders - 1, 0)
            if not self._holders:
                self._restore()

    def _restore(self) -> None:
        for library, count in self._found.values():
            _set_threads(library, count)
        self._found = {}

    def after_fork(self) -> None:
        self._lock = threading.Lock()
        self._holders = 0
        self._restore()


serial_blas = _SerialBlas()
_inside = threading.local()
_pool = ThreadPoolExecutor(os.cpu_count(), "oddsmith")


def _after_fork() -> None:
    global _pool
    _pool = ThreadPoolExecutor(os.cpu_count(), "oddsmith")
    serial_blas.after_fork()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_after_fork)


def scipy_linalg() -> Any:
    """`scipy.linalg`, imported on first use, with its BLAS joined to any current hold."""
    import scipy.linalg

    with serial_blas:
        return scipy.linalg


def in_lanes(function: Callable[[Sequence[T]], R], items: Sequence[T]) -> list[R]:
    """Split `items` into one run for each thread, and apply `function` to each run.

    There are as many threads as BLAS was allowed, so `OMP_NUM_THREADS` and threadpoolctl
    limit them. A call from inside a lane stays on its thread.
    """
    if len(items) < 2 or getattr(_inside, "lane", False):
        return [function(items)]

    def run(lane: Sequence[T]) -> R:
        _inside.lane = True
        try:
            return function(lane)
        finally:
            _inside.lane = False

    with serial_blas:
        count = min(serial_blas.threads, len(items))
        edges = [len(items) * lane // count for lane in range(count + 1)]
        lanes = [items[edges[lane] : edges[lane + 1]] for lane in range(count)]
        others = [_pool.submit(copy_context().run, run, lane) for lane in lanes[1:]]
        return [run(lanes[0]), *(other.result() for other in others)]


def thread_map(function: Callable[[T], R], items: Sequence[T]) -> list[R]:
    """`function` of each item, in order, on our threads."""
    lanes = in_lanes(lambda lane: [function(item) for item in lane], items)
    return [result for lane in lanes for result in lane]
