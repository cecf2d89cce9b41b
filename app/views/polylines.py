"""Builds polylines for `CurveItem`: complex points, with NaN after each polyline."""

from collections.abc import Iterable

import numpy as np
import scipy
from contourpy import contour_generator

from core.domain.labels import LUMEN
from core.imaging.reslicing import append_nan_separator
from core.utils.arrays import Pixels, Points

_ARROWHEAD_LENGTH_FRACTION = 0.3
_ARROWHEAD_ANGLE_RAD = 0.5


def concatenate_polylines(polylines: Iterable[Points]) -> Points:
    """Flatten any number of (..., point) arrays into one, with NaN after each polyline."""
    separated = [append_nan_separator(points).ravel() for points in polylines]
    return np.concatenate([np.empty(0, complex), *separated])


def create_arrow(tail: complex, tip: complex) -> Points:
    rotations = np.exp([1j * _ARROWHEAD_ANGLE_RAD, -1j * _ARROWHEAD_ANGLE_RAD])
    first_barb, second_barb = tip + _ARROWHEAD_LENGTH_FRACTION * (tail - tip) * rotations
    return append_nan_separator(np.array([tail, tip, first_barb, tip, second_barb]))


def trace_label_borders(labels: Pixels, origin: complex, pixel_size: complex, blur_sigma_px: float = 0) -> Points:
    """Return the contours of the lumen and of the whole vessel in the (row, column) image `labels`.

    `origin` is the center of the first pixel, and `pixel_size` is a pixel's width + 1j * height.
    """
    contours: list[Points] = []
    if min(labels.shape) > 1:
        pixel_axes = np.array([pixel_size.real, 1j * pixel_size.imag])
        for mask in (labels == LUMEN, labels > 0):
            blurred_mask = scipy.ndimage.gaussian_filter(mask.astype(np.float32), blur_sigma_px)
            contours_xy = contour_generator(z=blurred_mask).lines(0.5)
            contours += [origin + np.asarray(contour_xy) @ pixel_axes for contour_xy in contours_xy]
    return concatenate_polylines(contours)
