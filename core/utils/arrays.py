"""Type aliases for arrays, and small conversions."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

type Floats = NDArray[np.floating[Any]]
type Ints = NDArray[np.integer[Any]]
type Bools = NDArray[np.bool_]
type Pixels = NDArray[Any]
"""Intensities, in the dtype of the source file."""
type Points = NDArray[np.complexfloating[Any, Any]]
"""Points in a plane as complex numbers: column + 1j * row."""
type Triple = tuple[float, float, float]
"""One value each for z, y and x."""


def as_triple(point: Floats) -> Triple:
    """Convert the (3,) `point` to a tuple of Python floats."""
    z, y, x = np.asarray(point, float).tolist()
    return z, y, x


def subsample_uniformly[T](items: list[T], max_count: int) -> list[T]:
    """Return at most `max_count` of `items`, at evenly spaced indices from the first to the last."""
    indices = np.linspace(0, len(items) - 1, min(max_count, len(items))).round().astype(int)
    return [items[index] for index in indices]
