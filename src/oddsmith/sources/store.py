"""Items that are not in this process's memory, where every visit costs a pass."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import partial, reduce
from typing import Any, Generic, TypeVar

import numpy as np

from oddsmith.sources.batch import Batch
from oddsmith.sources.parts import Parts, add
from oddsmith.sources.sharing import Job, shared_pass
from oddsmith.sources.source import BLOCK_ENTRIES, row_spans
from oddsmith.threads import serial_blas

T = TypeVar("T")
R = TypeVar("R")

_LARGEST_BLOCK = 1 << 22

Totals = list[Any]
"""One result for each job of a pass. It is empty while there has been no item."""


@dataclass
class Traffic:
    """The passes over some rows so far.

    Attributes
    ----------
    bytes_sent, bytes_returned
        On a cluster: what each partition was sent, and the totals that came back from them all.
    """

    passes: int = 0
    bytes_sent: int = 0
    bytes_returned: int = 0


class Store(ABC, Generic[T]):
    """Partitions of any number of items each. Stores made from one another share `traffic`."""

    traffic: Traffic

    def expanded(self, function: Callable[[T], Iterable[R]], keep: bool = True) -> "Store[R]":
        """The items that `function` makes of each. `keep` allows keeping them in memory."""
        return _Expanded(self, function)

    @abstractmethod
    def _visit(self, jobs: list[Job]) -> Totals:
        """`totals` of each partition, `merged` in a fixed order."""

    def map(self, function: Callable[[T], R], light: bool = False) -> Parts[R]:
        return Mapped(self, function)

    def map_reduce(
        self, function: Callable[[T], R], combine: Callable[[R, R], R] = add, light: bool = False
    ) -> R:
        result: R = shared_pass(self._pass, Job(function, combine, np.geterr()))
        return result

    def _pass(self, jobs: list[Job]) -> Totals:
        self.traffic.passes += 1
        if not (found := self._visit(jobs)):
            raise ValueError("there is no row to use; a fit needs rows with weight")
        return found

    def __reduce__(self) -> tuple[Any, ...]:
        """A function that merely mentions a source must not carry the rows to a worker."""
        return type(None), ()


class _Expanded(Store[T]):
    """Items that are made on each pass, and dropped one by one."""

    def __init__(self, store: Store[Any], function: Callable[[Any], Iterable[T]]) -> None:
        self._store, self._function, self.traffic = store, function, store.traffic

    def _visit(self, jobs: list[Job]) -> Totals:
        each = partial(_after, self._function, partial(totals, jobs))
        found = self._store._visit([Job(each, partial(merged, jobs), np.geterr())])
        return found and list(found[0])


class Mapped(Parts[T]):
    """A function of a store's items, computed on each use."""

    def __init__(self, store: Store[Any], function: Callable[[Any], T]) -> None:
        self._store, self._function = store, function

    def map(self, function: Callable[[T], R], light: bool = False) -> Parts[R]:
        return Mapped(self._store, partial(_after, self._function, function))

    def map_reduce(
        self, function: Callable[[T], R], combine: Callable[[R, R], R] = add, light: bool = False
    ) -> R:
        return self._store.map_reduce(partial(_after, self._function, function), combine)


def _after(first: Callable[[Any], T], second: Callable[[T], R], item: Any) -> R:
    return second(first(item))


def totals(jobs: list[Job], items: Iterable[Any]) -> Totals:
    """Each job's result for one partition."""

    def results(item: Any) -> Iterator[Any]:
        for job in jobs:
            with np.errstate(**job.float_errors):
                yield job.function(item)

    with serial_blas:
        return reduce(partial(merged, jobs), (list(results(item)) for item in items), [])


def merged(jobs: list[Job], left: Totals, right: Totals) -> Totals:
    """The totals of two runs of items."""
    if not (left and right):
        return left or right
    with np.errstate(all="ignore"):
        return [job.combine(*pair) for job, *pair in zip(jobs, left, right, strict=True)]


def block_entries(width: int) -> int:
    """The size of a block that fits in cache, or else is long enough to repay its Gram matrix."""
    return min(max(BLOCK_ENTRIES, 2 * width**2), _LARGEST_BLOCK)


def blocks(batch: Batch) -> list[Batch]:
    """A partition with rows, as views of that size."""
    spans = row_spans(batch.matrix, block_entries(batch.matrix.shape[1]))
    return [batch.rows(span) for span in spans]
