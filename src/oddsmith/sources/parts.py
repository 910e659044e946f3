"""A collection that functions are sent to."""

from collections.abc import Callable, Sequence
from functools import reduce
from typing import Any, Protocol, TypeVar

from oddsmith.threads import in_lanes, thread_map

T = TypeVar("T")
T_co = TypeVar("T_co", covariant=True)
R = TypeVar("R")


def add(left: Any, right: Any) -> Any:
    """Add numbers or arrays, join lists, and do so for each member of plain tuples."""
    if isinstance(left, tuple):
        return tuple(map(add, left, right))
    return None if left is None else left + right


class Parts(Protocol[T_co]):
    """One or more items, in memory, in files or on a cluster.

    Functions must have no effects. `light` marks one that is not worth a thread.
    """

    def map(self, function: Callable[[T_co], R], light: bool = False) -> "Parts[R]":
        """`function` of each item: kept where the items are kept, else computed on each use."""

    def map_reduce(
        self, function: Callable[[T_co], R], combine: Callable[[R, R], R] = add, light: bool = False
    ) -> R:
        """`function` of each item, combined in the items' order. This is one pass."""


class MemoryParts(Parts[T]):
    """Items in memory, shared out among our threads."""

    def __init__(self, items: Sequence[T]) -> None:
        self.items = items

    def map(self, function: Callable[[T], R], light: bool = False) -> Parts[R]:
        return MemoryParts(
            [function(item) for item in self.items] if light else thread_map(function, self.items)
        )

    def map_reduce(
        self, function: Callable[[T], R], combine: Callable[[R, R], R] = add, light: bool = False
    ) -> R:
        if light or len(self.items) == 1:
            return reduce(combine, map(function, self.items))
        lanes = in_lanes(lambda lane: reduce(combine, map(function, lane)), self.items)
        return reduce(combine, lanes)
