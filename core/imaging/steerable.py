"""Steerable derivatives of a Gaussian, and the edge strength that the optimal surface follows."""

from dataclasses import dataclass
from math import comb

import numpy as np
from scipy.ndimage import gaussian_filter

from core.utils.arrays import Floats


@dataclass(frozen=True, kw_only=True)
class WallEdgeParameters:
    """Which edges of a polar image count as borders of the wall."""

    tilts_deg: tuple[float, ...] = (-45, -22.5, 0, 22.5, 45)
    """The angles from the radial direction at which the derivative is evaluated. The strongest response counts."""


DEFAULT_WALL_EDGE_PARAMETERS = WallEdgeParameters()


def compute_steered_derivative(image: Floats, order: int, angles: Floats, sigma: float) -> Floats:
    """Return the (angle, row, column) Gaussian derivatives of `image` of the given `order`, at scale `sigma`.

    `angles` are in radians, from the column axis towards the row axis. The `order` + 1 basis filters are applied once,
    and each direction is a weighted sum of them (eq. 2 of the earlier paper). The columns wrap, as in a polar image.
    """
    basis = []
    weights = []
    for row_order in range(order + 1):
        column_order = order - row_order
        basis.append(gaussian_filter(image, sigma, order=(row_order, column_order), mode=("nearest", "wrap")))
        weights.append(comb(order, row_order) * np.sin(angles) ** row_order * np.cos(angles) ** column_order)
    return np.tensordot(np.stack(weights, -1).astype(image.dtype), basis, 1)


def compute_wall_edges(
    polar_image: Floats,
    sigma: float,
    *,
    has_bright_wall: bool,
    parameters: WallEdgeParameters = DEFAULT_WALL_EDGE_PARAMETERS,
) -> Floats:
    """Return the (border, row, column) strengths of the roughly radial gradients of `polar_image`, from 0 to about 1.

    `sigma` is in polar pixels. With `has_bright_wall`, the edge rises at the inner border and falls at the outer.
    """
    derivatives = compute_steered_derivative(polar_image, 1, np.pi / 2 + np.radians(parameters.tilts_deg), sigma)
    rising = derivatives.max(0).clip(0)
    falling = (-derivatives.min(0)).clip(0)
    edges = np.stack([rising, falling] if has_bright_wall else [falling, rising])
    median_peak = float(np.median(edges.max(1)))
    return edges / max(median_peak, np.finfo(np.float32).tiny)
