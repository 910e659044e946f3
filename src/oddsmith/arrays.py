"""Names for the array types that the package passes around."""

from typing import Any, TypeAlias

import numpy as np

Array: TypeAlias = np.ndarray[Any, Any]
"""A NumPy array. Signatures use the aliases below to say what it holds."""

Floats: TypeAlias = Array
Integers: TypeAlias = Array
Booleans: TypeAlias = Array
