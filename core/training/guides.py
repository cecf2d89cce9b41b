"""Guide contours for training examples, with the errors that the guides of a real run may have.

All contours are centered on the origin and have one point per entry of `GUIDE_ANGLES`.
"""

from dataclasses import dataclass

import numpy as np

from core.geometry import contours
from core.synthetic.sampling import Bounds, sample_angle, sample_log_uniform
from core.utils.arrays import Bools, Floats, Points

GUIDE_POINT_COUNT = 128
GUIDE_ANGLES = np.linspace(0, 2 * np.pi, GUIDE_POINT_COUNT, endpoint=False)


@dataclass(frozen=True, kw_only=True)
class GuideParameters:
    """The distributions of a guide's errors. A step is the distance between two states of a search ray."""

    circle_probability: float = 0.08
    """The probability that a detector guide is a circle."""
    circle_scale: Bounds = (0.75, 1.25)
    """The radius of that circle over the mean midwall radius."""
    leaflet_probability: float = 0.35
    """The probability that any other detector guide follows a leaflet, if the section has one."""
    max_leaflet_fraction: float = 0.9
    """A leaflet counts only if it comes nearer to the center than this fraction of the midwall radius."""
    leaflet_fraction_tolerance: float = 0.1
    """The followed side is centered on an angle at which the leaflet fraction is this close to its minimum."""
    both_leaflets_probability: float = 0.25
    """The probability that the guide then follows both leaflets."""
    min_leaflet_scale: float = 0.25
    """The smallest radius of a guide on a leaflet, as a fraction of the midwall radius."""
    detector_sector_probability: float = 0.3
    """The probability that one sector of any remaining detector guide is displaced."""
    detector_sector_log_scale: Bounds = (-0.45, 0.35)
    """The logarithm of the factor by which that sector's radius changes."""
    detector_noise_log_scale: Bounds = (0.025, 0.15)
    """The amplitude of smooth noise in the logarithm of a detector guide's radius."""
    rounding: Bounds = (-0.4, 0.55)
    """The fraction of the way to a circle by which a detector guide is rounder than the wall. Below 0 it is 0."""
    detector_slope_std: float = 0.05
    """The standard deviation of a detector guide's lateral drift per pixel along the vessel."""
    max_detector_drift_std_px: float = 0.25
    """The limit of that standard deviation per section."""

    refinement_noise_steps: Bounds = (0.3, 4)
    """The amplitude of smooth noise in a refinement guide's radius."""
    refinement_slope: Bounds = (0.01, 0.1)
    """The amplitude of that error's change per pixel along the vessel."""
    max_slope_pitch_px: float = 4
    """With sections further apart, the error changes per section as it does at this pitch."""
    undyed_noise_steps: Bounds = (0, 4)
    """The amplitude of additional noise where the wall has no dye."""
    refinement_sector_probability: float = 0.25
    """The probability that one sector of a refinement guide is displaced."""
    refinement_sector_steps: Bounds = (-16, 16)
    """The size of that displacement."""
    min_refinement_scale: float = 0.5
    """The smallest radius of a refinement guide, as a fraction of the midwall radius."""

    sector_width_rad: Bounds = (0.2, 0.8)
    """The standard deviation of a displaced sector's angular profile."""
    noise_harmonic_count: int = 8
    """The number of harmonics in smooth noise."""
    noise_spectral_decay: Bounds = (0.8, 2)
    """The exponent of the power law that their amplitudes follow."""


DEFAULT_GUIDE_PARAMETERS = GuideParameters()


def sample_detector_guide(
    midwall: Points,
    axial_offsets_px: Floats,
    is_dyed: Bools,
    leaflet_fractions: Floats,
    rng: np.random.Generator,
    parameters: GuideParameters = DEFAULT_GUIDE_PARAMETERS,
) -> Points:
    """Return a (section, angle) guide like the detector's: rounder than the wall, and drifting sideways.

    The shape may follow a leaflet, or deviate towards a neighbor or into empty space.

    Parameters
    ----------
    midwall
        (section, angle): the true middle of the wall.
    axial_offsets_px
        (section, 1): each section's distance from the target section.
    is_dyed
        (angle,): where the wall is visible in the target section.
    leaflet_fractions
        (angle,): the radius of the leaflets over that of `midwall`, or 1 where there is none.
    """
    target_midwall = midwall[abs(axial_offsets_px).argmin()]
    guide = _interpolate_undyed_radii(target_midwall, is_dyed)
    guide = guide * (abs(guide).mean() / abs(guide)) ** max(0, rng.uniform(*parameters.rounding))
    has_leaflets = leaflet_fractions.min() < parameters.max_leaflet_fraction
    if rng.random() < parameters.circle_probability:
        scale = sample_log_uniform(rng, *parameters.circle_scale)
        guide = abs(guide).mean() * guide / abs(guide) * scale
    elif has_leaflets and rng.random() < parameters.leaflet_probability:
        guide = guide * _sample_leaflet_scales(leaflet_fractions, rng, parameters)
    elif rng.random() < parameters.detector_sector_probability:
        log_scale = rng.uniform(*parameters.detector_sector_log_scale)
        guide = guide * np.exp(log_scale * _sample_sector_weights(rng, parameters))

    noise_amplitude = sample_log_uniform(rng, *parameters.detector_noise_log_scale)
    guide = guide * np.exp(_sample_smooth_noise(noise_amplitude, rng, parameters))
    # The detector follows the vessel's radius, but not the details of its shape.
    radii_px = abs(midwall).mean(1, keepdims=True)
    guide = guide * radii_px / abs(target_midwall).mean()

    max_slope_std = parameters.max_detector_drift_std_px / max(_compute_pitch(axial_offsets_px), 1)
    slope = complex(*rng.normal(0, min(parameters.detector_slope_std, max_slope_std), 2))
    return guide + axial_offsets_px * slope


def sample_refinement_guide(
    midwall: Points,
    axial_offsets_px: Floats,
    is_dyed: Bools,
    step_px: float,
    rng: np.random.Generator,
    parameters: GuideParameters = DEFAULT_GUIDE_PARAMETERS,
) -> Points:
    """Return a (section, angle) guide like the result of an earlier pass: `midwall` with radial errors.

    That pass had to interpolate where there is no dye, so the guide must not reveal the true wall there.
    `midwall` is (section, angle), and `step_px` is the distance between the states of the search rays.
    The other arguments are those of `sample_detector_guide`.
    """
    target_midwall = midwall[abs(axial_offsets_px).argmin()]
    noise_px = step_px * sample_log_uniform(rng, *parameters.refinement_noise_steps)
    error_px = _sample_smooth_noise(noise_px, rng, parameters)

    slope_factor = min(1, parameters.max_slope_pitch_px / max(_compute_pitch(axial_offsets_px), 1))
    slope = sample_log_uniform(rng, *parameters.refinement_slope) * slope_factor
    error_px = error_px + axial_offsets_px * _sample_smooth_noise(slope, rng, parameters)

    error_px += abs(_interpolate_undyed_radii(target_midwall, is_dyed)) - abs(target_midwall)
    undyed_noise_px = step_px * rng.uniform(*parameters.undyed_noise_steps)
    error_px += np.where(is_dyed, 0, _sample_smooth_noise(undyed_noise_px, rng, parameters))

    if rng.random() < parameters.refinement_sector_probability:
        displacement_px = step_px * rng.uniform(*parameters.refinement_sector_steps)
        error_px += displacement_px * _sample_sector_weights(rng, parameters)
    return midwall * np.maximum(1 + error_px / abs(midwall), parameters.min_refinement_scale)


def _compute_pitch(axial_offsets_px: Floats) -> float:
    return float(np.ptp(axial_offsets_px)) / max(len(axial_offsets_px) - 1, 1)


def _interpolate_undyed_radii(contour: Points, is_dyed: Bools) -> Points:
    radii = abs(contour)
    return contour / radii * contours.interpolate_missing_points(radii[None], is_dyed)[0]


def _sample_leaflet_scales(leaflet_fractions: Floats, rng: np.random.Generator, parameters: GuideParameters) -> Floats:
    """Return the (angle,) factors that move a guide from the wall onto one leaflet or both."""
    is_innermost = leaflet_fractions < leaflet_fractions.min() + parameters.leaflet_fraction_tolerance
    leaflet_angle = GUIDE_ANGLES[rng.choice(np.flatnonzero(is_innermost))]
    scales = np.maximum(leaflet_fractions, parameters.min_leaflet_scale)
    if rng.random() < parameters.both_leaflets_probability:
        return scales
    return np.where(np.cos(GUIDE_ANGLES - leaflet_angle) > 0, scales, 1)


def _sample_sector_weights(rng: np.random.Generator, parameters: GuideParameters) -> Floats:
    """Return an (angle,) von Mises profile with a peak of 1 at a random angle."""
    center_angle = sample_angle(rng)
    width_rad = rng.uniform(*parameters.sector_width_rad)
    return np.exp((np.cos(GUIDE_ANGLES - center_angle) - 1) / width_rad**2)


def _sample_smooth_noise(amplitude: float, rng: np.random.Generator, parameters: GuideParameters) -> Floats:
    """Return (angle,) periodic noise whose standard deviation is of the order of `amplitude`."""
    harmonic_count = parameters.noise_harmonic_count
    spectrum = rng.normal(size=harmonic_count) + 1j * rng.normal(size=harmonic_count)
    spectrum = spectrum / (1 + np.arange(harmonic_count)) ** rng.uniform(*parameters.noise_spectral_decay)
    # The last factor cancels the normalization of the inverse transform.
    return amplitude * np.fft.irfft(spectrum, GUIDE_POINT_COUNT) * (GUIDE_POINT_COUNT / 2)
