"""Smooth random fields."""

from collections.abc import Sequence

import numpy as np

from core.utils.arrays import Floats

_KERNEL_RADIUS_KNOTS = 3
"""The Gaussian kernel is truncated here, so samples that are this far apart are nearly independent."""
_PADDING_KNOT_COUNT = 4


class Texture:
    """A Gaussian random field of unit variance, which can be evaluated on any grid between zero and `extent`.

    It interpolates white noise on knots that are `scales` apart. Both arguments have one entry per axis.
    """

    def __init__(self, rng: np.random.Generator, extent: Sequence[float], scales: Sequence[float]) -> None:
        self._scales = scales
        knot_counts = [int(length / scale) + _PADDING_KNOT_COUNT for length, scale in zip(extent, scales, strict=True)]
        self._knot_values = rng.standard_normal(knot_counts, dtype=np.float32)

    def evaluate(self, *axis_coordinates: Floats) -> Floats:
        """Return the field on the grid that one vector of coordinates per axis spans."""
        values = self._knot_values
        for coordinates, scale in zip(axis_coordinates, self._scales, strict=True):
            distance_knots = coordinates[:, None] / scale + 1 - np.arange(len(values))
            weights = np.where(abs(distance_knots) < _KERNEL_RADIUS_KNOTS, np.exp(-(distance_knots**2)), 0)
            weights /= np.linalg.norm(weights, axis=1, keepdims=True)
            # Each contraction moves its axis to the end, so the axes finish in order.
            values = np.tensordot(values, weights.astype(np.float32), axes=(0, 1))
        return values


def sample_tube_texture(
    rng: np.random.Generator, positions_px: Floats, angles: Floats, axial_scale_px: float, harmonic_weights: Floats
) -> Floats:
    """Return a (position, angle) field of unit variance that is periodic in the angle.

    Its n-th harmonic has the relative amplitude `harmonic_weights[n]`, and varies over `axial_scale_px`.
    """
    harmonic_count = len(harmonic_weights)
    # The second axis of the texture supplies an independent cosine and sine coefficient for each harmonic.
    coefficient_count = 2 * harmonic_count
    texture = Texture(rng, (positions_px[-1], _KERNEL_RADIUS_KNOTS * coefficient_count), (axial_scale_px, 1))
    coefficients = texture.evaluate(positions_px, _KERNEL_RADIUS_KNOTS * np.arange(coefficient_count, dtype=float))
    cosine_coefficients, sine_coefficients = np.split(coefficients, 2, axis=1)
    phases = np.outer(np.arange(harmonic_count), angles).astype(np.float32)
    weights = (harmonic_weights / np.linalg.norm(harmonic_weights)).astype(np.float32)
    return (cosine_coefficients * weights) @ np.cos(phases) + (sine_coefficients * weights) @ np.sin(phases)
