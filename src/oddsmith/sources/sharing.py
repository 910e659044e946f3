"""Several fits on one store that wait for each other, so that one pass serves them all."""

from collections.abc import Callable, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextvars import ContextVar, copy_context
from threading import Lock
from typing import Any, NamedTuple, TypeVar

from oddsmith.arrays import spans

T = TypeVar("T")
R = TypeVar("R")

_MOST_TOGETHER = 10


class Job(NamedTuple):
    """What one caller wants of a pass, with NumPy's error settings where it asked."""

    function: Callable[[Any], Any]
    combine: Callable[[Any, Any], Any]
    float_errors: Any


Pass = Callable[[list[Job]], list[Any]]


class _Group:
    """Threads whose jobs run once every thread that is still at work has brought one."""

    def __init__(self, size: int) -> None:
        self._size = size
        self._waiting: list[tuple[Pass, Job, Future[Any]]] = []
        self._lock = Lock()
        self._failure: BaseException | None = None

    def join(self, run: Pass, job: Job) -> Any:
        result: Future[Any] = Future()
        with self._lock:
            self._waiting.append((run, job, result))
            self._run_if_complete()
        return result.result()

    def work(self, function: Callable[[T], R], item: T) -> R:
        _current.set(self)
        try:
            return function(item)
        except BaseException as error:
            self._failure = self._failure or error
            raise
        finally:
            with self._lock:
                self._size -= 1
                self._run_if_complete()

    def _run_if_complete(self) -> None:
        if len(self._waiting) < self._size:
            return
        waiting, self._waiting = self._waiting, []
        try:
            for run in dict.fromkeys(run for run, _, _ in waiting if self._failure is None):
                jobs, results = zip(*(one[1:] for one in waiting if one[0] == run), strict=True)
                for result, total in zip(results, run(list(jobs)), strict=True):
                    result.set_result(total)
        except BaseException as error:  # noqa: BLE001, as each waiting thread raises it
            self._failure = error
        for _, _, result in waiting:
            if not result.done():
                result.set_exception(self._failure)


_current: ContextVar[_Group | None] = ContextVar("group", default=None)


def shared_pass(run: Pass, job: Job) -> Any:
    """The job's result, from a pass that the other threads of `in_step` share."""
    group = _current.get()
    return run([job])[0] if group is None else group.join(run, job)


def in_step(function: Callable[[T], R], items: Sequence[T]) -> list[R]:
    """`function` of each item, in as many passes as the slowest of them needs."""
    results: list[R] = []
    for span in spans(len(items), _MOST_TOGETHER):
        some = items[span]
        group, pool = _Group(len(some)), ThreadPoolExecutor(len(some), "oddsmith-fold")
        futures = [pool.submit(copy_context().run, group.work, function, item) for item in some]
        pool.shutdown(wait=False)
        results += [future.result() for future in futures]
    return results
