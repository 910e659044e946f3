"""A problem with a penalty: what the solvers minimise."""

from typing import NamedTuple

import numpy as np

from oddsmith.arrays import Floats, Integers
from oddsmith.families import Curvature
from oddsmith.matrices import Block
from oddsmith.solvers.penalty import Penalty
from oddsmith.solvers.problem import Derivatives, Order, Problem
from oddsmith.sources import Parts


class Point(NamedTuple):
    """The objective at some coefficients.

    `value` has the whole penalty, `gradient` its smooth part, and `hessian` none of it.
    """

    coefficients: Floats
    value: float
    loss: float
    gradient: Floats
    hessian: Floats | None
    curvature: Parts[tuple[Block, Curvature]] | None


class Objective:
    """The mean loss plus the penalty, with the columns `redundant` held at zero.

    Attributes
    ----------
    movable
        The flattened coefficients that a factorisation solves for, or None for all. Softmax
        leaves out its heaviest class, since a move of all classes together changes nothing.
    """

    def __init__(self, problem: Problem, penalty: Penalty, redundant: tuple[int, ...] = ()) -> None:
        self.problem = problem
        self.penalty = penalty
        self.redundant = redundant
        self.movable: Integers | None = None
        if redundant or problem.family.shape:
            movable = np.ones(problem.shape, dtype=bool)
            movable[..., list(redundant)] = False
            if problem.family.shape:
                movable[problem.class_totals.argmax()] = False
            self.movable = np.flatnonzero(movable)

    def on(self, problem: Problem) -> "Objective":
        return Objective(problem, self.penalty, self.redundant)

    def evaluate(self, coefficients: Floats, order: Order = Order.GRADIENT) -> Point:
        return self.point(coefficients, self.problem.derivatives(coefficients, order))

    def point(self, coefficients: Floats, derivatives: Derivatives) -> Point:
        loss, gradient, hessian, curvature = derivatives
        pull = self.penalty.l2 * coefficients
        value = loss + 0.5 * float(np.vdot(pull, coefficients))
        if self.penalty.l1 is not None:
            value += float(np.abs(coefficients).dot(self.penalty.l1).sum())
        return Point(coefficients, value, loss, gradient + pull, hessian, curvature)

    def ridge_shape(self) -> Floats:
        """How the ridge couples the classes once the coefficients are centred across them."""
        count = self.problem.n_scores
        return np.eye(count) - (1 / count if count > 1 else 0)

    def system(self, hessian: Floats) -> Floats:
        """The matrix of Newton's equations for the movable coefficients."""
        l2, count = self.penalty.l2, self.problem.n_scores
        system = hessian.copy()
        if count == 1:
            system.ravel()[:: len(l2) + 1] += l2
        else:
            columns = np.arange(len(l2))
            blocks = system.reshape(count, len(l2), count, len(l2))
            blocks[:, columns, :, columns] += l2[:, None, None] * self.ridge_shape()
        return system if self.movable is None else system[np.ix_(self.movable, self.movable)]

    def restrict(self, gradient: Floats) -> Floats:
        """The right-hand side that goes with `system`."""
        return gradient if self.movable is None else gradient.take(self.movable)

    def expand(self, solution: Floats) -> Floats:
        """A solution of `system` as a step for all the coefficients."""
        if self.movable is None:
            return solution
        step = np.zeros(self.problem.shape)
        step.put(self.movable, solution)
        return self.project(step)

    def project(self, step: Floats) -> Floats:
        """Keep redundant columns at zero and classes summing to zero, in place."""
        if self.redundant:
            step[..., list(self.redundant)] = 0
        if step.ndim > 1:
            step -= step.mean(axis=0)
        return step
