"""The brightness and the noise of an image, estimated so that hot pixels do not affect them."""

from dataclasses import dataclass
from math import isqrt
from typing import Self

import numpy as np

from core.utils.arrays import Floats


@dataclass(frozen=True, kw_only=True)
class NoiseModelParameters:
    sample_count: int = 40_000
    """The approximate number of pixels that are examined."""
    band_sizes: tuple[int, ...] = (150, 300, 600, 1200, 2400, 4800, 9600)
    """The pixels are grouped into bands of these sizes, from the brightest neighbors down. The first gives the signal.
    The noisiest gives the noise, which saturation hides in the first ones."""
    background_quantile: float = 0.05
    """The quantile of the pixels' surroundings that is the background."""
    noise_quantile: float = 0.95
    """The quantile of a band's residuals that is the noise."""
    max_residual_to_context: float = 2
    """A residual beyond this multiple of the neighbors' brightness may be a hot pixel, and does not count as noise."""
    gaussian_tail_factor: float = 5
    """Gaussian noise does not exceed this multiple of `NoiseModel.noise`."""
    photon_tail_factor: float = 14
    """What photon noise adds to that bound, in units of `noise² / (signal + noise)`, which follows the gain."""
    min_signal_to_noise: float = 2
    """Below this, no structure shows. `NoiseModel.noise` may then be read noise, and the outliers may be photons."""
    max_photon_to_noise: float = 30
    """A photon's typical pulse is at most this multiple of the read noise."""


DEFAULT_NOISE_MODEL_PARAMETERS = NoiseModelParameters()


@dataclass(frozen=True)
class NoiseModel:
    """All values are intensities."""

    background: float
    signal: float
    """How far the brightest structures exceed `background`."""
    noise: float
    """How far a pixel of those structures commonly exceeds its neighbors."""
    noise_bound: float
    """How far noise can raise any voxel of a stack above its surroundings."""
    photon_bound: float
    """The same for photons that are too sparse to count as `noise`. It is 0 if the image has none."""

    @classmethod
    def estimate(cls, planes: Floats, parameters: NoiseModelParameters = DEFAULT_NOISE_MODEL_PARAMETERS) -> Self:
        """Examine (plane, y, x) `planes` of at least 3 × 3 pixels."""
        stride = max(1, isqrt(planes.size // parameters.sample_count))
        windows = np.lib.stride_tricks.sliding_window_view(planes, (3, 3), (1, 2))[:, ::stride, ::stride]
        windows = windows.reshape(-1, 3, 3)
        neighbors = np.sort(windows.reshape(-1, 9).take([0, 1, 2, 3, 5, 6, 7, 8], axis=1))
        levels = (neighbors[:, 3] + neighbors[:, 4]) / 2
        # A pixel on a bright row or column, such as a scan offset leaves, is compared with that line.
        line_levels = np.maximum(windows[:, 1, 0] + windows[:, 1, 2], windows[:, 0, 1] + windows[:, 2, 1]) / 2
        residuals = windows[:, 1, 1] - np.maximum(levels, line_levels)
        background = float(np.quantile(levels, parameters.background_quantile))

        # A pixel's context is its fourth-brightest neighbor, which neither it nor a few hot pixels can raise.
        contexts = (neighbors[:, -4] - background).clip(0)
        top_band, *other_bands, _ = np.split(np.argsort(-contexts), np.cumsum(parameters.band_sizes))
        signal = max(float(np.median(levels[top_band])) - background, 0)

        max_residuals = parameters.max_residual_to_context * contexts.clip(max=np.median(contexts[top_band]))
        noise_residuals = np.where(residuals <= max_residuals, residuals, 0)
        bands = [top_band, *(band for band in other_bands if len(band) >= len(top_band))]
        estimates = [float(np.quantile(noise_residuals[band], parameters.noise_quantile)) for band in bands]
        estimates.append(_measure_dips(windows[top_band], parameters))
        # Where most pixels count no photon, those quantiles are 0, and the noise is a single photon.
        estimates.append(_compute_median(residuals[residuals > 0]))
        noise = max(estimates)

        photon_term = noise**2 / (signal + noise) if noise else 0
        noise_bound = parameters.gaussian_tail_factor * noise + parameters.photon_tail_factor * photon_term
        photon_height = 0.0
        if signal < parameters.min_signal_to_noise * noise:
            # Pulses vary in height, so outliers that all have the maximum value are not photons.
            is_below_maximum = windows[:, 1, 1] < planes.max()
            outliers = residuals[is_below_maximum & (residuals > parameters.gaussian_tail_factor * noise)]
            photon_height = min(_compute_median(outliers), parameters.max_photon_to_noise * noise)
        return cls(background, signal, noise, noise_bound, parameters.photon_tail_factor * photon_height)


def _measure_dips(windows: Floats, parameters: NoiseModelParameters) -> float:
    """Return how far the centers of (window, 3, 3) `windows` commonly lie below both of two opposite neighbors.

    Saturation does not hide that side of the noise. A scan offset causes such dips along only one axis.
    """
    centers = windows[:, 1, 1]
    dips = [windows[:, 1, ::2].min(1) - centers, windows[:, ::2, 1].min(1) - centers]
    return float(np.quantile(dips, parameters.noise_quantile, axis=1).min())


def _compute_median(values: Floats) -> float:
    """Return 0 if `values` is empty."""
    return float(np.median(values)) if values.size else 0
