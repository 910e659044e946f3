"""From rows and coefficients to scores and their links, on our threads."""

from collections.abc import Callable
from typing import Any

import numpy as np

from oddsmith.arrays import Floats
from oddsmith.matrices import Block
from oddsmith.models.features import require_finite
from oddsmith.sources.source import row_spans
from oddsmith.threads import thread_map


def linear_outputs(
    block: Block,
    intercept: Any,
    coef: Floats,
    link: Callable[[Floats], Any] | None = None,
    offset: Floats | None = None,
    names: list[str] | None = None,
    first_row: int = 0,
) -> Any:
    """`link` of the scores, with rows first. A score that is not finite is an error."""
    intercept = np.asarray(intercept)[..., None]

    def outputs(span: slice) -> Any:
        part = block if span.stop - span.start == block.shape[0] else block.rows(span)
        scores = part.matmul(coef)
        scores += intercept if offset is None else intercept + offset[..., span]
        if not np.isfinite(scores).all():
            _refuse_scores(part, scores, names, first_row + span.start)
        return (scores if link is None else link(scores)).T

    spans = row_spans(block, 1 << 20)
    with np.errstate(all="ignore"):
        return outputs(spans[0]) if len(spans) == 1 else np.concatenate(thread_map(outputs, spans))


def _refuse_scores(part: Block, scores: Floats, names: list[str] | None, first_row: int) -> None:
    require_finite(part, names, first_row)
    row = first_row + int(np.argmin(np.isfinite(np.atleast_2d(scores)).all(axis=0)))
    raise OverflowError(f"the score of row {row} overflows; check the units of its values")
