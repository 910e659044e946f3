"""Compiled coordinate descent on a quadratic model with a penalty and bounds.

`terms` has one row for each coordinate: its L1 weight, its L2 weight and its two bounds.
Columns are compressed; with `indices` None they are dense, and Numba drops the other branch.
"""

from oddsmith.arrays import Floats, Integers
from oddsmith.jit import compiled, vectorized


@compiled
def _best(value: float, slope: float, curvature: float, terms: Floats, at: int) -> float:
    """The minimiser along one coordinate, for the loss's `slope` and `curvature` at `value`."""
    pull = curvature * value - slope
    size = abs(pull) - terms[at, 0]
    total = curvature + terms[at, 1]
    if total <= 0:
        return value if pull != 0 or terms[at, 0] == 0 else 0.0
    # A twin of an active column ties with its threshold, and rounding must not let it in.
    best = 0.0 if size <= 1e-10 * terms[at, 0] else (size if pull > 0 else -size) / total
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


@vectorized
def _dense_dot(left: Floats, right: Floats) -> float:
    total = 0.0
    for at in range(len(left)):
        total += left[at] * right[at]
    return total


@compiled
def _sparse_dot(data: Floats, indices: Integers, vector: Floats) -> float:
    """Two sums at once hide the latency of each addition."""
    half = len(data) // 2
    first = data[-1] * vector[indices[-1]] if len(data) % 2 else 0.0
    second = 0.0
    later_data, later_indices = data[half:], indices[half:]
    for at in range(half):
        first += data[at] * vector[indices[at]]
        second += later_data[at] * vector[later_indices[at]]
    return float(first + second)


@compiled
def column_moments(
    starts: Integers,
    indices: Integers | None,
    data: Floats,
    places: Integers,
    weights: Floats,
    out: Floats,
) -> None:
    """For each place (class, column): the sums of x and of its square, times `weights[class]`,
    and the largest square."""
    for at in range(len(places)):
        weight = weights[places[at, 0]]
        start, stop = starts[places[at, 1]], starts[places[at, 1] + 1]
        total = square = largest = 0.0
        for entry in range(start, stop):
            product = data[entry] * weight[entry - start if indices is None else indices[entry]]
            total += product
            square += product * data[entry]
            largest = max(largest, data[entry] * data[entry])
        out[at, 0], out[at, 1], out[at, 2] = total, square, largest


@compiled
def sweep_columns(
    starts: Integers,
    indices: Integers | None,
    data: Floats,
    places: Integers,
    order: Integers,
    own: Floats,
    shares: Floats | None,
    links: Floats,
    curvatures: Floats,
    slopes: Floats,
    terms: Floats,
    values: Floats,
    changes: Floats,
    link_moves: Floats,
) -> float:
    """One sweep over the coordinates in `order`, class by class; gives their summed squared moves.

    `changes` are those of the residuals so far. A move of one class's score changes its own
    residual by `own`, and takes that amount from the other classes in proportion to `shares`.
    The intercepts' response takes `links @ links.T` from the Hessian, through `link_moves`.
    """
    gain, position = 0.0, 0
    for label in range(len(own)):
        weight, changed = own[label], changes[label]
        before = changed if shares is None else changed.copy()
        while position < len(order) and places[order[position], 0] == label:
            at = order[position]
            position += 1
            start, stop = starts[places[at, 1]], starts[places[at, 1] + 1]
            slope = slopes[at] - _dense_dot(links[at], link_moves)
            if indices is None:
                slope += _dense_dot(data[start:stop], changed)
            else:
                slope += _sparse_dot(data[start:stop], indices[start:stop], changed)
            best = _best(values[at], slope, curvatures[at], terms, at)
            move = best - values[at]
            if move == 0:
                continue
            values[at] = best
            gain += move * move * (curvatures[at] + terms[at, 1])
            for link in range(len(link_moves)):
                link_moves[link] += move * links[at, link]
            for entry in range(start, stop):
                row = entry - start if indices is None else indices[entry]
                changed[row] += move * data[entry] * weight[row]
        if shares is not None:
            for row in range(len(changed)):
                before[row] = (changed[row] - before[row]) / shares[1, label, row]
            for other in range(len(own)):
                if other != label:
                    for row in range(len(changed)):
                        changes[other, row] -= before[row] * shares[0, other, row]
    return gain
