"""One block's Hessian, from its rows and their curvature."""

from itertools import combinations, pairwise
from math import prod

import numpy as np

from oddsmith.arrays import Floats, Integers
from oddsmith.families import Curvature
from oddsmith.matrices import Block
from oddsmith.sources.source import short_spans

_NARROW = 36


def block_hessian(matrix: Block, curvature: Curvature, rounded: bool = False) -> Floats:
    """The summed Hessian of one block, over flattened coefficients."""
    if curvature.diagonal.ndim == 1:
        dtype = np.float32 if rounded and matrix.is_dense else np.float64
        return matrix.gram(curvature.diagonal.astype(dtype, copy=False))
    matrix = matrix.rounded() if rounded else matrix
    couplings = curvature.couplings()
    n_classes, width = len(couplings), matrix.shape[1]
    if matrix.is_dense and width <= min(6 * (n_classes - 1), _NARROW):
        return _narrow_hessian(matrix.to_dense(), couplings)
    if couplings.size and (couplings == couplings[:, :1]).all():
        # Rows are all alike where the intercepts alone score them, so one Gram matrix serves.
        among = _narrow_hessian(np.ones((1, 1)), couplings[:, :1])
        return np.kron(among, matrix.gram(np.ones(matrix.shape[0])))
    hessian = np.zeros((n_classes, width, n_classes, width))
    for first, second in combinations(range(n_classes), 2):
        gram = matrix.gram(couplings[first] * couplings[second])
        hessian[first, :, second] = hessian[second, :, first] = -gram
        hessian[first, :, first] += gram
        hessian[second, :, second] += gram
    return hessian.reshape(n_classes * width, -1)


def _narrow_hessian(values: Floats, couplings: Floats) -> Floats:
    """One product for all the pairs of classes: more sums, but far fewer calls and copies."""
    n_classes, width = len(couplings), values.shape[1]
    products = np.zeros((n_classes * width, n_classes * width))
    for span in short_spans(len(values), 4 * len(products)):
        scaled = np.multiply(couplings[:, None, span], values[span].T, order="C")
        scaled = scaled.reshape(len(products), -1)
        products -= scaled.dot(scaled.T)
    blocks, own = products.reshape(n_classes, width, n_classes, width), np.arange(n_classes)
    # A class's own block is minus the sum of its others, in which nothing cancels.
    blocks[own, :, own] = 0
    blocks[own, :, own] = -blocks.sum(axis=2)
    return products


class Submatrix:
    """The Hessian's rows and columns for the flattened coefficients `chosen`.

    Sum `of_block` over the blocks, then take `picked` of the sum.
    """

    def __init__(self, chosen: Integers, shape: tuple[int, ...], is_dense: bool) -> None:
        classes, own = np.divmod(chosen, shape[-1])
        self._columns = np.flatnonzero(np.bincount(own))
        width, n_scores = len(self._columns), prod(shape[:-1])
        self._positions = classes * width + self._columns.searchsorted(own)
        # Where most columns serve few classes, a Gram matrix for each pair would be mostly waste.
        self._scattered = is_dense and 3 * len(chosen) ** 2 < n_scores * (n_scores - 1) * width**2
        if self._scattered:
            ordered = np.sort(self._positions)
            self._positions = ordered.searchsorted(self._positions)
            self._classes, self._places = np.divmod(ordered, width)

    def of_block(self, matrix: Block, curvature: Curvature) -> Floats:
        matrix = matrix.columns(self._columns)
        if not self._scattered:
            return block_hessian(matrix, curvature)
        values, count = matrix.to_dense(), len(self._places)
        couplings = curvature.couplings().astype(values.dtype)
        roots = np.sqrt(curvature.diagonal).astype(values.dtype)
        edges = self._classes.searchsorted(np.arange(len(roots) + 1)).tolist()
        hessian = np.zeros((count, count))
        for span in short_spans(len(values), count // 2):
            columns = values[span].T[self._places]
            coupled = columns * couplings[self._classes, span]
            products = -coupled.dot(coupled.T)
            for root, (start, stop) in zip(roots, pairwise(edges), strict=True):
                scaled = columns[start:stop] * root[span]
                products[start:stop, start:stop] = scaled.dot(scaled.T)
            hessian += products
        return hessian

    def picked(self, total: Floats) -> Floats:
        if np.array_equal(self._positions, np.arange(len(total))):
            return total
        return np.asarray(total.take(self._positions, axis=0).take(self._positions, axis=1))
