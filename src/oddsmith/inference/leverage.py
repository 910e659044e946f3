"""Rows at the fit, with the leverages and residuals that influence and robust errors share."""

from collections.abc import Iterator
from functools import cached_property
from typing import NamedTuple

import numpy as np

from oddsmith.arrays import Floats
from oddsmith.families import Family, SoftmaxCurvature
from oddsmith.inference.estimates import whitened
from oddsmith.inference.likelihood import Likelihood, repeats
from oddsmith.sources import Batch
from oddsmith.sources.source import short_spans

_FULL_LEVERAGE = 1e-10


class Optimum(NamedTuple):
    """The part of a `Likelihood` that is sent to the rows."""

    family: Family
    coefficients: Floats
    factor: Floats
    scale: float
    repeated: bool

    @staticmethod
    def of(likelihood: Likelihood) -> "Optimum":
        family, repeated = likelihood.problem.family, likelihood.weighting == "frequency"
        return Optimum(
            family, likelihood.coefficients, likelihood.factor, likelihood.scale, repeated
        )

    def pieces(self, batch: Batch) -> Iterator["FittedRows"]:
        """The batch in pieces of bounded size; at least one."""
        width = self.factor.shape[1] * self.coefficients[..., 0].size
        for span in short_spans(len(batch.labels), width) or [slice(0, 0)]:
            yield FittedRows(self, batch.rows(span).loaded())


class FittedRows:
    """Some rows at the fit. Where a row stands for several `copies`, results are for one."""

    def __init__(self, optimum: Optimum, batch: Batch) -> None:
        self.optimum, self.batch = optimum, batch
        self.copies = np.ones(len(batch.labels))
        if optimum.repeated:
            self.copies = np.round(repeats(batch, optimum.scale))
        weights = 1.0 if batch.weights is None else batch.weights * optimum.scale
        self.weights = weights / self.copies
        self.scores = batch.scores(optimum.coefficients)
        _, self.residuals, curvature = optimum.family.evaluate(
            self.scores, batch.labels, self.weights, True
        )
        assert curvature is not None
        self.curvature = curvature

    @cached_property
    def moves(self) -> Floats:
        """How each score moves along each of the p whitened axes: (p, n) or (K, p, n)."""
        return whitened(self.batch.matrix, self.optimum.factor, self.optimum.coefficients.shape)

    @cached_property
    def hat(self) -> Floats:
        """Each row's leverage; with K classes, its K x K block of the hat matrix."""
        moves = self.moves
        if moves.ndim == 2:
            return np.asarray(np.einsum("pn,pn->n", moves, moves) * self.curvature.diagonal)
        roots = self.curvature.roots().transpose(2, 0, 1)
        weighted = roots @ moves.transpose(2, 0, 1)
        return np.asarray(weighted @ weighted.transpose(0, 2, 1))

    @property
    def pearson(self) -> Floats:
        curvature = self.curvature
        sizes = (
            curvature.weighted if isinstance(curvature, SoftmaxCurvature) else curvature.diagonal
        )
        return np.asarray(-self.residuals / np.sqrt(sizes))

    def inflated(self, power: float) -> Floats:
        """The residuals divided by a power of one less the leverage; NaN at a leverage of 1."""
        if not power:
            return self.residuals
        if self.scores.ndim == 1:
            return self.residuals / _remainder(self.hat) ** power
        values, vectors = np.linalg.eigh(self.hat)
        along = np.einsum("nmk,mn->nk", vectors, self.pearson) / _remainder(values) ** power
        pearson = np.einsum("nmk,nk->mn", vectors, along)
        return np.asarray(-np.einsum("mn,mkn->kn", pearson, self.curvature.roots()))

    def pulls(self, residuals: Floats) -> Floats:
        """Each row's gradient in whitened units, as (p, n)."""
        if residuals.ndim == 1:
            return self.moves * residuals
        return np.asarray(np.einsum("kpn,kn->pn", self.moves, residuals))


def _remainder(leverages: Floats) -> Floats:
    return np.where(leverages < 1 - _FULL_LEVERAGE, 1 - leverages, np.nan)
