"""Least-squares circles through the known points of many contours at once."""

from dataclasses import dataclass

import numpy as np

from core.utils.arrays import Bools, Floats, Points


@dataclass(frozen=True)
class CircleFitParameters:
    """Parameters of `fit_circles`."""

    min_point_count: int = 8
    """A contour with fewer known points has no circle."""
    max_error_gain: float = 12
    """Nor has one whose radius would change by more than this multiple of a smooth error in its points. That rejects
    a single arc of less than about 85°, but not two short arcs that face each other."""
    iteration_count: int = 4
    """The number of Gauss-Newton steps that remove the bias of the algebraic fit."""
    damping: float = 1e-9
    """It is added to the normal equations of the normalized points, which are singular for collinear ones."""


DEFAULT_CIRCLE_FIT_PARAMETERS = CircleFitParameters()


def fit_circles(
    points: Points, is_known: Bools, parameters: CircleFitParameters = DEFAULT_CIRCLE_FIT_PARAMETERS
) -> tuple[Points, Floats]:
    """Return the (contour,) centers and radii of the circles nearest to the (contour, point) `points` that `is_known`.

    Both are NaN where those points do not determine a circle.
    """
    known_counts = is_known.sum(1, keepdims=True)
    weights = is_known / known_counts.clip(1)
    means = (weights * points).sum(1, keepdims=True)
    scales = np.sqrt((weights * abs(points - means) ** 2).sum(1, keepdims=True))
    scales = np.where(scales > 0, scales, 1)
    normalized = (points - means) / scales

    def solve_linear(directions: Points, targets: Floats) -> tuple[Points, Floats]:
        """Fit a · `directions` + b to `targets`. Return the (contour, 1) vectors a, and the variance factors of b."""
        design = np.stack([directions.real, directions.imag, np.ones(directions.shape)], 1)
        weighted_design = design * weights[:, None]
        covariance = np.linalg.inv(weighted_design @ design.mT + parameters.damping * np.eye(3))
        solution = covariance @ (weighted_design @ targets[..., None])
        return solution[:, 0] + 1j * solution[:, 1], covariance[:, 2, 2]

    centers, radius_variances = solve_linear(2 * normalized, abs(normalized) ** 2)
    for _ in range(parameters.iteration_count):
        offsets = normalized - centers
        shifts, radius_variances = solve_linear(np.exp(1j * np.angle(offsets)), abs(offsets))
        centers = centers + shifts
    radii = (weights * abs(normalized - centers)).sum(1, keepdims=True)

    is_valid = (known_counts[:, 0] >= parameters.min_point_count) & (radius_variances < parameters.max_error_gain**2)
    return np.where(is_valid, (means + scales * centers)[:, 0], np.nan), np.where(
        is_valid, (scales * radii)[:, 0], np.nan
    )
