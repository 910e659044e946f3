"""Giving a deployed model a correction for its probabilities."""

from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from oddsmith.arrays import Array, Floats
from oddsmith.calibration import BaseRate, Isotonic, Platt, Temperature
from oddsmith.checks import require_choice
from oddsmith.tables.classes import by_class
from oddsmith.tables.scoring import Scored, Scorer

_METHODS: dict[str, type[Platt | Isotonic | Temperature]] = {
    "platt": Platt,
    "isotonic": Isotonic,
    "temperature": Temperature,
}


def calibrated(scorer: Scorer, method: str | None, parts: Iterable[Scored]) -> Scorer:
    """The model with a correction learned from labelled rows, in place of any that it had."""
    method = method or ("platt" if scorer.is_binary else "temperature")
    require_choice("method", method, tuple(_METHODS) if scorer.is_binary else ("temperature",))
    plain = replace(scorer, correction=None, base_rate=None)
    scores, labels, weights = map(np.concatenate, zip(*map(observations, parts), strict=True))
    totals = np.bincount(labels, weights, len(scorer.classes))
    if not totals.all():
        raise ValueError(
            f"no usable row is of class {scorer.classes[totals.argmin()]!r}; "
            "a correction needs rows of every class"
        )
    correction = _METHODS[method]().fit(plain.probabilities(scores), labels, weights)
    return replace(plain, correction=correction, shares=totals / totals.sum())


def observations(scored: Scored) -> tuple[Floats, Array, Floats]:
    """The scores, classes and weights of labelled rows. Counts give a row for each outcome."""
    encoded = scored.encoded
    assert encoded.labels is not None
    scores, labels = scored.scores[encoded.rows], encoded.labels
    weights = np.ones(len(labels)) if encoded.weights is None else encoded.weights
    if encoded.trials is not None:
        weights = np.concatenate([weights * labels, weights * (encoded.trials - labels)])
        scores, labels = np.tile(scores, 2), np.repeat([1, 0], len(labels))
    kept = (weights > 0) & ~np.isnan(scores if scores.ndim == 1 else scores[:, 0])
    return scores[kept], labels[kept], weights[kept]


def with_base_rate(scorer: Scorer, rate: Any) -> Scorer:
    """The model for a population with this event rate, or with these shares of the classes."""
    if isinstance(rate, Mapping):
        shares = by_class(scorer.design.outcome, rate)
        rate = [shares.get(label, 0.0) for label in scorer.classes]
    return replace(scorer, base_rate=None if rate is None else BaseRate(scorer.shares, rate))
