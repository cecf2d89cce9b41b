"""The error that is expected of each border point, and the confidence that follows from it."""

import numpy as np
from scipy.ndimage import gaussian_filter1d
from scipy.special import erf, erfinv

from core.domain.segment import TOLERANCE_PX
from core.segmentation.borders.fine_pass_parameters import FinePassParameters
from core.utils.arrays import Bools, Floats

_SIGMA_PER_MEAN_ERROR = np.sqrt(np.pi / 2)
"""The standard deviation of a normal distribution over its mean absolute value."""


def estimate_error_variance(
    error_states: Floats | None, variance: Floats, visible_mask: Bools, step_px: float, parameters: FinePassParameters
) -> Floats:
    """Return the variance of each point's error in px², from the network's `error_states`.

    A network of release 0.1 or 0.2 predicts none, so the `variance` of its emission, in squared states, is used.
    `visible_mask` is (section, ray), and the other arrays are (section, border, ray).
    """
    if error_states is not None:
        return (_SIGMA_PER_MEAN_ERROR * step_px * error_states.astype(float)) ** 2
    ray_variance = np.maximum(variance - parameters.target_variance, parameters.min_excess_variance)
    # The small offset keeps the average defined in a section without visible rays.
    section_variance = np.average(ray_variance.mean(1), axis=1, weights=visible_mask + 1e-6)[:, None, None]
    weighted_variance = (
        parameters.ray_variance_weight * ray_variance + parameters.section_variance_weight * section_variance
    )
    return parameters.error_variance_scale * step_px * weighted_variance


def compute_confidence(
    error_variance: Floats, emission_probability: Floats, pitch_px: float, parameters: FinePassParameters
) -> Floats:
    """Return the uncalibrated probability that each (section, border, ray) point is within `TOLERANCE_PX`.

    The error is normally distributed with `error_variance`, in px², which is smoothed along sections `pitch_px` apart.
    `emission_probability` is low where the decoder has overruled the network, whose estimate then does not apply.
    """
    error_variance = gaussian_filter1d(error_variance, parameters.error_sigma_px / max(pitch_px, 1), axis=0)
    emission_support = np.minimum(1, emission_probability / parameters.full_confidence_probability)
    return erf(TOLERANCE_PX / np.sqrt(2 * error_variance)) * emission_support


def calibrate_confidence(confidence: Floats, scale: float, exponent: float) -> Floats:
    """Return `confidence` after the standard deviation s of each error, in px, becomes `scale` * s ** `exponent`."""
    tolerance_px = TOLERANCE_PX / np.sqrt(2)
    inverse_sigma = erfinv(confidence.clip(0, 1)) / tolerance_px
    return erf(tolerance_px * inverse_sigma**exponent / scale)
