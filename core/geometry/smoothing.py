"""Gaussian smoothing of open curves and grids."""

import numpy as np
from scipy.ndimage import gaussian_filter1d

from core.utils.arrays import Floats, Points


def smooth_with_fixed_ends[T: (Floats, Points)](values: T, sigma: float, axis: int = 0) -> T:
    """Apply a Gaussian filter of `sigma` samples to `values` along `axis`.

    The array is padded by point reflection, which preserves its first and last values and any linear trend.
    """
    margin = int(4 * sigma) + 1  # SciPy truncates the kernel at 4 sigma.
    pad_widths = [(margin, margin) if dimension == axis else (0, 0) for dimension in range(values.ndim)]
    padded = np.pad(values, pad_widths, "reflect", reflect_type="odd")
    return gaussian_filter1d(padded, sigma, axis).take(np.arange(values.shape[axis]) + margin, axis)
