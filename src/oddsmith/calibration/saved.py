"""Reading back a correction of any kind."""

from collections.abc import Mapping
from typing import Any

from oddsmith.calibration.base_rate import BaseRate
from oddsmith.calibration.correction import Correction
from oddsmith.calibration.isotonic import Isotonic
from oddsmith.calibration.platt import Platt
from oddsmith.calibration.temperature import Temperature
from oddsmith.errors import listing

_CORRECTIONS: tuple[type[Correction], ...] = (Platt, Isotonic, Temperature, BaseRate)


def from_dict(state: Mapping[str, Any]) -> Correction:
    """The correction whose `to_dict` gave `state`. Damaged data raise `ValueError`.

    >>> from_dict({"kind": "base_rate", "factors": [3, 1]}).transform(0.5)
    0.25
    """
    kind = state.get("kind") if isinstance(state, Mapping) else None
    for correction in _CORRECTIONS:
        if correction.kind == kind:
            return correction.from_dict(state)
    kinds = listing([correction.kind for correction in _CORRECTIONS])
    raise ValueError(f"the correction's kind is {kind!r:.60}; it must be one of {kinds}")
