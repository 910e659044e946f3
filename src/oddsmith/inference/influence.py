"""How much each row sways the fit."""

from typing import Any

import numpy as np

from oddsmith.functions import sigmoid, softmax, softplus
from oddsmith.inference.frames import Columns
from oddsmith.inference.leverage import FittedRows, Optimum
from oddsmith.inference.likelihood import Likelihood, negative_entropy


def influence(likelihood: Likelihood) -> Columns:
    """Leverage, Cook's distance and residuals of every row, in order."""
    optimum = Optimum.of(likelihood)
    pieces = likelihood.problem.source.map_reduce(
        lambda batch: [_diagnostics(rows) for rows in optimum.pieces(batch)]
    )
    return {name: np.concatenate([piece[name] for piece in pieces]) for name in pieces[0]}


def _diagnostics(rows: FittedRows) -> dict[str, Any]:
    """With more than two classes, residuals are sizes, and concern the row's own class."""
    scores, labels = rows.scores, rows.batch.labels
    if scores.ndim == 1:
        leverage, probability = rows.hat, sigmoid(scores)
        response, pearson = -rows.residuals / rows.weights, rows.pearson
        losses = labels * softplus(-scores) + (1 - labels) * softplus(scores)
        losses = np.maximum(losses + negative_entropy(labels), 0)
    else:
        own = labels, np.arange(len(labels))
        shares = softmax(scores, axis=0)
        leverage, probability = np.einsum("nkk->n", rows.hat), shares[own]
        response, pearson = -rows.residuals[own] / rows.weights, np.hypot.reduce(rows.pearson)
        losses = scores.max(axis=0) - scores[own] - np.log(shares.max(axis=0))
    return {
        "leverage": leverage,
        "cooks_distance": np.square(rows.pulls(rows.inflated(1.0))).mean(axis=0),
        "probability": probability,
        "response_residual": response,
        "pearson_residual": pearson,
        "deviance_residual": np.copysign(np.sqrt(2 * rows.weights * losses), response),
    }
