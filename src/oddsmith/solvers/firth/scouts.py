"""Rough climbs of Firth's objective from many starts at once, on a few rows."""

import numpy as np

from oddsmith.arrays import Floats
from oddsmith.solvers.information import variances_and_tilts

_STEPS = 40
_MOVED_ROWS = 6


class Scouts:
    """Rows around a known maximum, in units where the information there is the identity.

    A place moves the scores by `place @ white[:free]`, so the other axes are held.
    """

    def __init__(
        self, white: Floats, free: int, scores: Floats, labels: Floats, weights: Floats
    ) -> None:
        self.white, self.axes, self.scores = white, white[:free], scores
        self.labels, self.weights = labels, weights
        self.potentials = weights * np.square(white).sum(axis=0)
        self.leverages = self.potentials * variances_and_tilts(scores)[0]

    def starts(self, calm: Floats, count: int) -> Floats:
        """Places where other rows than now lie near the boundary. `calm` has the least scores."""
        axes, scores, signs = self.axes, self.scores, 2 * self.labels - 1
        variances = np.square(axes).sum(axis=0) + 1e-300
        gains = np.log1p(self.potentials / 4 - self.leverages) - scores**2 / variances
        moves = []
        for row in np.argsort(-np.where(np.abs(scores) > 2, gains, -np.inf))[:_MOVED_ROWS]:
            moves.append(-axes[:, row] * scores[row] / variances[row])
        for row in np.argsort(-self.leverages)[:_MOVED_ROWS]:
            moves.append(axes[:, row] * signs[row] * 3 / np.sqrt(variances[row]))
        moves += [calm * (1 - stretch) for stretch in (0, 0.4, 2, 4, 10, 40)]
        # The rest put a few rows, mostly ones near the boundary, just on their own side of it.
        random = np.random.default_rng(0)
        shape = max(count - len(moves), 0), len(scores)
        distances = np.log1p(np.abs(scores)) * random.uniform(0, 2, (shape[0], 1))
        chosen = np.argsort(distances + random.gumbel(size=shape))[:, : len(axes) + 1]
        targets = signs[chosen] * random.uniform(0, 3, chosen.shape) - scores[chosen]
        drawn = np.einsum("mfr,mr->mf", np.linalg.pinv(axes.T[chosen]), targets)
        return np.concatenate([moves, drawn])

    def best(self, starts: Floats) -> Floats | None:
        """The end of the best climb, if it is better than the known maximum or nearly so."""
        known = self._evaluate(0 * starts[:1])[0][0]
        places, lengths = starts, np.ones(len(starts))
        values, steps, gains = self._evaluate(places)
        record, found = known + 0.01, None
        for _ in range(_STEPS):
            away = np.square(places).sum(axis=1) > 0.1
            if away.any() and values[leader := np.where(away, values, np.inf).argmin()] < record:
                record, found = values[leader], places[leader]
            going = away & np.isfinite(values) & (lengths > 1e-7) & (gains > 1e-4)
            # A climb that has nearly ended far below the known maximum will not overtake it.
            going &= values - 300 * gains < known
            if not going.any():
                break
            places, values, steps, gains, lengths = (
                part[going] for part in (places, values, steps, gains, lengths)
            )
            trials = places + lengths[:, None] * steps
            results = self._evaluate(trials)
            better = results[0] < values
            for kept, new in zip((places, values, steps, gains), (trials, *results), strict=True):
                kept[better] = new[better]
            lengths = np.where(better, np.minimum(2 * lengths, 1.6), lengths / 4)
        return found

    def _evaluate(self, places: Floats) -> tuple[Floats, Floats, Floats]:
        """The objective, a descending step, and the slope along it, for each place."""
        white, axes, weights = self.white, self.axes, self.weights
        scores = places.dot(axes) + self.scores
        variances, tilts = variances_and_tilts(scores)
        curvature = variances * weights
        information = _guarded((white * curvature[:, None]) @ white.T)
        leverages = np.einsum("mpn,pn->mn", np.linalg.inv(information) @ white, white) * curvature
        losses = np.maximum(scores, 0) - scores * self.labels - np.log(0.5 + np.abs(tilts))
        values = losses.dot(weights) - np.linalg.slogdet(information)[1] / 2
        gradients = (weights * (tilts + 0.5 - self.labels) + leverages * tilts).dot(axes.T)
        bound = _guarded((axes * (curvature + np.abs(leverages) * variances)[:, None]) @ axes.T)
        steps = -np.linalg.solve(bound, gradients[..., None])[..., 0]
        gains = -(steps * gradients).sum(axis=1)
        # Saturation makes a step far too long, so none may move a score by much more than its size.
        reach = (np.abs(steps.dot(axes)) / (4 + np.abs(scores))).max(axis=1, keepdims=True)
        return values, steps / np.maximum(reach, 1), gains


def _guarded(matrices: Floats) -> Floats:
    """The matrices, kept from being singular."""
    matrices[~np.isfinite(matrices).all(axis=(1, 2))] = 0
    diagonals = np.einsum("mpp->mp", matrices)
    diagonals += 1e-13 * diagonals + 1e-200
    return matrices
