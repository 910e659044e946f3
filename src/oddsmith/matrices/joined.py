"""Blocks made of other blocks."""

from collections.abc import Sequence
from itertools import accumulate, pairwise
from typing import Any, Self

import numpy as np

from oddsmith.arrays import Floats, Integers
from oddsmith.matrices.block import Block
from oddsmith.matrices.dense import Dense

_COPIED_ENTRIES = 1 << 17


class SideBySide(Block):
    """The columns of several blocks that have the same rows."""

    def __init__(self, parts: Sequence[Block]) -> None:
        self.parts = list(parts)
        edges = [0, *accumulate(part.shape[1] for part in parts)]
        self._spans = [
            (part, slice(*span)) for part, span in zip(parts, pairwise(edges), strict=True)
        ]
        self.shape = (parts[0].shape[0], edges[-1])

    @property
    def entries(self) -> int:
        return sum(part.entries for part in self.parts)

    def matmul(self, coefficients: Floats) -> Floats:
        (first, span), *rest = self._spans
        total = first.matmul(coefficients[..., span])
        for part, span in rest:
            total += part.matmul(coefficients[..., span])
        return total

    def rmatmul(self, values: Floats) -> Floats:
        return np.concatenate([part.rmatmul(values) for part in self.parts], axis=-1)

    def gram(self, weights: Floats) -> Floats:
        if self.is_dense:
            return Dense(self.to_dense()).gram(weights)
        gram = np.empty((self.shape[1], self.shape[1]))
        for position, (part, span) in enumerate(self._spans):
            gram[span, span] = part.gram(weights)
            for other, other_span in self._spans[:position]:
                gram[span, other_span] = part.cross(other, weights)
                gram[other_span, span] = gram[span, other_span].T
        return gram

    def cross(self, other: Block, weights: Floats) -> Floats:
        return np.concatenate([part.cross(other, weights) for part in self.parts])

    def disjoint_columns(self) -> Integers:
        return max((part.disjoint_columns() + span.start for part, span in self._spans), key=len)

    def gram_diagonal(self, weights: Floats) -> Floats:
        return np.concatenate([part.gram_diagonal(weights) for part in self.parts], axis=-1)

    def rows(self, index: Integers | slice) -> "SideBySide":
        return SideBySide([part.rows(index) for part in self.parts])

    def columns(self, index: Integers) -> Block:
        picks = [
            (part, index[(index >= span.start) & (index < span.stop)] - span.start)
            for part, span in self._spans
        ]
        parts = [part.columns(pick) for part, pick in picks if len(pick)]
        return SideBySide(parts) if len(parts) > 1 else (parts or [self.parts[0].columns(index)])[0]

    def to_dense(self) -> Floats:
        return np.concatenate([part.to_dense() for part in self.parts], axis=1)

    def to_sparse(self) -> Any:
        from scipy import sparse

        return sparse.hstack([part.to_sparse() for part in self.parts], format="csr")

    @classmethod
    def stack(cls, blocks: Sequence[Self]) -> "SideBySide":
        columns = zip(*(block.parts for block in blocks), strict=True)
        return SideBySide([type(parts[0]).stack(parts) for parts in columns])

    def shifted(self, centers: Floats) -> "SideBySide":
        return SideBySide([part.shifted(centers[span]) for part, span in self._spans])

    def loaded(self) -> "SideBySide":
        return SideBySide([part.loaded() for part in self.parts])


class WithIntercept(Block):
    """A column of ones, which takes no memory, followed by the columns of `features`."""

    def __init__(self, features: Block) -> None:
        self.features = features
        self.shape = (features.shape[0], features.shape[1] + 1)
        self.is_column_major = features.is_column_major

    @property
    def entries(self) -> int:
        return self.features.entries + self.shape[0]

    def matmul(self, coefficients: Floats) -> Floats:
        scores = self.features.matmul(coefficients[..., 1:])
        scores += coefficients[..., :1]
        return scores

    def rmatmul(self, values: Floats) -> Floats:
        return _led_by(np.add.reduce(values, axis=-1), self.features.rmatmul(values))

    def gram(self, weights: Floats) -> Floats:
        inner, sums = self.features.gram_and_sums(weights)
        gram = np.empty((self.shape[1], self.shape[1]), inner.dtype)
        gram[1:, 1:] = inner
        gram[0] = gram[:, 0] = _led_by(weights.sum(), sums)
        return gram

    def gram_diagonal(self, weights: Floats) -> Floats:
        return _led_by(weights.sum(axis=-1), self.features.gram_diagonal(weights))

    def cross(self, other: Block, weights: Floats) -> Floats:
        return np.concatenate([other.rmatmul(weights)[None], self.features.cross(other, weights)])

    def disjoint_columns(self) -> Integers:
        return self.features.disjoint_columns() + 1

    def moments(self, weights: Floats) -> tuple[Floats, Floats]:
        total, (sums, squares) = weights.sum(axis=-1), self.features.moments(weights)
        return _led_by(total, sums), _led_by(total, squares)

    def sandwich(self, weights: Floats, vector: Floats, constant: float) -> tuple[Floats, float]:
        product, total = self.features.sandwich(weights, vector[1:], constant + float(vector[0]))
        return _led_by(total, product), total

    def rows(self, index: Integers | slice) -> "WithIntercept":
        return WithIntercept(self.features.rows(index))

    def columns(self, index: Integers) -> Block:
        if len(index) and index[0] == 0:
            return with_intercept(self.features.columns(index[1:] - 1))
        return self.features.columns(index - 1)

    def to_dense(self) -> Floats:
        values = np.empty(self.shape, order="F" if self.entries <= _COPIED_ENTRIES else "C")
        values[:, 0] = 1
        values[:, 1:] = self.features.to_dense()
        return values

    def to_sparse(self) -> Any:
        return SideBySide([Dense(np.ones((self.shape[0], 1))), self.features]).to_sparse()

    @classmethod
    def stack(cls, blocks: Sequence[Self]) -> "WithIntercept":
        features = [block.features for block in blocks]
        return WithIntercept(type(features[0]).stack(features))

    def shifted(self, centers: Floats) -> "WithIntercept":
        return WithIntercept(self.features.shifted(centers[1:]))

    def loaded(self) -> "WithIntercept":
        return WithIntercept(self.features.loaded())

    def rounded(self, keep: bool = False) -> "WithIntercept":
        return WithIntercept(self.features.rounded(keep))


def with_intercept(features: Block) -> Block:
    """The design `[1, features]`. A small one is written out, as calls then cost more than sums."""
    design = WithIntercept(features)
    small = design.shape[0] * design.shape[1] <= _COPIED_ENTRIES
    return Dense(design.to_dense()) if small else design


def _led_by(first: Any, rest: Floats) -> Floats:
    joined = np.empty((*rest.shape[:-1], rest.shape[-1] + 1))
    joined[..., 0] = first
    joined[..., 1:] = rest
    return joined
