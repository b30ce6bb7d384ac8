"""`==` for result types, whose fields include arrays."""

from dataclasses import fields
from typing import Any

import numpy as np


class ValueEquality:
    """Compares the fields of a dataclass that is declared with `eq=False`. Instances are not hashable."""

    __slots__ = ()

    def __eq__(self: Any, other: Any) -> bool:
        if other.__class__ is not self.__class__:
            return NotImplemented
        names = [field.name for field in fields(self) if field.compare]
        return all(are_equal(getattr(self, name), getattr(other, name)) for name in names)


def are_equal(first: Any, second: Any) -> bool:
    """Compare arrays by shape and elements, with NaN equal to NaN, and lists and tuples item by item."""
    if isinstance(first, np.ndarray) and isinstance(second, np.ndarray):
        return np.array_equal(first, second, equal_nan=True)
    if isinstance(first, np.ndarray) or isinstance(second, np.ndarray):
        return False
    if isinstance(first, list | tuple) and isinstance(second, list | tuple):
        return len(first) == len(second) and all(map(are_equal, first, second))
    return bool(first == second)
