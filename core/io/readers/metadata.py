"""Interpreting the metadata values that several formats record."""

from collections.abc import Iterable
from math import inf


def is_reflection(scales: Iterable[float]) -> bool:
    """Return whether the signed `scales` of the spatial axes mirror the image. Two negative ones are a rotation."""
    return sum(1 for scale in scales if scale < 0) % 2 == 1


def parse_positive_number(value: str | float | None) -> float | None:
    """Return `value` as a number, or None if it is missing or is a placeholder, such as 0, -1 or a word."""
    try:
        number = float(value or 0)
    except ValueError:
        return None
    return number if 0 < number < inf else None
