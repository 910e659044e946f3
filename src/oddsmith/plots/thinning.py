"""A bounded choice of points that looks the same as all of them."""

from itertools import pairwise

import numpy as np

from oddsmith.arrays import Floats, Integers

MOST_POINTS = 1500
_CELLS = (80, 50)


def thin_curve(x: Floats, y: Floats) -> tuple[Floats, Floats]:
    """Keep the first, last, lowest and highest point in each narrow band of rising `x`."""
    if len(x) <= MOST_POINTS:
        return x, y
    bands = np.searchsorted(x, np.linspace(x[0], x[-1], MOST_POINTS // 4, endpoint=False))
    kept = set()
    for start, stop in pairwise(np.unique([*bands, len(x)]).tolist()):
        band = y[start:stop]
        kept |= {start, stop - 1, start + int(band.argmin()), start + int(band.argmax())}
    index = sorted(kept)
    return x[index], y[index]


def thin_cloud(x: Floats, y: Floats) -> tuple[Floats, Floats]:
    """Keep one point in each cell of a grid about as fine as a marker, so no outlier is lost."""
    if len(x) <= MOST_POINTS:
        return x, y
    across, up = (
        ((values - values.min()) / (np.ptp(values) or 1) * (cells - 1)).astype(np.intp)
        for values, cells in zip((x, y), _CELLS, strict=True)
    )
    chosen = np.full(_CELLS, -1)
    chosen[across, up] = np.arange(len(x))
    index = chosen[chosen >= 0]
    return x[index], y[index]


def sample(count: int, most: int = MOST_POINTS) -> Integers:
    """All `count` positions, or the same random `most` of them on every call."""
    if count <= most:
        return np.arange(count)
    return np.sort(np.random.default_rng(0).choice(count, most, replace=False))


def largest(values: Floats, most: int) -> Integers:
    """The positions of the `most` largest values, largest first and NaN last."""
    chosen = np.argpartition(-values, most)[:most] if len(values) > most else np.arange(len(values))
    order: Integers = chosen[np.lexsort((chosen, -values[chosen]))]
    return order
