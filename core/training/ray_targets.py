"""The training targets of the emission network: the true borders on search rays, and the auxiliary labels."""

import numpy as np

from core.imaging.search_rays import STATE_COUNT, SearchRays
from core.training.ground_truth_volume import GroundTruthVolume
from core.utils.arrays import Floats, Ints

_FWHM_PER_SIGMA = 2.355
_MIN_DISTANCE_CHANGE_PX = 1e-9


def compute_ray_targets(truth: GroundTruthVolume, rays: SearchRays) -> tuple[Floats, Floats]:
    """Return the (section, border, ray) states and the (section, 3, ray) auxiliary labels of `RayExamples`."""
    tube = truth.tube
    all_states = np.arange(STATE_COUNT, dtype=float)[:, None]
    section_count = len(rays.midpoints)
    # (ray, state, 3), with the rays of all sections in sequence.
    state_points_px = rays.frames.to_stack_coordinates(rays.get_points(all_states)).swapaxes(1, 2)
    state_points_px = state_points_px.reshape(-1, STATE_COUNT, 3)
    positions_px, points = truth.pose.to_specimen(state_points_px)
    states, crossing_indices = _find_outermost_crossings(tube.compute_border_distances(positions_px, points))
    if not truth.has_vessel:
        states.fill(np.nan)

    ray_count = len(state_points_px)
    midwall_indices = (np.arange(ray_count), crossing_indices.sum(0) // 2)
    midwall_positions_px = positions_px[midwall_indices]
    midwall = points[midwall_indices]
    angles = np.angle(midwall - tube.interpolate_center(midwall_positions_px))
    is_branch_opening = tube.compute_branch_depth(midwall_positions_px, midwall) > 0

    auxiliary_labels = np.full((3, ray_count), np.nan)
    auxiliary_labels[0] = truth.compute_dyed_mask(midwall_positions_px, angles) & ~is_branch_opening
    if truth.blur_px is not None:
        ray_blur_px = np.linalg.norm(rays.frames.to_stack_vectors(rays.direction) * truth.blur_px, axis=-1).ravel()
        thickness_px = (states[1] - states[0]) * rays.step_px
        auxiliary_labels[1] = thickness_px > _FWHM_PER_SIGMA * ray_blur_px
        auxiliary_labels[2] = is_branch_opening
    return (
        states.reshape(2, section_count, -1).swapaxes(0, 1),
        auxiliary_labels.reshape(3, section_count, -1).swapaxes(0, 1),
    )


def _find_outermost_crossings(distances_px: Floats) -> tuple[Floats, Ints]:
    """Find where the (border, ray, state) signed `distances_px` last change from negative to non-negative.

    Return the (border, ray) fractional states, which are NaN without a crossing, and the states just before them.
    """
    is_crossing = (distances_px[..., :-1] < 0) & (distances_px[..., 1:] >= 0)
    indices: Ints = STATE_COUNT - 2 - is_crossing[..., ::-1].argmax(-1)
    inside_px = np.take_along_axis(distances_px, indices[..., None], -1)[..., 0]
    outside_px = np.take_along_axis(distances_px, indices[..., None] + 1, -1)[..., 0]
    fractions = inside_px / np.minimum(inside_px - outside_px, -_MIN_DISTANCE_CHANGE_PX)
    return np.where(is_crossing.any(-1), indices + fractions, np.nan), indices
