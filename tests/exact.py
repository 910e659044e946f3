"""The optimum in 120-digit arithmetic, by an active-set Newton method that shares no code."""

from decimal import Decimal, localcontext

import numpy as np

to_decimal = np.frompyfunc(lambda value: Decimal(float(value)), 1, 1)
exp = np.frompyfunc(lambda value: max(value, Decimal(-2000)).exp(), 1, 1)


class Exact:
    """A problem given an optimum by a vanishing doubt in its labels and a smaller ridge.

    Separated rows are those whose margins grow as the doubt shrinks.
    """

    def __init__(self, X, y, weights, offset, l1, l2, lower, upper):
        design = np.column_stack([np.ones(len(y)), X])[weights > 0]
        self.design, self.y = to_decimal(design), y[weights > 0]
        self.weights = to_decimal(weights[weights > 0])
        self.offset = to_decimal(offset[weights > 0])
        self.shape = (offset.shape[1], design.shape[1])
        self.l1, self.l2, self.lower, self.upper = (
            np.tile(to_decimal(np.r_[first, rest]), self.shape[0])
            for first, rest in ((0, l1), (0, l2), (-np.inf, lower), (np.inf, upper))
        )
        self.sizes = np.tile(
            to_decimal([min(c[c > 0], default=1) for c in abs(design).T]), self.shape[0]
        )

    def scores(self, point):
        scores = self.design.dot(point.reshape(self.shape).T) + self.offset
        return scores if self.shape[0] > 1 else np.column_stack([0 * scores, scores])

    def evaluate(self, point, ridge):
        scores = self.scores(point)
        scores -= scores.max(axis=1)[:, None]
        shares = exp(scores)
        totals = shares.sum(axis=1)
        losses = np.array([t.ln() for t in totals]) - (scores * self.targets).sum(axis=1)
        value = self.weights.dot(losses) / self.weights.sum()
        return value + ridge.dot(point**2) / 2 + self.l1.dot(abs(point)), shares / totals[:, None]

    def derivatives(self, point, ridge, p):
        weighted = self.design.T * (self.weights / self.weights.sum())
        classes = range(p.shape[1] - self.shape[0], p.shape[1])
        gradient = np.concatenate([weighted.dot(p[:, k] - self.targets[:, k]) for k in classes])
        blocks = [
            [(weighted * (p[:, k] * (int(k == m) - p[:, m]))).dot(self.design) for m in classes]
            for k in classes
        ]
        return gradient + ridge * point, np.block(blocks) + np.diag(ridge)

    def minimize(self, point, digits):
        count, doubt = max(self.shape[0], 2), Decimal(10) ** -digits
        self.targets = to_decimal(np.eye(count)[self.y]) * (1 - count * doubt) + doubt
        ridge = self.l2 + self.sizes**2 * Decimal("1e-85")
        value, p = self.evaluate(point, ridge)
        settled = False
        for _ in range(400):
            gradient, hessian = self.derivatives(point, ridge, p)
            signs = np.where(point == 0, np.where(gradient < 0, 1, -1), np.where(point > 0, 1, -1))
            slopes = gradient + self.l1 * signs
            held = ((point == 0) & (self.l1 > 0)) | (point == self.lower) | (point == self.upper)
            if settled:
                open_ = np.where(slopes < 0, point < self.upper, point > self.lower)
                wants = held & open_ & ((point != 0) | (slopes * signs < 0))
                if not (wants & (abs(slopes) > self.sizes * Decimal("1e-55"))).any():
                    return point
                held[np.argmax(np.where(wants, abs(slopes), 0))] = False
            step = 0 * point
            step[~held] = solve(hessian[np.ix_(~held, ~held)], -slopes[~held])
            settled = -slopes.dot(step) < Decimal("1e-70")
            point, value, p = self.search(point, step, signs, value, ridge)
        raise ArithmeticError("the exact optimum was not reached")

    def search(self, point, step, signs, value, ridge):
        lower = np.where(
            (self.l1 > 0) & (signs > 0), np.maximum(self.lower, Decimal(0)), self.lower
        )
        upper = np.where(
            (self.l1 > 0) & (signs < 0), np.minimum(self.upper, Decimal(0)), self.upper
        )
        ends = np.where(step > 0, upper, lower)
        limit = min(
            ((e - x) / s for e, x, s in zip(ends, point, step, strict=True) if s), default=1
        )

        def trial(length):
            moved = np.minimum(
                np.maximum(point + length * (1 + Decimal("1e-100")) * step, lower), upper
            )
            return moved, *self.evaluate(moved, ridge)

        length = min(Decimal(1), limit)
        while (best := trial(length))[1] > value + Decimal("1e-110"):
            length /= 8
        while 1 <= length < min(limit / 2, 8) and (longer := trial(2 * length))[1] < best[1]:
            best, length = longer, 2 * length
        return best

    def verdict(self, start):
        """("optimum", probabilities), or (kind of separation, None)."""
        with localcontext(prec=120):
            start = np.minimum(np.maximum(to_decimal(start.ravel()), self.lower), self.upper)
            first = self.minimize(start, 40)
            second = self.minimize(first, 44)
            if (self.margins(second) - self.margins(first)).max() < 0.01:
                return "optimum", self.evaluate(second, self.l2)[1].astype(float)
            unbounded = np.where(self.l1 + self.l2 > 0, 0, second)
            is_complete = (self.margins(unbounded) - self.margins(0 * second)).min() > 1e-9
            return "complete" if is_complete else "quasi", None

    def margins(self, point):
        scores = self.scores(point)
        margins = scores[np.arange(len(self.y)), self.y][:, None] - scores
        return margins[np.arange(scores.shape[1]) != self.y[:, None]].astype(float)


def solve(matrix, right):
    """Gaussian elimination, for a positive definite matrix."""
    rows = np.column_stack([matrix, right])
    for at in range(len(rows)):
        rows[at] /= rows[at, at]
        others = np.arange(len(rows)) != at
        rows[others] -= np.outer(rows[others, at], rows[at])
    return rows[:, -1]
