"""Curves in space, as (point, 3) arrays."""

import numpy as np
from scipy.interpolate import make_smoothing_spline

from core.geometry.frames import normalize_vectors
from core.utils.arrays import Floats

MIN_SMOOTHED_POINT_COUNT = 5
"""`smooth_without_shrinking` needs this many points."""


def compute_arc_lengths(polyline: Floats) -> Floats:
    """Return the cumulative length of `polyline` at each point."""
    return np.append(0, np.linalg.norm(np.diff(polyline, axis=0), axis=1).cumsum())


def compute_curvature(polyline: Floats) -> Floats:
    """Return the curvature of `polyline` at each point."""
    tangents = np.gradient(polyline, axis=0)
    turning_rates = np.linalg.norm(np.gradient(normalize_vectors(tangents), axis=0), axis=1)
    return turning_rates / np.linalg.norm(tangents, axis=1).clip(1e-9)


def interpolate_rows(positions: Floats, known_positions: Floats, rows: Floats) -> Floats:
    """Interpolate the (known position, column) `rows` linearly. `known_positions` ascend. The ends are repeated."""
    return np.stack([np.interp(positions, known_positions, column) for column in rows.T], 1)


def smooth_without_shrinking(
    polyline: Floats, sigma: float, weights: Floats | None = None, *, is_ring: bool = False
) -> Floats:
    """Fit a smoothing spline to `polyline`, over about `sigma` points and with the (point,) `weights`.

    Unlike a Gaussian filter, it hardly tightens a bend. If `is_ring`, the last point repeats the first.
    """
    point_count = len(polyline)
    weights = np.ones(point_count) if weights is None else weights
    indices = np.arange(1 - point_count, 2 * point_count - 1) if is_ring else np.arange(point_count)
    period = point_count - 1 if is_ring else point_count
    spline = make_smoothing_spline(indices, polyline[indices % period], weights[indices % period], lam=sigma**4 / 4)
    return spline(np.arange(point_count))
