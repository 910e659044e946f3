"""Compiled coordinate descent on a quadratic model with a penalty and bounds.

`terms` has one row for each coordinate: its L1 weight, its L2 weight and its two bounds.
Columns are compressed; with `indices` None they are dense, and Numba drops the other branch.
"""

from oddsmith.arrays import Floats, Integers
from oddsmith.jit import compiled


@compiled
def _best(value: float, slope: float, curvature: float, terms: Floats, at: int) -> float:
    """The minimiser along one coordinate, for the loss's `slope` and `curvature` at `value`."""
    pull = curvature * value - slope
    size = abs(pull) - terms[at, 0]
    total = curvature + terms[at, 1]
    if total <= 0:
        return value if pull != 0 or terms[at, 0] == 0 else 0.0
    best = 0.0 if size <= 0 else (size if pull > 0 else -size) / total
    return float(min(max(best, terms[at, 2]), terms[at, 3]))


@compiled
def sweep_gram(
    gram: Floats, slopes: Floats, values: Floats, terms: Floats, sweeps: int, share: float
) -> bool:
    """Sweep until the moves still to come are about `share` of those made. Says if they were.

    `values` and the model's `slopes` are updated in place.
    """
    first = previous = 0.0
    for sweep in range(sweeps):
        gain = 0.0
        for at in range(len(values)):
            best = _best(values[at], slopes[at], gram[at, at], terms, at)
            move = best - values[at]
            if move != 0:
                values[at] = best
                gain += move * move * (gram[at, at] + terms[at, 1])
                for other in range(len(values)):
                    slopes[other] += move * gram[at, other]
        if gain == 0:
            return True
        first += gain
        if sweep and gain < previous and gain <= share**2 * first * (1 - gain / previous):
            return True
        previous = gain
    return False


@compiled
def column_moments(
    starts: Integers,
    indices: Integers | None,
    data: Floats,
    places: Integers,
    weights: Floats,
    squares: Floats,
    sums: Floats,
) -> None:
    """For each place (class, column), the sums of `weights[class]` times x squared and times x."""
    for at in range(len(places)):
        weight = weights[places[at, 0]]
        start, stop = starts[places[at, 1]], starts[places[at, 1] + 1]
        square = total = 0.0
        for entry in range(start, stop):
            row = entry - start if indices is None else indices[entry]
            product = data[entry] * weight[row]
            total += product
            square += product * data[entry]
        squares[at], sums[at] = square, total


@compiled
def sweep_columns(
    starts: Integers,
    indices: Integers | None,
    data: Floats,
    places: Integers,
    order: Integers,
    own: Floats,
    shared: Floats | None,
    links: Floats,
    curvatures: Floats,
    slopes: Floats,
    terms: Floats,
    values: Floats,
    moves: Floats,
    mean_moves: Floats,
    link_moves: Floats,
) -> float:
    """One sweep over the coordinates in `order`; returns the sum of their squared moves.

    A row's curvature is `diag(own) - outer(shared, shared)`, and the intercepts' response takes
    `links @ links.T` from the Hessian. `moves` are the changes in the scores so far, and
    `mean_moves` and `link_moves` their products with `shared` and `links`.
    """
    gain = 0.0
    for at in order:
        weight, moved = own[places[at, 0]], moves[places[at, 0]]
        start, stop = starts[places[at, 1]], starts[places[at, 1] + 1]
        slope = slopes[at]
        for entry in range(start, stop):
            row = entry - start if indices is None else indices[entry]
            change = weight[row] * moved[row]
            if shared is not None:
                change -= shared[places[at, 0], row] * mean_moves[row]
            slope += data[entry] * change
        for link in range(len(link_moves)):
            slope -= links[at, link] * link_moves[link]
        best = _best(values[at], slope, curvatures[at], terms, at)
        move = best - values[at]
        if move != 0:
            values[at] = best
            gain += move * move * (curvatures[at] + terms[at, 1])
            for link in range(len(link_moves)):
                link_moves[link] += move * links[at, link]
            for entry in range(start, stop):
                row = entry - start if indices is None else indices[entry]
                moved[row] += move * data[entry]
                if shared is not None:
                    mean_moves[row] += move * data[entry] * shared[places[at, 0], row]
    return gain
