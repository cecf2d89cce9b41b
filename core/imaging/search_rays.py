"""The rays across the wall along which borders are searched, and the sampling of the image on them."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import torch
from scipy.ndimage import distance_transform_edt, minimum_filter1d
from torch import Tensor

from core.geometry import contours
from core.geometry.frames import SectionFrames
from core.imaging.volume import VolumeView
from core.utils.arrays import Bools, Floats, Ints, Points

STATE_COUNT = 48
"""The number of candidate border positions on each ray."""
_MIDPOINT_STATE = (STATE_COUNT - 1) / 2


@dataclass(frozen=True, kw_only=True)
class SearchRayParameters:
    """How rays are directed, limited and sampled."""

    guide_sigma_rad: float = 0.3
    """The standard deviation with which the guide is smoothed before its normals are computed."""
    radial_weight: float = 0.6
    """The weight of the radial direction that is added to each unit normal. Pure normals cross behind every bump."""
    intersection_fraction: float = 0.95
    """The usable fraction of the distance from a ray's midpoint to its intersection with an adjacent ray."""
    min_states_per_side: int = 3
    """The number of states on each side of the midpoint that are allowed even beyond such an intersection."""
    sample_spacing_voxels: float = 1.5
    """The target distance between the samples that one state averages, in the finest voxel spacing."""
    max_sample_count: int = 6
    """A long state averages fewer samples around the wall, to have at most this many. It has photons enough."""
    padding_fill_distances: tuple[float, float, float] = (9, 3, 1)
    """The lengths of a section, a ray and a state step, in the search for the valid state nearest to a padded one."""


DEFAULT_SEARCH_RAY_PARAMETERS = SearchRayParameters()


@dataclass(frozen=True)
class SearchRays:
    """The rays of both borders, in section coordinates in px. Each has `STATE_COUNT` states, numbered outwards."""

    frames: SectionFrames
    midpoints: Points
    """(section, ray): where the rays cross the guide."""
    direction: Points
    """(section, ray): outward unit vectors."""
    step_px: float
    """The distance between adjacent states."""

    @classmethod
    def from_guide(
        cls,
        frames: SectionFrames,
        guide: Points,
        step_px: float,
        parameters: SearchRayParameters = DEFAULT_SEARCH_RAY_PARAMETERS,
    ) -> Self:
        """Create a ray through each point of `guide`, which holds a closed (section, ray) contour for each frame."""
        radial_directions = np.exp(1j * np.angle(guide - guide.mean(-1, keepdims=True)))
        normals = contours.compute_normals(contours.smooth_contour(guide, parameters.guide_sigma_rad))
        blended_directions = normals + parameters.radial_weight * radial_directions
        return cls(frames, guide, np.exp(1j * np.angle(blended_directions)), step_px)

    def __getitem__(self, sections: slice | Ints) -> Self:
        return type(self)(self.frames[sections], self.midpoints[sections], self.direction[sections], self.step_px)

    @property
    def ray_spacing_px(self) -> float:
        """The mean distance between the midpoints of adjacent rays."""
        return float(abs(np.diff(self.midpoints)).mean())

    def get_points(self, states: Floats) -> Points:
        """Convert (section, any, ray) fractional `states` to section coordinates of the same shape."""
        return self.midpoints[:, None] + (states - _MIDPOINT_STATE) * self.step_px * self.direction[:, None]

    def get_state_range(self, parameters: SearchRayParameters = DEFAULT_SEARCH_RAY_PARAMETERS) -> tuple[Ints, Ints]:
        """Return the first and the last (section, ray) state between which a ray intersects no adjacent ray."""
        first_states = np.zeros(self.midpoints.shape)
        last_states = np.full(self.midpoints.shape, STATE_COUNT - 1.0)
        for shift in (-1, 1):
            neighbor_directions = np.roll(self.direction, shift, -1)
            neighbor_offsets = np.roll(self.midpoints, shift, -1) - self.midpoints
            sines = contours.compute_cross_product(self.direction, neighbor_directions)
            sines = np.where(sines == 0, 1e-12, sines)
            distances_px = contours.compute_cross_product(neighbor_offsets, neighbor_directions)
            limit_offsets = parameters.intersection_fraction * distances_px / sines / self.step_px
            limit_states = _MIDPOINT_STATE + limit_offsets
            first_states = np.where(limit_offsets < 0, np.maximum(first_states, limit_states), first_states)
            last_states = np.where(limit_offsets > 0, np.minimum(last_states, limit_states), last_states)
        first_states = np.ceil(first_states).clip(max=STATE_COUNT / 2 - parameters.min_states_per_side)
        last_states = np.floor(last_states).clip(min=STATE_COUNT / 2 + parameters.min_states_per_side - 1)
        return first_states.astype(int), last_states.astype(int)


def sample_rays(
    volume: VolumeView, rays: SearchRays, parameters: SearchRayParameters = DEFAULT_SEARCH_RAY_PARAMETERS
) -> Tensor:
    """Return the (section, ray, state) intensities of `volume` on `rays`.

    Each state averages the samples up to its adjacent rays and states, so that widely spaced rays lose no photons.
    """
    voxel_size_px = min(volume.spacing_zyx)
    subray_count = max(1, round(rays.ray_spacing_px / voxel_size_px / parameters.sample_spacing_voxels))
    substate_count = max(1, round(rays.step_px / voxel_size_px / parameters.sample_spacing_voxels))
    subray_count = min(subray_count, max(1, parameters.max_sample_count // substate_count))
    starts = rays.frames.to_stack_coordinates(_interpolate_subrays(rays.midpoints, subray_count))
    directions = rays.frames.to_stack_vectors(_interpolate_subrays(rays.direction, subray_count))
    offsets_px = ((np.arange(STATE_COUNT * substate_count) + 0.5) / substate_count - STATE_COUNT / 2) * rays.step_px
    samples = volume.sample_along_rays(starts, directions, offsets_px)
    values = samples.view(*rays.midpoints.shape, subray_count, STATE_COUNT, substate_count).mean(2).mean(-1)
    if volume.padding:
        return _fill_padded_states(values, volume, rays, parameters)
    return values


def _interpolate_subrays(values: Points, subray_count: int) -> Points:
    """Interpolate periodic (section, ray) `values` quadratically, at `subray_count` positions centered on each ray."""
    shifts = (np.arange(subray_count) + 0.5) / subray_count - 0.5
    previous, current, following = (np.roll(values, shift, -1)[..., None] for shift in (1, 0, -1))
    linear_term = shifts * (following - previous) / 2
    quadratic_term = shifts**2 * (following - 2 * current + previous) / 2
    return (current + linear_term + quadratic_term).reshape(len(values), -1)


def _fill_padded_states(
    values: Tensor, volume: VolumeView, rays: SearchRays, parameters: SearchRayParameters
) -> Tensor:
    """Replace the `values` of padded states by the nearest valid ones, as the stack's edge voxels are replicated."""
    # Interpolation mixes a tile's last voxel with the zeros, so the states within 1 px of the padding are invalid too.
    margin_state_count = int(np.ceil(1 / rays.step_px))
    valid_mask = minimum_filter1d(get_in_stack_mask(volume, rays), 2 * margin_state_count + 1)
    if not valid_mask.any():
        return values
    nearest_indices = distance_transform_edt(
        ~valid_mask, parameters.padding_fill_distances, return_distances=False, return_indices=True
    )
    return values[*map(torch.from_numpy, nearest_indices.astype(int))]


def get_in_stack_mask(volume: VolumeView, rays: SearchRays) -> Bools:
    """Return which (section, ray, state) of `rays` lie in `volume`, outside its padding."""
    if volume.padding:
        points = rays.get_points(np.arange(STATE_COUNT, dtype=float)[:, None]).swapaxes(1, 2)
        return volume.contains(rays.frames.to_stack_coordinates(points))
    # Without padding the volume is a box, so each ray's states between its entry and its exit are inside.
    voxel_starts = (rays.frames.to_stack_coordinates(rays.midpoints) - volume.origin_zyx) / volume.spacing_zyx + 0.5
    voxel_steps = rays.frames.to_stack_vectors(rays.direction) * rays.step_px / volume.spacing_zyx
    voxel_steps = np.where(abs(voxel_steps) < 1e-9, 1e-9, voxel_steps)
    face_offsets = np.stack([-voxel_starts, volume.image.shape - voxel_starts]) / voxel_steps
    entry_offsets = face_offsets.min(0).max(-1)[..., None]
    exit_offsets = face_offsets.max(0).min(-1)[..., None]
    state_offsets = np.arange(STATE_COUNT) - _MIDPOINT_STATE
    return (state_offsets >= entry_offsets) & (state_offsets <= exit_offsets)
