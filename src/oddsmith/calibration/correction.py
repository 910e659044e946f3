"""What every correction shares: checked input, and a state of plain data."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike

from oddsmith.arrays import Floats
from oddsmith.errors import NotFittedError, listing
from oddsmith.metrics.inputs import Rows, binary_rows, probabilities, require_both_classes


class Correction(ABC):
    """A map from a model's probabilities to better ones."""

    kind: ClassVar[str]
    """The name under which the correction is saved."""

    _fields: ClassVar[dict[str, type]]
    """Each saved field, a float or a list of floats. Its attribute adds an underscore."""

    def _binary(self, p: Floats) -> Floats:
        """Correct a vector of P(y = 1)."""
        corrected: Floats = self._classes(np.stack([1 - p, p], axis=1))[:, 1]
        return corrected

    def _classes(self, p: Floats) -> Floats:
        """Correct a matrix with a column for each class."""
        if p.shape[1] != 2:
            raise ValueError(
                f"p has {p.shape[1]} columns, but {type(self).__name__} corrects two classes; "
                "use Temperature for more"
            )
        corrected = self._binary(p[:, 1])
        return np.stack([1 - corrected, corrected], axis=1)

    @abstractmethod
    def _fault(self) -> str | None:
        """What, if anything, is wrong with fields that are each of the right type."""

    def _require_fitted(self) -> None:
        if not all(hasattr(self, f"{field}_") for field in self._fields):
            raise NotFittedError(f"this {type(self).__name__} is not fitted; call fit(p, y) first")

    def transform(self, p: ArrayLike) -> Any:
        """The corrected probabilities: a float for one, else an array."""
        self._require_fitted()
        values = probabilities(p)
        with np.errstate(under="ignore"):
            if values.ndim == 2:
                return self._classes(values)
            corrected = self._binary(np.atleast_1d(values))
        return corrected if values.ndim else float(corrected[0])

    def to_dict(self) -> dict[str, Any]:
        """The state as JSON-ready data, which `from_dict` reads back exactly."""
        self._require_fitted()
        state = {name: np.asarray(getattr(self, f"{name}_")).tolist() for name in self._fields}
        return {"kind": self.kind, **state}

    @classmethod
    def from_dict(cls, state: Mapping[str, Any]) -> Self:
        """Rebuild a correction from `to_dict`'s data, or raise `ValueError` if that is damaged."""
        names = ["kind", *cls._fields]
        if not isinstance(state, Mapping) or set(state) != set(names) or state["kind"] != cls.kind:
            raise ValueError(f"a saved {cls.kind!r} correction has the fields {listing(names)}")
        correction = cls.__new__(cls)
        for name, shape in cls._fields.items():
            value = state[name]
            items = value if shape is list and isinstance(value, list) else [value]
            if (shape is list) != isinstance(value, list) or not all(map(_is_number, items)):
                wanted = "a list of finite numbers" if shape is list else "a finite number"
                raise ValueError(f"the correction's {name} is {value!r:.60}; it must be {wanted}")
            setattr(
                correction, f"{name}_", np.array(value, float) if shape is list else float(value)
            )
        if fault := correction._fault():
            raise ValueError(f"the saved {cls.kind!r} correction is damaged: {fault}")
        return correction

    def __repr__(self) -> str:
        state = {name: getattr(self, f"{name}_", None) for name in self._fields}
        shown = [
            f"{name}={np.array2string(np.asarray(value), precision=4, threshold=8, separator=', ')}"
            for name, value in state.items()
            if value is not None
        ]
        return f"{type(self).__name__}({', '.join(shown)})"


def both_classes(p: ArrayLike, y: ArrayLike, sample_weight: ArrayLike | None) -> Rows:
    """Checked binary rows to learn a correction from."""
    values = probabilities(p)
    rows = binary_rows(y, values[:, 1] if values.shape[1:] == (2,) else values, sample_weight)
    require_both_classes(rows, "a correction")
    return rows


def _is_number(value: object) -> bool:
    return isinstance(value, int | float) and not isinstance(value, bool) and abs(value) < 1e308
