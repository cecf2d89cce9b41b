"""Radial basis functions around a closed border (Essa, Jones and Xie 2019, section 3.1)."""

from functools import cache

import numpy as np

from core.utils.arrays import Floats

_KERNEL_WIDTH = 1.2
"""The standard deviation of each Gaussian, in multiples of the spacing of the centers."""


@cache
def build_interpolation_matrix(center_count: int, point_count: int) -> Floats:
    """Return the (`center_count`, `point_count`) matrix that interpolates periodic values at evenly spaced angles.

    Apply it as `values @ matrix`. The matrix is cached, and must not be modified.
    """
    matrix = np.linalg.solve(_compute_basis(center_count, center_count), _compute_basis(point_count, center_count).T)
    # Columns that sum to 1 reproduce constants exactly, which makes the interpolation translation invariant.
    return matrix / matrix.sum(0)


def _compute_basis(point_count: int, center_count: int) -> Floats:
    """Return the (point, center) Gaussians of the chord length between evenly spaced points of the unit circle."""
    angles = 2 * np.pi * (np.arange(point_count)[:, None] / point_count - np.arange(center_count) / center_count)
    return np.exp((np.cos(angles) - 1) / (_KERNEL_WIDTH * 2 * np.pi / center_count) ** 2)
