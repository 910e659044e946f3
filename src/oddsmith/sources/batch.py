"""Some rows of a problem."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from oddsmith.arrays import Array, Floats, Integers
from oddsmith.matrices import Block


class Batch(NamedTuple):
    """Rows of the design, with what belongs to each row on the last axis of every array.

    Attributes
    ----------
    matrix
        The design. Where the model has an intercept, column 0 is its column of ones.
    labels
        In the family's form: shares of successes, or positions of classes.
    weights
        Sample weight x class weight x trials, or None for all ones.
    offset
        In the shape of the scores, or None.
    trials
        The factor of `weights` that counts trials. Only inference reads it.
    groups
        A whole number for each row, such as its cluster. Solvers do not read it.
    start
        The position of the first row among all the rows of the source.
    """

    matrix: Block
    labels: Array
    weights: Floats | None = None
    offset: Floats | None = None
    trials: Floats | None = None
    groups: Integers | None = None
    start: int = 0

    @property
    def nbytes(self) -> int:
        """About how much memory the rows take."""
        return 8 * (self.matrix.entries + len(self.labels))

    @property
    def row_weights(self) -> Floats:
        """`weights`, with the ones written out."""
        return np.ones(len(self.labels)) if self.weights is None else self.weights

    def loaded(self) -> "Batch":
        """The batch with its matrix ready for several products."""
        return self.with_matrix(self.matrix.loaded())

    def scores(self, coefficients: Floats) -> Floats:
        scores = self.matrix.matmul(coefficients)
        return scores if self.offset is None else scores + self.offset

    def rows(self, index: Integers | slice) -> "Batch":
        vectors: list[Any] = [None if part is None else part[..., index] for part in self[1:-1]]
        start = self.start + (index.start or 0) if isinstance(index, slice) else self.start
        return Batch._make([self.matrix.rows(index), *vectors, start])

    def sample(self, size: float) -> "Batch":
        """About `size` rows, one from each of that many equal stretches; the same on every call.

        The place within a stretch follows the golden ratio, so no period in the rows can hide.
        """
        total, count = len(self.labels), int(np.ceil(size))
        if not 0 < count < total:
            return self if count else self.rows(np.arange(0))
        edges = np.arange(count + 1) * total // count
        places = np.arange(count) * 0.6180339887498949 % 1
        return self.rows(edges[:-1] + (places * np.diff(edges)).astype(np.intp))

    def with_matrix(self, matrix: Block) -> "Batch":
        return Batch(matrix, *self[1:])

    @staticmethod
    def stack(batches: Sequence["Batch"]) -> "Batch":
        """The rows of batches whose matrices have one layout."""
        matrices = [batch.matrix for batch in batches]
        fields: Any = zip(*(batch[1:-1] for batch in batches), strict=True)
        vectors: list[Any] = [
            None if parts[0] is None else np.concatenate(parts, axis=-1) for parts in fields
        ]
        return Batch(type(matrices[0]).stack(matrices), *vectors)
