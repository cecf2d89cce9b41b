"""The wide pass, which moves a track from the detector's estimate onto the wall.

Its rays are about as long as the vessel is wide, and it solves few sections. The others follow by interpolation.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from itertools import groupby

import numpy as np
from scipy.ndimage import gaussian_filter1d
from scipy.spatial import KDTree

from core.geometry import contours
from core.geometry.frames import SectionFrames
from core.imaging.search_rays import STATE_COUNT, SearchRays
from core.segmentation.borders.fine_pass import FinePass
from core.segmentation.detection.track import Track
from core.utils.arrays import Bools, Floats, Ints, Points


@dataclass(frozen=True, kw_only=True)
class WidePassParameters:
    """A radius is that of one section, to the middle of the wall. A step is the distance between two states."""

    steps_per_radius: float = 20
    """The step is at least the radius divided by this."""
    max_steps_per_thickness: float = 11
    """The median thickness of a section's wall spans at most this many steps."""
    step_ratio: float = 1.4
    """Steps are rounded to the median step times a power of this, so that adjacent sections are solved together."""
    sections_per_radius: float = 2
    """The number of sections that are solved per radius of length."""
    min_spacing_px: float = 5
    """The lower limit of the distance between them."""
    max_iteration_count: int = 4
    """The limit of the number of passes."""
    shift_quantile: float = 0.98
    """The shift of a pass is this quantile of the distances from its guide to the middle of the wall that it finds."""
    max_shift_steps: float = 3
    """The pass is repeated while its shift is greater."""
    min_chord_fraction: float = 0.15
    """An arc without stain is tested for being a chord if it has this fraction of the rays."""
    gap_quantile: float = 0.85
    """That concerns this quantile of the sections."""
    expansion_pass_count: int = 3
    """It is then moved outwards in this many passes."""
    expansion_steps: float = 14
    """By this much in each."""
    expansion_sigma_rays: float = 2
    """The smoothing of that shift around the wall."""
    max_expanded_gap_fraction: float = 0.03
    """The result is kept if a smaller fraction of its rays has no stain."""
    min_wall_probability: float = 0.3
    """A section whose mean wall probability is lower in the last pass returns to the detector's borders."""
    min_radius_px: float = 1
    """A section keeps its guide if its radius would become less."""


DEFAULT_WIDE_PASS_PARAMETERS = WidePassParameters()


@dataclass(frozen=True)
class WidePass:
    """Decodes with the passes of `create_pass`, at steps of at least `min_step_px`."""

    create_pass: Callable[[SearchRays], FinePass]
    smoothness: float
    min_step_px: float
    parameters: WidePassParameters = DEFAULT_WIDE_PASS_PARAMETERS

    def fit_track(self, track: Track, frames: SectionFrames, output_indices: Ints) -> Track:
        """Return `track` with its borders on the wall, in the sections of `frames` at the ascending `output_indices`.

        `frames` are one voxel apart along `track`. An arc without stain is either a gap in the wall or a chord across
        a lumen that is larger than the guide. It is a chord if moving it outwards finds nearly the whole wall.
        """
        parameters = self.parameters
        fitted, gap_fractions = self._iterate_passes(track, frames, output_indices, expansion_pass_count=0)
        volume = self.create_pass(fitted.build_rays(frames, self.min_step_px)).volumes[0].volume
        outside_fraction = 1 - volume.contains(fitted.frames.to_stack_coordinates(fitted.borders)).all(1).mean()
        has_long_gap = np.quantile(gap_fractions, parameters.gap_quantile) >= parameters.min_chord_fraction
        if not has_long_gap or outside_fraction > parameters.max_expanded_gap_fraction:
            return fitted
        # An arc that leaves the stack stays a gap, so such a result is never kept.
        expanded, gap_fractions = self._iterate_passes(fitted, frames, output_indices, parameters.expansion_pass_count)
        return expanded if gap_fractions.mean() < parameters.max_expanded_gap_fraction else fitted

    def _iterate_passes(
        self, track: Track, frames: SectionFrames, output_indices: Ints, expansion_pass_count: int
    ) -> tuple[Track, Floats]:
        """Return the fitted track, and the fraction of each solved section that has no stain in the stack.

        In the first `expansion_pass_count` passes, such rays are moved outwards.
        """
        parameters = self.parameters
        initial_borders = None
        for iteration in range(expansion_pass_count + parameters.max_iteration_count):
            rays = track.build_rays(frames, self.min_step_px)
            indices = _select_sections(rays, parameters)
            thicknesses_px = _get_thicknesses_px(track, frames[indices])
            steps_px = self._choose_steps_px(rays[indices], thicknesses_px)
            guide_offsets_px = np.zeros((len(indices), 2, rays.midpoints.shape[1]))
            guide_offsets_px += thicknesses_px[:, None, None] * np.array([[-0.5], [0.5]])
            if initial_borders is None:
                initial_borders = _shift_guide(rays, guide_offsets_px, indices, output_indices)
            offsets_px, wall_probability, gap_mask = self._solve_sections(rays, indices, steps_px, guide_offsets_px)
            if iteration < expansion_pass_count:
                gap_weights = gaussian_filter1d(gap_mask.astype(float), parameters.expansion_sigma_rays, mode="wrap")
                offsets_px += (parameters.expansion_steps * steps_px[:, None] * gap_weights)[:, None]
            borders = _shift_guide(rays, offsets_px, indices, output_indices)
            track = replace(track, frames=frames[output_indices], borders=borders)
            shifts_steps = abs(offsets_px.mean(1)) / steps_px[:, None]
            if np.quantile(shifts_steps, parameters.shift_quantile) <= parameters.max_shift_steps:
                break

        # The wall probability is also low while the wall is partly out of reach, so only the last one counts.
        is_lost = np.interp(output_indices, indices, wall_probability) < parameters.min_wall_probability
        assert initial_borders is not None
        borders[is_lost] = contours.resample_contour(initial_borders, borders.shape[-1])[is_lost]
        return replace(track, borders=borders), gap_mask.mean(1)

    def _choose_steps_px(self, rays: SearchRays, thicknesses_px: Floats) -> Floats:
        """Return the (section,) steps for the guide of `rays` and the (section,) `thicknesses_px`."""
        parameters = self.parameters
        radius_steps_px = contours.compute_equal_area_radius(rays.midpoints) / parameters.steps_per_radius
        steps_px = np.maximum(radius_steps_px, thicknesses_px / parameters.max_steps_per_thickness)
        steps_px = steps_px.clip(self.min_step_px)
        median_step_px = np.median(steps_px)
        exponents = np.round(np.log(steps_px / median_step_px) / np.log(parameters.step_ratio))
        return (median_step_px * parameters.step_ratio**exponents).clip(self.min_step_px)

    def _solve_sections(
        self, rays: SearchRays, indices: Ints, steps_px: Floats, guide_offsets_px: Floats
    ) -> tuple[Floats, Floats, Bools]:
        """Return the offsets of the borders in the sections `indices` of `rays`, and their (section,) wall probability.

        Also return the (section, ray) mask of the rays that have no stain, or lie outside the stack.
        Offsets are (section, border, ray) distances outside the guide. `guide_offsets_px` are those of the track.
        """
        offsets_px = guide_offsets_px.copy()
        wall_probability = np.empty(len(indices))
        gap_mask = np.empty(offsets_px[:, 0].shape, bool)
        for step_px, group in groupby(range(len(indices)), steps_px.tolist().__getitem__):
            rows = np.array(list(group))
            fine_pass = self.create_pass(replace(rays, step_px=step_px))
            decoded = fine_pass.smooth_borders(fine_pass.decode_all(indices[rows]), self.smoothness)
            radii_px = contours.compute_equal_area_radius(fine_pass.get_border_points(decoded).mean(1))
            is_valid = radii_px >= self.parameters.min_radius_px
            offsets_px[rows[is_valid]] = (decoded.states[is_valid] - (STATE_COUNT - 1) / 2) * step_px
            wall_probability[rows] = decoded.wall_probability
            gap_mask[rows] = ~decoded.measured_mask.all(1)
        return offsets_px, wall_probability, gap_mask


def _shift_guide(rays: SearchRays, offsets_px: Floats, indices: Ints, output_indices: Ints) -> Points:
    """Return the borders at `output_indices` of `rays`, from their (section, border, ray) `offsets_px` at `indices`.

    Interpolating the offsets, and not the borders, keeps the guide's shape between the solved sections.
    """
    columns_px = offsets_px.reshape(len(indices), -1).T
    output_offsets_px = np.stack([np.interp(output_indices, indices, column) for column in columns_px], 1)
    output_offsets_px = output_offsets_px.reshape(len(output_indices), 2, -1)
    return rays.midpoints[output_indices, None] + output_offsets_px * rays.direction[output_indices, None]


def _select_sections(rays: SearchRays, parameters: WidePassParameters) -> Ints:
    """Return ascending section indices of `rays`, with the first and the last, spaced in proportion to the radius."""
    radii_px = contours.compute_equal_area_radius(rays.midpoints)
    spacings_px = np.maximum(radii_px / parameters.sections_per_radius, parameters.min_spacing_px)
    cumulative_counts = (rays.frames.pitch / spacings_px).cumsum()
    sample_count = 1 + int(np.ceil(np.ptp(cumulative_counts)))
    targets = np.linspace(cumulative_counts[0], cumulative_counts[-1], sample_count)
    return np.unique(np.interp(targets, cumulative_counts, np.arange(len(radii_px))).round().astype(int))


def _get_thicknesses_px(track: Track, frames: SectionFrames) -> Floats:
    """Return the median wall thickness of the section of `track` that is nearest to each of `frames`."""
    _, nearest_indices = KDTree(track.frames.origin).query(frames.origin)
    return np.median(abs(track.borders[nearest_indices, 1] - track.borders[nearest_indices, 0]), axis=1)
