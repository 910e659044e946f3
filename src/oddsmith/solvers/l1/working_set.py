"""Which coefficients a proximal Newton step models."""

from typing import NamedTuple

import numpy as np

from oddsmith.arrays import Integers
from oddsmith.solvers.objective import Objective, Point


class WorkingSet(NamedTuple):
    """Increasing positions among the flattened coefficients, without the intercepts.

    `wanted` adds to `needed` some that may soon matter. The set is `complete` if it holds every
    coefficient that breaks its optimality condition.
    """

    needed: Integers
    wanted: Integers
    complete: bool


def working_set(objective: Objective, point: Point) -> WorkingSet:
    problem, penalty, coefficients = objective.problem, objective.penalty, point.coefficients
    # An urgency above 1 means that a zero coefficient wants to move.
    urgency = penalty.pulls(coefficients, point.gradient)
    urgency /= 0.0 if penalty.l1 is None else penalty.l1
    urgency[(coefficients != 0) | np.isnan(urgency)] = np.inf
    urgency[..., [0] * problem.intercept + list(objective.redundant)] = -1
    urgency = urgency.ravel()
    needed = np.flatnonzero(urgency > 1)
    if len(urgency) <= min(2 * len(needed) + 40, 1200, problem.source.n_rows / 5):
        return WorkingSet(needed, np.flatnonzero(urgency >= 0), True)
    # A sparse column costs little, while each dense one costs a read of all the rows.
    n_active = int(np.count_nonzero(urgency[needed] == np.inf))
    room = 2 * n_active + (100 if problem.at_hand.matrix.is_dense else 3000)
    size = min(room, len(needed) + len(needed) // 5 + 20)
    wanted = needed if len(needed) >= size else np.flatnonzero(urgency > 0.5)
    if len(wanted) > size:
        wanted = np.sort(wanted[np.argpartition(urgency[wanted], -size)[-size:]])
    complete = len(needed) <= room
    return WorkingSet(needed if complete else wanted, wanted, complete)


def holds(held: Integers, needed: Integers) -> bool:
    """Whether the increasing positions `held` include all of `needed`."""
    places = held.searchsorted(needed)
    return bool((places < len(held)).all() and (held[places] == needed).all())
