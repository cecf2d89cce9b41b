"""A random target section of a ground-truth vessel, with the adjacent sections that are its context."""

from dataclasses import dataclass

import numpy as np
from scipy.ndimage import gaussian_filter1d

from core.geometry import contours
from core.geometry.frames import SectionFrames, normalize_vectors
from core.nn.emission import CONTEXT_SECTION_COUNT
from core.synthetic.sampling import Bounds
from core.synthetic.tube import Tube, compute_obliquity
from core.training.ground_truth_volume import GroundTruthVolume
from core.training.guides import GUIDE_ANGLES, GUIDE_POINT_COUNT
from core.utils.arrays import Bools, Floats, Ints, Points

_END_TOLERANCE_PX = 0.01
_INTERSECTION_ITERATION_COUNT = 2
_INTERSECTION_DAMPING = 0.95


@dataclass(frozen=True, kw_only=True)
class SectionWindowParameters:
    """The size of a window, and how it deviates from the vessel's true sections."""

    target_offsets: tuple[int, ...] = (-3, 0, 3)
    """The sections of a phantom's window that become examples. They share the cost of sampling their context."""
    central_probability: float = 0.75
    """The probability that a phantom's window is moved away from the stack's ends, so that it has its context."""
    single_section_probability: float = 0.12
    """The probability of a window without context."""
    tilt_std: float
    """The standard deviation of each component of the sections' tilt, as a slope."""
    single_section_tilt_std: float = 0.5
    """The same for a window without context."""
    perturbation_probability: float = 0.8
    """The probability that a phantom's window is tilted, shifted by up to half a pitch, and spread out."""
    full_tilt_length_radii: float = 1
    """The tilt is reduced for a vessel shorter than this, since a steep section would lie mostly outside it."""
    smoothing_px: float = 3
    """The standard deviation with which the centerline and the midwall are smoothed along the vessel."""
    pitch_factor: Bounds = (-4, 2.5)
    """The factor that spreads out the sections. A draw below 1 leaves the pitch unchanged."""


@dataclass(frozen=True)
class SectionWindow:
    """Consecutive sections through a vessel. The angle axis runs in the direction of positive area."""

    frames: SectionFrames
    target_index: int
    """The index in `frames` of the section that the guide's errors are drawn for."""
    example_indices: Ints
    """The indices in `frames` of the sections that become examples. They include `target_index`."""
    thickness_px: Floats
    """(angle,): the wall's approximate thickness along the normal, in the target section."""
    midwall: Points
    """(section, angle): the true middle of the wall, smoothed along the vessel."""
    is_dyed: Bools
    """(angle,): where the target section's wall has dye and lies in the stack."""
    leaflet_fractions: Floats
    """(angle,): the radius of the target section's leaflets over that of `midwall`, or 1 where there is none."""

    @property
    def mean_radius_px(self) -> float:
        return float(abs(self.midwall).mean())

    @property
    def axial_offsets_px(self) -> Floats:
        """(section, 1): each section's distance from the target."""
        return (np.arange(len(self.frames)) - self.target_index)[:, None] * self.frames.pitch


def sample_section_window(
    truth: GroundTruthVolume, rng: np.random.Generator, parameters: SectionWindowParameters
) -> SectionWindow:
    """Return a window whose sections are at least one voxel apart."""
    tube = truth.tube
    volume = truth.volume
    # Only the labeled sections of a real stack have true borders.
    target_offsets = np.array(parameters.target_offsets if truth.is_phantom else [0])
    context_count = CONTEXT_SECTION_COUNT + int(target_offsets.max())
    is_central = truth.is_phantom and rng.random() < parameters.central_probability
    section_index = truth.sample_section_index(rng, end_margin=context_count if is_central else 0)
    is_single_section = rng.random() < parameters.single_section_probability
    target_position_px = float(tube.positions_px[section_index])
    pitch_px = float(volume.get_voxel_step(truth.compute_tangents(tube.positions_px[section_index])))
    tilt = np.zeros(3)
    if truth.is_phantom and len(tube.positions_px) > 1 and rng.random() < parameters.perturbation_probability:
        length_radii = float(np.ptp(tube.positions_px)) / float(tube.radii[1, section_index].mean())
        tilt_factor = min(1, length_radii / parameters.full_tilt_length_radii)
        tilt_std = parameters.single_section_tilt_std if is_single_section else parameters.tilt_std
        tilt = rng.normal(size=3) * tilt_factor * tilt_std
        target_position_px += rng.uniform(-0.5, 0.5) * pitch_px
        pitch_px *= max(1, rng.uniform(*parameters.pitch_factor))

    if is_single_section:
        context_count = 0
    index_offsets = _get_available_offsets(truth, target_position_px, pitch_px, context_count)
    positions_px = target_position_px + pitch_px * index_offsets
    target_index = int(-index_offsets[0])
    tangents = truth.compute_tangents(positions_px)
    normals = normalize_vectors(tangents + np.cross(tangents, tilt))
    sigma_sections = parameters.smoothing_px / pitch_px
    centers = _smooth_along_vessel(tube.interpolate_center(positions_px), sigma_sections)
    frames = SectionFrames.from_tangents(truth.pose.to_stack(positions_px, centers), normals)

    midwall, wall_positions_px, wall_points_px = _intersect_midwall(truth, frames, positions_px, tangents)
    is_dyed = truth.compute_dyed_mask(wall_positions_px[target_index], GUIDE_ANGLES)
    is_dyed &= volume.contains(wall_points_px[target_index])
    leaflet_fractions = _compute_leaflet_fractions(tube, section_index, midwall[target_index])
    angle_step = 1 if contours.compute_area(midwall).mean() > 0 else -1
    return SectionWindow(
        frames,
        target_index,
        np.flatnonzero(np.isin(index_offsets, target_offsets)),
        _compute_thickness(tube, section_index)[::angle_step],
        _smooth_along_vessel(midwall[:, ::angle_step], sigma_sections),
        is_dyed[::angle_step],
        leaflet_fractions[::angle_step],
    )


def _smooth_along_vessel(points: Points, sigma_sections: float) -> Points:
    """Smooth (section, ...) `points`. Their linear trend is kept, so that the ends are not biased."""
    trend = np.linspace(points[0], points[-1], len(points))
    return trend + gaussian_filter1d(points - trend, sigma_sections, axis=0)


def _compute_thickness(tube: Tube, section_index: int) -> Floats:
    """Return the wall's thickness along the normal, at each of `GUIDE_ANGLES`."""
    inner_radii, outer_radii = tube.radii[:, section_index]
    thickness_px = (outer_radii - inner_radii) / compute_obliquity(inner_radii + outer_radii)
    return np.interp(GUIDE_ANGLES, tube.angles, thickness_px)


def _get_available_offsets(
    truth: GroundTruthVolume, target_position_px: float, pitch_px: float, context_count: int
) -> Ints:
    """Return zero and the offsets up to `context_count` whose sections lie within the image's axial range."""
    offsets = np.arange(-context_count, context_count + 1)
    ends_px = truth.tube.positions_px[[0, -1]] if truth.is_phantom else truth.volume.positions[[0, -1]]
    distance_from_middle_px = abs(target_position_px + pitch_px * offsets - ends_px.mean())
    is_in_range = distance_from_middle_px <= np.ptp(ends_px) / 2 + _END_TOLERANCE_PX
    return offsets[(offsets == 0) | is_in_range]


def _intersect_midwall(
    truth: GroundTruthVolume, frames: SectionFrames, positions_px: Floats, tangents: Floats
) -> tuple[Points, Floats, Floats]:
    """Move each point of the midwall along the vessel until it lies in the plane of its tilted section.

    Return the points' (section, angle) coordinates in `frames`, their (section, angle) axial positions,
    and their (section, angle, 3) stack coordinates.
    """
    wall_positions_px = np.repeat(positions_px[:, None], GUIDE_POINT_COUNT, axis=1)
    tilt_cosines = (frames.normal * tangents).sum(1, keepdims=True)
    for _ in range(_INTERSECTION_ITERATION_COUNT):
        specimen_points = truth.tube.interpolate_midwall(wall_positions_px, GUIDE_ANGLES)
        wall_points_px = truth.pose.to_stack(wall_positions_px, specimen_points)
        midwall, plane_distance_px = frames.project(wall_points_px)
        wall_positions_px -= _INTERSECTION_DAMPING * plane_distance_px / tilt_cosines
    return midwall, wall_positions_px, wall_points_px


def _compute_leaflet_fractions(tube: Tube, section_index: int, midwall: Points) -> Floats:
    semi_axes = tube.get_valve_semi_axes(section_index)
    if not tube.valve or not semi_axes:
        return np.ones(GUIDE_POINT_COUNT)
    directions = np.exp(1j * (GUIDE_ANGLES - tube.valve.orientation_rad))
    leaflet_radii_px = 1 / np.hypot(directions.real / semi_axes.real, directions.imag / semi_axes.imag)
    return np.minimum(1, leaflet_radii_px / abs(midwall))
