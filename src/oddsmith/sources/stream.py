"""Partitions that are read from disk on every pass, a few at a time."""

import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from functools import cache, partial
from typing import Any, NamedTuple, TypeVar

from oddsmith import progress
from oddsmith.sources.sharing import Job
from oddsmith.sources.store import Store, Totals, Traffic, merged, totals
from oddsmith.threads import serial_blas

T = TypeVar("T")
R = TypeVar("R")

READERS = min(os.cpu_count() or 1, 4)
"""The most partitions that are in memory at once."""


class Partition(NamedTuple):
    """A function that reads some items, and how many of the table's rows they hold."""

    read: Callable[[], Iterable[Any]]
    n_rows: int


class Stream(Store[T]):
    """Partitions that are read again for each pass. Results are combined from first to last."""

    def __init__(self, partitions: Sequence[Partition], traffic: Traffic) -> None:
        self._partitions, self.traffic = partitions, traffic

    def expanded(self, function: Callable[[T], Iterable[R]], keep: bool = True) -> Store[R]:
        if not keep:
            return super().expanded(function)
        partitions = [
            Partition(cache(partial(_expanded, function, read)), n_rows)
            for read, n_rows in self._partitions
        ]
        return Stream(partitions, self.traffic)

    def _visit(self, jobs: list[Job]) -> Totals:
        found: Totals = []
        done, total = 0, sum(partition.n_rows for partition in self._partitions)
        for partition, result in zip(self._partitions, self._results(jobs), strict=True):
            found, done = merged(jobs, found, result), done + partition.n_rows
            progress.note("pass", "pass {}, {:,} of {:,} rows", self.traffic.passes, done, total)
        return found

    def _results(self, jobs: list[Job]) -> Iterator[Totals]:
        def visit(partition: Partition) -> Totals:
            return totals(jobs, partition.read())

        pending: deque[Future[Totals]] = deque()
        with serial_blas, ThreadPoolExecutor(min(READERS, serial_blas.threads)) as pool:
            for partition in self._partitions:
                pending.append(pool.submit(visit, partition))
                if len(pending) > READERS:
                    yield pending.popleft().result()
            while pending:
                yield pending.popleft().result()


def _expanded(function: Callable[[T], Iterable[R]], read: Callable[[], Iterable[T]]) -> list[R]:
    return [made for item in read() for made in function(item)]
