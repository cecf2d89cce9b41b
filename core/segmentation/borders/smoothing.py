"""Uncertainty-weighted smoothing of decoded states."""

import numpy as np
from scipy.linalg import solveh_banded

from core.utils.arrays import Floats


def smooth_rows(values: Floats, weights: Floats, stiffness: float) -> Floats:
    """Return the x that minimizes sum(weights * (x - values)²) + stiffness * sum(diff(x)²) along the last axis."""
    # Each row's system is tridiagonal. With no coupling between rows, so is the concatenation of all of them.
    coupling = np.full(values.shape, stiffness)
    coupling[..., 0] = 0
    coupling = coupling.ravel()
    diagonal = weights.ravel() + coupling + np.roll(coupling, -1)
    return solveh_banded([-coupling, diagonal], (weights * values).ravel()).reshape(values.shape)


def smooth_periodic_rows(values: Floats, weights: Floats, stiffness: float) -> Floats:
    """Apply `smooth_rows` to three periods of each row, and return the middle one, which has no seam."""
    smoothed = smooth_rows(np.tile(values, 3), np.tile(weights, 3), stiffness)
    return np.split(smoothed, 3, -1)[1]
