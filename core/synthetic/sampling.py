"""Random draws that the phantom generator and the training examples have in common."""

import numpy as np

type Bounds = tuple[float, float]
"""The lower and the upper bound of a distribution."""

_MAX_ANGLE_RAD = 7
"""Slightly more than a full turn. Any other value would change every seeded phantom."""


def sample_log_uniform(rng: np.random.Generator, low: float, high: float) -> float:
    """Return a value between `low` and `high` whose logarithm is uniformly distributed."""
    return float(np.exp(rng.uniform(np.log(low), np.log(high))))


def sample_angle(rng: np.random.Generator) -> float:
    """Return an angle in radians that is roughly uniform around the circle."""
    return rng.uniform(0, _MAX_ANGLE_RAD)
