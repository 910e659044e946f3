"""Every named solver on one problem, scaled and unscaled: `python -m benchmarks.solvers`."""

import time
import warnings

import numpy as np

import oddsmith as od

from .generators import dense

SOLVERS = ["auto", "newton", "newton-cg", "lbfgs", "coordinate", "gd", "sgd", "adam"]


def measure(X, y, best, **settings):
    seconds = np.inf
    for _ in range(3):
        began = time.perf_counter()
        model = od.LogisticRegressor(**settings).fit(X, y)
        seconds = min(seconds, time.perf_counter() - began)
    error = np.abs(model.predict_proba(X) - best).max()
    return f"{model.convergence_.iterations:,} | {1000 * seconds:,.0f} ms | {error:.0e}"


def main():
    data = dense(50_000, 40)
    scaled, y = data["X"], data["y"]
    unscaled = (scaled + np.linspace(0, 20, 40)) * np.geomspace(1e-3, 1e5, 40)
    best = od.LogisticRegressor(solver="newton", tol=1e-12).fit(scaled, y).predict_proba(scaled)
    print("| Solver | Scaled: iterations | Time | Error | Unscaled: iterations | Time | Error |")
    print("|---|--:|--:|--:|--:|--:|--:|")
    warnings.simplefilter("error")
    for solver in SOLVERS:
        cells = [measure(X, y, best, solver=solver) for X in (scaled, unscaled)]
        print(f"| `{solver}` | {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main()
