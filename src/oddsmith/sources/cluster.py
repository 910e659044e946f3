"""Partitions that Dask holds. Its scheduler places the tasks, and replaces a lost partition."""

import pickle
import sys
from collections.abc import Callable, Iterable, Sequence
from functools import partial, reduce
from itertools import chain
from typing import Any, TypeVar
from uuid import uuid4

from oddsmith import progress
from oddsmith.arrays import spans
from oddsmith.sources.sharing import Job
from oddsmith.sources.store import Store, Totals, Traffic, merged, totals
from oddsmith.threads import serial_blas

T = TypeVar("T")
R = TypeVar("R")

_BRANCHES = 8
_COPIED_BYTES = 1 << 15
"""Up to here, each task carries its own copy of a pass's functions, which saves a round trip."""


def is_dask(value: object) -> bool:
    """Whether a value is a Dask array, frame or series."""
    return type(value).__module__.startswith("dask") and hasattr(value, "to_delayed")


def default_client() -> Any:
    """The client that Dask would use, or None if it would use this process."""
    if "distributed" not in sys.modules:
        return None
    from dask.base import get_scheduler

    client = getattr(get_scheduler(), "__self__", None)
    return client if isinstance(client, sys.modules["distributed"].Client) else None


def connect(address: str) -> Any:
    """A client for a scheduler, which leaves the caller's default client as it is."""
    try:
        from distributed import Client
    except ModuleNotFoundError:
        raise ValueError(
            'a scheduler needs Dask; install it with pip install "oddsmith[dask]"'
        ) from None
    try:
        client = Client(address, set_as_default=False)
    except OSError as error:
        raise OSError(f"no Dask scheduler answers at {address} ({error})") from None
    return client


class _Items(list[Any]):
    """A partition, whose true size tells the scheduler to leave it where it is."""

    def __sizeof__(self) -> int:
        return sum(item.nbytes for item in self)


class Cluster(Store[T]):
    """Delayed lists of items. With a client they stay on the workers; else each pass makes them.

    Items tell their size by `nbytes`.
    """

    def __init__(
        self, partitions: Sequence[Any], client: Any, traffic: Traffic, keep: bool
    ) -> None:
        self._client, self.traffic = client, traffic
        self.partitions = partitions
        if client is not None and keep:
            # Fused tasks would be made again from the start, where the caller has persisted rows.
            self.partitions = client.persist(list(partitions), optimize_graph=False)

    @staticmethod
    def of(
        function: Callable[..., Iterable[T]],
        arguments: Iterable[Sequence[Any]],
        client: Any,
        traffic: Traffic,
        keep: bool = True,
    ) -> "Cluster[T]":
        """A partition from `function` of each set of arguments, which may be delayed."""
        make = partial(_made, function)
        return Cluster([_task("rows", make, *given) for given in arguments], client, traffic, keep)

    def expanded(self, function: Callable[[T], Iterable[R]], keep: bool = True) -> Store[R]:
        if not keep or self._client is None:
            return super().expanded(function)
        arguments = ([partition] for partition in self.partitions)
        return Cluster.of(partial(_expanded, function), arguments, self._client, self.traffic)

    def _visit(self, jobs: list[Job]) -> Totals:
        import cloudpickle

        progress.note("pass", "pass {}, {:,} partitions", self.traffic.passes, len(self.partitions))
        visiting = cloudpickle.dumps(jobs)
        merging = cloudpickle.dumps([job._replace(function=id) for job in jobs])
        sent = visiting if len(visiting) <= _COPIED_BYTES else _task("jobs", bytes, visiting)
        level = [_task("visit", _visited, sent, partition) for partition in self.partitions]
        while len(level) > 1:
            runs = spans(len(level), _BRANCHES)
            level = [_task("merge", _merged, merging, *level[run]) for run in runs]
        result: bytes = self.computed(level[0])
        self.traffic.bytes_sent += len(visiting)
        self.traffic.bytes_returned += len(result)
        found: Totals = pickle.loads(result)
        return found

    def computed(self, task: Any) -> Any:
        """The value of a delayed task."""
        if self._client is not None and self._client.status != "running":
            raise ValueError("the rows were on a Dask cluster whose client is closed; fit again")
        return task.compute(scheduler=self._client, optimize_graph=False)


def _task(name: str, function: Callable[..., Any], *arguments: Any) -> Any:
    from dask.delayed import delayed

    key = f"oddsmith-{name}-{uuid4().hex}"
    return delayed(function, name=name)(*arguments, dask_key_name=key)


def _made(function: Callable[..., Iterable[Any]], *arguments: Any) -> _Items:
    with serial_blas:
        return _Items(function(*arguments))


def _expanded(function: Callable[[T], Iterable[R]], items: Iterable[T]) -> Iterable[R]:
    return chain.from_iterable(map(function, items))


def _visited(jobs: bytes, items: Iterable[Any]) -> bytes:
    # As bytes, a result is never searched for arrays or tasks on its way, and its size is known.
    return pickle.dumps(totals(pickle.loads(jobs), items), 5)


def _merged(jobs: bytes, *results: bytes) -> bytes:
    return pickle.dumps(reduce(partial(merged, pickle.loads(jobs)), map(pickle.loads, results)), 5)
