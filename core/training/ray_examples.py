"""Examples for the emission network: one section, sampled along the search rays of an inexact guide."""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from core.geometry import contours
from core.geometry.frames import SectionFrames
from core.imaging.search_rays import SearchRays
from core.nn.emission import RayFeatures
from core.synthetic.sampling import Bounds, sample_angle, sample_log_uniform
from core.training.ground_truth_volume import GroundTruthVolume
from core.training.guides import sample_detector_guide, sample_refinement_guide
from core.training.ray_targets import compute_ray_targets
from core.training.section_window import SectionWindow, SectionWindowParameters, sample_section_window
from core.utils.arrays import Points

_WIDE_WINDOW = SectionWindowParameters(tilt_std=0.15)
_REFINEMENT_WINDOW = SectionWindowParameters(tilt_std=0.09)


class RayExamples(NamedTuple):
    image: Tensor
    """(example, channel, ray, state), as in `RayFeatures`."""
    ray_features: Tensor
    """(example, feature, ray), as in `RayFeatures`."""
    states: Tensor
    """(example, border, ray): the true fractional state, or NaN if the border does not cross the ray."""
    auxiliary_labels: Tensor
    """(example, 3, ray): whether the wall is dyed, is resolved, and opens into a branch. NaN is unknown."""


@dataclass(frozen=True, kw_only=True)
class RayExampleParameters:
    """The distributions of the search rays. A step is the distance between two states of a ray."""

    ray_count: int = 64
    """The number of consecutive rays in an example."""

    double_ray_radius_px: Bounds = (28, 46)
    """From this radius on, a guide has twice `ray_count` rays, and each section gives two examples."""
    median_thickness_states: float = 11
    """The step is at least the wall's median thickness over this."""
    peak_thickness_states: float = 28
    """The same for its largest thickness."""

    detected_thickness_scale: Bounds = (0.5, 1.4)
    """The detector's estimate of the thickness over the true one. Its guide lies half of it outside the lumen."""
    min_guide_scale: float = 0.5
    """The smallest factor by which an error of that estimate shrinks the guide."""
    detection_smoothing_rad: Bounds = (0.12, 0.45)
    """The standard deviation of the smoothing of the detector's guide."""

    wide_window: SectionWindowParameters = _WIDE_WINDOW
    """The sections of a wide example."""
    wide_step_radii: Bounds = (1 / 27, 1 / 14)
    """The step of a wide example, in mean radii of its guide."""
    min_wide_step_px: float = 0.4
    """The lower limit of that step."""
    longitudinal_probability: float = 0.08
    """The probability that a wide example is a negative one, whose sections run along a phantom's vessel."""
    min_longitudinal_length_radii: float = 2.5
    """The length that the phantom must exceed for that."""
    longitudinal_offset_radii: Bounds = (-0.8, 0.8)
    """The distance of the first such section from the centerline."""
    longitudinal_guide_scale: Bounds = (0.9, 1.5)
    """The factor that enlarges the guide in such sections."""

    refinement_window: SectionWindowParameters = _REFINEMENT_WINDOW
    """The sections of a refinement example."""
    coarse_probability: float = 0.33
    """The probability that a refinement example is one of the coarse pass, and not of the final pass."""
    coarse_detection_probability: float = 0.35
    """The probability that the guide of such an example is as poor as the detector's."""
    coarse_steps_per_radius: float = 60
    """The step of the coarse pass is at least the radius over this."""
    coarse_min_step_px: Bounds = (0.55, 0.9)
    """The lower limit of that step."""
    final_steps_per_radius: float = 160
    """The step of the final pass is at least the radius over this."""
    final_min_step_px: Bounds = (0.42, 0.65)
    """The lower limit of that step."""
    size_step_log_std: float = 0.25
    """The standard deviation of the logarithm of a step that the radius or the thickness determines."""
    max_error_unit_radii: float = 0.1
    """A refinement guide's errors are drawn in steps, or in this fraction of the radius if that is less."""
    refinement_smoothing_rad: Bounds = (0.08, 0.3)
    """The standard deviation of the smoothing of a refinement guide."""

    displacement_probability: float = 0.03
    """The probability that a guide is moved off the vessel."""
    displacement_radii: Bounds = (1.5, 3)
    """The distance that it is moved."""
    wrong_polarity_probability: float = 0.02
    """The probability of a negative example with inverted contrast, which the network must not accept as a vessel."""


DEFAULT_RAY_EXAMPLE_PARAMETERS = RayExampleParameters()


def sample_wide_examples(
    truth: GroundTruthVolume,
    rng: np.random.Generator,
    parameters: RayExampleParameters = DEFAULT_RAY_EXAMPLE_PARAMETERS,
) -> RayExamples:
    """Return the examples of one window as the wide pass reads it: with long rays across the detector's guide."""
    window = sample_section_window(truth, rng, parameters.wide_window)
    guide, thickness_px = _sample_detection(window, rng, parameters)
    is_long = np.ptp(truth.tube.positions_px) > parameters.min_longitudinal_length_radii * window.mean_radius_px
    if truth.is_phantom and is_long and rng.random() < parameters.longitudinal_probability:
        window = replace(window, frames=_sample_longitudinal_frames(window, rng, parameters))
        truth = replace(truth, has_vessel=False)
        guide *= rng.uniform(*parameters.longitudinal_guide_scale)

    guide_radius_px = float(abs(guide[window.target_index]).mean())
    step_px = max(
        parameters.min_wide_step_px,
        guide_radius_px * sample_log_uniform(rng, *parameters.wide_step_radii),
        thickness_px / parameters.median_thickness_states,
    )
    return _extract_examples(truth, window, guide, step_px, rng, parameters)


def sample_refinement_examples(
    truth: GroundTruthVolume,
    rng: np.random.Generator,
    parameters: RayExampleParameters = DEFAULT_RAY_EXAMPLE_PARAMETERS,
) -> RayExamples:
    """Return the examples of one window as the coarse or the final pass reads it, mostly with a guide near the wall."""
    window = sample_section_window(truth, rng, parameters.refinement_window)
    radius_px = window.mean_radius_px
    is_coarse = rng.random() < parameters.coarse_probability
    step_px = _sample_refinement_step(window, rng, parameters, is_coarse=is_coarse)
    if is_coarse and rng.random() < parameters.coarse_detection_probability:
        guide, _ = _sample_detection(window, rng, parameters)
    else:
        error_unit_px = min(step_px, radius_px * parameters.max_error_unit_radii)
        guide = sample_refinement_guide(window.midwall, window.axial_offsets_px, window.is_dyed, error_unit_px, rng)
        guide = _smooth_guide(guide, window, sample_log_uniform(rng, *parameters.refinement_smoothing_rad))
    return _extract_examples(truth, window, guide, step_px, rng, parameters)


def _sample_refinement_step(
    window: SectionWindow, rng: np.random.Generator, parameters: RayExampleParameters, *, is_coarse: bool
) -> float:
    """Return a step in px as `Track.build_rays` chooses it, from inexact estimates of the radius and the thickness."""
    steps_per_radius = parameters.coarse_steps_per_radius if is_coarse else parameters.final_steps_per_radius
    min_step_px = parameters.coarse_min_step_px if is_coarse else parameters.final_min_step_px
    size_step_px = max(
        window.mean_radius_px / steps_per_radius,
        float(np.median(window.thickness_px)) / parameters.median_thickness_states,
        float(window.thickness_px.max()) / parameters.peak_thickness_states,
    )
    size_step_px *= np.exp(rng.normal(0, parameters.size_step_log_std))
    return max(size_step_px, sample_log_uniform(rng, *min_step_px))


def _sample_detection(
    window: SectionWindow, rng: np.random.Generator, parameters: RayExampleParameters
) -> tuple[Points, float]:
    """Return the detector's (section, angle) guide, and its estimate of the wall's thickness in px."""
    guide = sample_detector_guide(
        window.midwall, window.axial_offsets_px, window.is_dyed, window.leaflet_fractions, rng
    )
    true_thickness_px = float(np.median(window.thickness_px))
    thickness_px = true_thickness_px * sample_log_uniform(rng, *parameters.detected_thickness_scale)
    guide = guide * np.maximum(1 + (thickness_px - true_thickness_px) / 2 / abs(guide), parameters.min_guide_scale)
    return _smooth_guide(guide, window, sample_log_uniform(rng, *parameters.detection_smoothing_rad)), thickness_px


def _smooth_guide(guide: Points, window: SectionWindow, sigma_rad: float) -> Points:
    return contours.smooth_contour(_resample_guide(guide, window.target_index, guide.shape[1]), sigma_rad)


def _resample_guide(guide: Points, target_index: int, point_count: int) -> Points:
    """Resample the (section, point) `guide` where the points of the section `target_index` are evenly spaced."""
    closed_guide = np.concatenate([guide, guide[:, :1]], 1)
    arc_lengths_px = np.append(0, abs(np.diff(closed_guide[target_index])).cumsum())
    positions_px = np.arange(point_count) * arc_lengths_px[-1] / point_count
    fractional_indices = np.interp(positions_px, arc_lengths_px, np.arange(len(arc_lengths_px)))
    indices = fractional_indices.astype(int)
    weights = fractional_indices - indices
    return (1 - weights) * closed_guide[:, indices] + weights * closed_guide[:, indices + 1]


def _sample_longitudinal_frames(
    window: SectionWindow, rng: np.random.Generator, parameters: RayExampleParameters
) -> SectionFrames:
    """Return as many frames as `window` has, parallel to the vessel. In them, a sinus resembles a cross-section."""
    target_frame = window.frames[[window.target_index]]
    normal = target_frame.to_stack_vectors(np.exp(1j * np.array([sample_angle(rng)])))[0]
    first_offset_px = window.mean_radius_px * rng.uniform(*parameters.longitudinal_offset_radii)
    offsets_px = first_offset_px + window.frames.pitch * np.arange(len(window.frames))
    origins = target_frame.origin + np.outer(offsets_px, normal)
    return SectionFrames.from_tangents(origins, np.tile(normal, (len(offsets_px), 1)))


def _apply_random_displacement(
    guide: Points, radius_px: float, rng: np.random.Generator, parameters: RayExampleParameters
) -> Points:
    if rng.random() >= parameters.displacement_probability:
        return guide
    distance_px = radius_px * rng.uniform(*parameters.displacement_radii)
    return guide + distance_px * np.exp(1j * sample_angle(rng))


def _extract_examples(
    truth: GroundTruthVolume,
    window: SectionWindow,
    guide: Points,
    step_px: float,
    rng: np.random.Generator,
    parameters: RayExampleParameters,
) -> RayExamples:
    """Return the features and the targets of the window's example sections, on rays across `guide`."""
    radius_px = window.mean_radius_px
    ray_count = parameters.ray_count
    if radius_px >= rng.uniform(*parameters.double_ray_radius_px):
        ray_count *= 2
    guide = _resample_guide(guide, window.target_index, ray_count)
    guide = _apply_random_displacement(guide, radius_px, rng, parameters)
    rays = SearchRays.from_guide(window.frames, guide, step_px)

    negate = truth.has_bright_lumen
    if rng.random() < parameters.wrong_polarity_probability:
        negate = not negate
        truth = replace(truth, has_vessel=False)
    features = RayFeatures.from_volume(truth.volume, rays, window.example_indices, negate=negate)
    states, auxiliary_labels = compute_ray_targets(truth, rays[window.example_indices])

    # (section, part, ray): each section starts at a random ray, and is split into parts of `parameters.ray_count`.
    first_rays = rng.integers(ray_count, size=(len(states), 1, 1))
    ray_indices = torch.from_numpy((first_rays + np.arange(ray_count).reshape(-1, parameters.ray_count)) % ray_count)
    return RayExamples(
        _select_rays(features.image.bfloat16(), ray_indices),
        _select_rays(features.ray_features.bfloat16(), ray_indices),
        _select_rays(torch.from_numpy(states).float(), ray_indices),
        _select_rays(torch.from_numpy(auxiliary_labels).float(), ray_indices),
    )


def _select_rays(values: Tensor, ray_indices: Tensor) -> Tensor:
    """Convert (section, channel, ray, ...) `values` to one example for each (section, part) of `ray_indices`."""
    sections = zip(values, ray_indices, strict=True)
    return torch.stack([section.index_select(1, part) for section, parts in sections for part in parts])
