"""Which methods serve a problem, in which order, and how closely."""

from collections.abc import Callable
from math import inf, sqrt
from typing import NamedTuple

from oddsmith.arrays import Floats
from oddsmith.solvers.descent import Direction, descend
from oddsmith.solvers.dual.ascent import dual_start
from oddsmith.solvers.dual.row_space import WIDE_FROM
from oddsmith.solvers.l1.face import FaceNewton
from oddsmith.solvers.l1.proximal import ProximalNewton
from oddsmith.solvers.newton import Newton
from oddsmith.solvers.newton_cg import NewtonCg
from oddsmith.solvers.objective import Objective
from oddsmith.solvers.problem import Problem
from oddsmith.solvers.quasi_newton import FixedRate, GradientDescent, Lbfgs
from oddsmith.solvers.results import Solution, Status
from oddsmith.solvers.sampled import fit_sampled
from oddsmith.solvers.stochastic import Stochastic
from oddsmith.threads import serial_blas

SOLVERS = ("auto", "newton", "newton-cg", "lbfgs", "coordinate", "gd", "sgd", "adam")
HESSIAN_LIMIT = 8000
"""The most coefficients for which a Hessian is formed. It then takes 512 MB."""

TIGHT, CLOSE, WIDE, ROUGH = 1e-9, 2e-7, 7e-5, 2e-2
"""Default tolerances: for small problems, large ones, large wide ones, and SGD and Adam."""

_SMALL_ENTRIES = 1_000_000
_WIDE_FROM = 2000
_HESSIAN_PASSES = 15
_SHARED_HESSIAN = 1500
_SMALL_WORK = 2e7
_DUAL_THREADS = 3


class Options(NamedTuple):
    """How to minimise. None means the default for the method and the problem."""

    solver: str = "auto"
    tolerance: float | None = None
    max_iterations: int | None = None
    learning_rate: float | None = None
    batch_size: int = 64
    seed: int = 0


class Stage(NamedTuple):
    """A method, run from a start (or its own) for at most so many iterations.

    After `patience` iterations without convergence, separation is worth a check. `audit` is the
    tolerance at which an exact Newton step must confirm a method that cannot see flat directions.
    """

    run: Callable[[Floats | None, int], Solution]
    limit: int
    patience: int
    audit: float | None = None


def n_unknowns(problem: Problem) -> int:
    return max(problem.n_scores - 1, 1) * problem.source.n_columns


def is_small(problem: Problem) -> bool:
    return problem.source.entries * problem.n_scores <= _SMALL_ENTRIES


def _large_tolerance(problem: Problem) -> float:
    """A score's error is shared among the coefficients, so more of them allow a larger one."""
    unknowns = n_unknowns(problem)
    return WIDE if unknowns > _WIDE_FROM else CLOSE * sqrt(min(unknowns, 100))


def plan(objective: Objective, options: Options) -> list[Stage]:
    """The stages to try in turn; each takes over where the one before gives way."""
    problem, solver = objective.problem, options.solver
    small = is_small(problem)
    tolerance = options.tolerance or (TIGHT if small else CLOSE)
    if solver == "auto" and objective.penalty.is_smooth:
        return _smooth_plan(objective, options.tolerance)
    if solver in ("auto", "coordinate"):
        tolerance = tolerance if small else options.tolerance or _large_tolerance(problem)
        audit = tolerance if objective.penalty.is_smooth else None
        patience = 50 if small else 20
        sweeps = _stage(objective, ProximalNewton(tolerance), tolerance, 200, patience, audit)
        return [sweeps, _stage(objective, FaceNewton(), tolerance, 1000, patience)]
    if not objective.penalty.is_smooth:
        raise ValueError(
            f"solver={solver!r} cannot serve an L1 penalty or bounds; "
            "use solver='coordinate' or solver='auto'"
        )
    if solver == "newton":
        if (count := problem.n_scores * problem.source.n_columns) > HESSIAN_LIMIT:
            raise ValueError(
                f"solver='newton' serves up to {HESSIAN_LIMIT:,} coefficients, and this model "
                f"has {count:,}; use solver='newton-cg' or solver='auto'"
            )
        return [_newton(objective, tolerance)]
    if solver == "newton-cg":
        return [_stage(objective, NewtonCg(tolerance), tolerance, 500, 40, tolerance)]
    if solver == "lbfgs":
        return [_stage(objective, Lbfgs(), tolerance, 10_000, 300, tolerance)]
    if solver == "gd":
        return [_gradient_descent(objective, options.learning_rate, options.tolerance or CLOSE)]
    return [_stochastic(objective, options)]


def _smooth_plan(objective: Objective, asked: float | None) -> list[Stage]:
    problem, source = objective.problem, objective.problem.source
    small, unknowns = is_small(problem), n_unknowns(problem)
    tolerance = asked or (TIGHT if small else CLOSE)
    newton = _newton(objective, tolerance)
    dense = problem.at_hand.matrix.is_dense
    per_row = unknowns if dense else 20 * source.entries / source.n_rows * problem.n_scores
    # In multiplications at the speed of a matrix product; one pass costs about 90 for each entry.
    work = source.n_rows * per_row**2 + unknowns**3 / 3
    if work <= _SMALL_WORK:
        return [newton]
    factorable = problem.n_scores * source.n_columns <= HESSIAN_LIMIT
    passes = work / (source.entries * (90 + 10 * problem.n_scores) * (1 if dense else 3))
    # Without a penalty, only a factorisation can prove that the optimum is finite.
    unproven = (
        objective.penalty.free[problem.intercept :].any() and source.n_rows > source.n_columns
    )
    if source.whole is None:
        # Every reader or worker would hold a Hessian of its own, far larger than its sparse rows.
        if not (dense or unproven) and unknowns > _SHARED_HESSIAN:
            return [_stage(objective, NewtonCg(tolerance), tolerance, 500, 40)]
        if factorable and passes <= 100:
            return [newton]
    # A sample of rows that are already fewer than the columns has no Hessian to offer.
    is_wide = source.n_columns >= WIDE_FROM * source.n_rows
    if factorable and not is_wide and passes <= _HESSIAN_PASSES * (10 if unproven else 1):
        close = asked or _large_tolerance(problem)

        def run(start: Floats | None, limit: int) -> Solution:
            if passes > _HESSIAN_PASSES:
                # Products find the optimum sooner, and leave a sample's Hessian to prove it.
                start = _stage(objective, NewtonCg(close), close, 0, 0).run(start, 15).coefficients
            return fit_sampled(objective, start, close, limit)

        return [Stage(run, 60, 60), newton]
    tolerance = asked or (CLOSE / 2 if small else _large_tolerance(problem))
    if not factorable:
        return [_products(objective, tolerance, inf, 500, 40)]
    return [_products(objective, tolerance, 300 + 10 * passes, 100, 25), newton]


def _products(
    objective: Objective, tolerance: float, budget: float, limit: int, patience: int
) -> Stage:
    """Newton-CG, from the dual's start where there is one."""
    stage = _stage(objective, NewtonCg(tolerance, budget), tolerance, limit, patience)

    def run(start: Floats | None, iterations: int) -> Solution:
        if start is None and serial_blas.threads <= _DUAL_THREADS:
            start = dual_start(objective, tolerance)
        return stage.run(start, iterations)

    return stage._replace(run=run)


def _stage(
    objective: Objective,
    direction: Direction,
    tolerance: float,
    limit: int,
    patience: int,
    audit: float | None = None,
) -> Stage:
    def run(start: Floats | None, iterations: int) -> Solution:
        if start is None:
            start = objective.penalty.clip(objective.problem.null_coefficients())
        return descend(objective, direction, start, tolerance, iterations)

    return Stage(run, limit, patience, audit)


def _newton(objective: Objective, tolerance: float) -> Stage:
    is_quick = is_small(objective.problem) and n_unknowns(objective.problem) <= 100
    return _stage(objective, Newton(), tolerance, 1000, 50 if is_quick else 12)


def _gradient_descent(objective: Objective, rate: float | None, tolerance: float) -> Stage:
    if rate is None:
        return _stage(objective, GradientDescent(), tolerance, 50_000, 1000, tolerance)
    direction = FixedRate(rate)
    stage = _stage(objective, direction, tolerance, 50_000, 1000, tolerance)

    def run(start: Floats | None, iterations: int) -> Solution:
        solution = stage.run(start, iterations)
        return solution.with_status(Status.DIVERGED) if direction.diverged else solution

    return stage._replace(run=run)


def _stochastic(objective: Objective, options: Options) -> Stage:
    problem, tolerance = objective.problem, options.tolerance or ROUGH
    state = Stochastic(options.solver, options.learning_rate, options.batch_size, options.seed)

    def run(start: Floats | None, epochs: int) -> Solution:
        start = problem.null_coefficients() if start is None else start
        return state.run(objective, start, tolerance, epochs)

    epochs = max(50, 30_000 * options.batch_size // (problem.source.n_rows + options.batch_size))
    return Stage(run, epochs, epochs, tolerance)
