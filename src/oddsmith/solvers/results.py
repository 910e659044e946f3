"""What a solver returns."""

from enum import StrEnum
from typing import Any, NamedTuple

from oddsmith.arrays import Floats


class Status(StrEnum):
    """Why a solver stopped."""

    CONVERGED = "converged"
    ITERATION_LIMIT = "iteration limit"
    STALLED = "stalled"
    DIVERGED = "diverged"
    SEPARATED = "separated"
    NOT_FINITE = "not finite"


class Iteration(NamedTuple):
    """The state before one step. `optimality` is how far that step moves a typical score."""

    iteration: int
    objective: float
    optimality: float
    seconds: float


class Convergence(NamedTuple):
    """What ran, and how close it got.

    Attributes
    ----------
    solver : str
        The method, or the methods in the order in which they ran.
    status : str
        "converged", "iteration limit" or "stalled".
    optimality : float
        The estimated distance of a typical row's score from its value at the optimum.
    objective : float
        The final value of the objective.
    history : tuple of Iteration
    """

    solver: str
    status: Status
    optimality: float
    objective: float
    history: tuple[Iteration, ...]

    @property
    def converged(self) -> bool:
        return self.status is Status.CONVERGED

    @property
    def iterations(self) -> int:
        return len(self.history)

    def then(self, later: "Convergence") -> "Convergence":
        """This run followed by another."""
        count, seconds = len(self.history), self.history[-1].seconds if self.history else 0.0
        continued = (
            step._replace(iteration=step.iteration + count, seconds=step.seconds + seconds)
            for step in later.history
        )
        same = self.solver.endswith(later.solver)
        name = self.solver if same else f"{self.solver}, then {later.solver}"
        return later._replace(solver=name, history=(*self.history, *continued))

    def __repr__(self) -> str:
        return (
            f"Convergence(solver={self.solver!r}, status={self.status.value!r}, "
            f"iterations={self.iterations}, optimality={self.optimality:.2g}, "
            f"objective={self.objective:.12g})"
        )


class Separation(NamedTuple):
    """A verdict on separation.

    Attributes
    ----------
    kind : {None, "complete", "quasi"}
    columns : list
        The columns that separate, in their own order.
    """

    kind: str | None
    columns: list[Any]


class Solution(NamedTuple):
    """Coefficients of the problem's centred design, and how they were reached.

    `finite` is whether the run itself proved that a finite optimum exists, and `undecided`
    whether the check for separation had to give up. Positions in
    `redundant` and `separation` count the design's columns, the intercept included.
    """

    coefficients: Floats
    convergence: Convergence
    finite: bool = False
    redundant: tuple[int, ...] = ()
    separation: Separation | None = None
    undecided: bool = False

    def with_status(self, status: Status) -> "Solution":
        return self._replace(convergence=self.convergence._replace(status=status))

    def then(self, later: "Solution") -> "Solution":
        record = self.convergence.then(later.convergence)
        return later._replace(convergence=record, undecided=self.undecided)
