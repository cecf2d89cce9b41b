"""Solving one section with the coupled graph cut, under point constraints."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np
from scipy.ndimage import gaussian_filter1d

from core.domain.segment import TOLERANCE_PX
from core.imaging.search_rays import STATE_COUNT, SearchRays
from core.nn.segmentation_networks import SegmentationNetworks
from core.segmentation.borders.appearance import get_single_border_reason, merge_borders
from core.segmentation.borders.constraint_grid import ConstraintGrid, ProjectedConstraint
from core.segmentation.borders.fine_pass import FinePass, InputVolume
from core.solvers.section_decoder import SectionDecoder
from core.utils.arrays import Floats, Ints

type InputProvider = Callable[[SearchRays], Sequence[InputVolume]]
"""Returns volumes that contain the given rays."""

_CENTER_STATE = (STATE_COUNT - 1) / 2


@dataclass(frozen=True)
class ConstrainedSectionSolver:
    """Adds the costs of `constraints` to the network's emissions. Offsets are those of `grid`."""

    networks: SegmentationNetworks
    get_inputs: InputProvider
    smoothness: float
    thickness_range_px: tuple[float, float]
    grid: ConstraintGrid
    constraints: Sequence[ProjectedConstraint]

    def solve(self, section: int, expected_offsets: Floats) -> tuple[Floats, Floats]:
        """Return the (border, ray) offsets of `section` and their confidence.

        The rays are centered on the (border, ray) `expected_offsets`, which also attract the solution.
        """
        parameters = self.grid.parameters
        segment = self.grid.segment
        guide_offsets = gaussian_filter1d(expected_offsets.mean(0), parameters.guide_sigma_rays, mode="wrap")
        step_px = self._choose_step_px(expected_offsets)
        rays, target = self._build_rays(section, guide_offsets, step_px)
        min_thickness_px, max_thickness_px = self.thickness_range_px
        gap_states = (min_thickness_px / step_px, max_thickness_px / step_px)
        decoder = SectionDecoder(self.smoothness * self.networks.transition, gap_states)
        emission_cost = FinePass(self.networks, self.get_inputs(rays), rays, decoder).get_emissions(target).cost[0]

        state_offsets = guide_offsets[:, None] + (np.arange(STATE_COUNT) - _CENTER_STATE) * step_px
        cost = np.minimum(emission_cost, parameters.max_emission_cost)
        cost = cost + self._compute_rejection_cost(section, expected_offsets, state_offsets)
        for constraint in self.constraints:
            # The graph always has two borders. If the segment has one, both are constrained.
            borders = constraint.border if segment.border_count > 1 else slice(None)
            cost[borders] += self._compute_violation_cost(constraint, section, state_offsets, step_px)

        first_states, last_states = rays[target].get_state_range()
        expected_states = (expected_offsets - guide_offsets) / step_px + _CENTER_STATE
        states = decoder.decode_states(cost, first_states[0], last_states[0], expected_states)
        refined_states, _ = decoder.refine_states(cost - cost.min(-1, keepdims=True), states)
        offsets = guide_offsets + (refined_states - _CENTER_STATE) * step_px

        # Confidence comes from the image alone, not from the constraints.
        is_within_tolerance = abs(np.arange(STATE_COUNT) - refined_states[..., None]) * step_px < TOLERANCE_PX
        confidence = np.where(is_within_tolerance, np.exp(-emission_cost), 0).sum(-1)
        if segment.border_count == 1:
            reason = get_single_border_reason(segment)
            return merge_borders(offsets, reason), merge_borders(confidence, reason)
        return offsets, confidence

    def _choose_step_px(self, expected_offsets: Floats) -> float:
        """Return the smallest distance between states at which the wall fits on a ray."""
        parameters = self.grid.parameters
        expected_thickness_px = float(np.ptp(expected_offsets, axis=0).max())
        return max(
            parameters.min_step_px,
            expected_thickness_px / parameters.max_steps_per_thickness,
            self.thickness_range_px[0] / parameters.max_steps_per_min_thickness,
        )

    def _build_rays(self, section: int, guide_offsets: Floats, step_px: float) -> tuple[SearchRays, Ints]:
        """Return rays centered on `guide_offsets` in `section` and its context, and the (1,) index of `section`."""
        grid = self.grid
        context_count = grid.parameters.context_section_count
        sections = np.arange(max(0, section - context_count), min(len(grid.segment), section + context_count + 1))
        rays = grid.rays[sections]
        offsets = np.array([grid.project_offsets(guide_offsets, section, target) for target in sections.tolist()])
        rays = replace(rays, midpoints=rays.midpoints + offsets * rays.direction, step_px=step_px)
        return rays, np.flatnonzero(sections == section)

    def _compute_rejection_cost(self, section: int, expected_offsets: Floats, state_offsets: Floats) -> Floats:
        """Return the (border, ray, state) cost of returning to the input border where it is expected to move."""
        parameters = self.grid.parameters
        input_offsets = self.grid.input_offsets[section]
        is_moved = abs(expected_offsets - input_offsets) > parameters.rejected_min_shift_px
        is_near_input = abs(state_offsets - input_offsets[..., None]) < parameters.rejected_half_width_px
        return np.where(is_moved[..., None] & is_near_input, parameters.rejected_cost, 0.0)

    def _compute_violation_cost(
        self, constraint: ProjectedConstraint, section: int, state_offsets: Floats, step_px: float
    ) -> Floats:
        """Return the (ray, state) cost of `constraint` in `section`.

        It is zero within a tolerance of a border that passes through the constraint. The tolerance is half a step at
        the constraint, and grows with the distance from it.
        """
        grid = self.grid
        parameters = grid.parameters
        # Constraints are set to remove small bumps of the input border, so the reference border is smoothed.
        reference_offsets = grid.smooth_input_border(constraint.section, constraint.border)
        residual_px = grid.compute_residual_px(constraint, reference_offsets)
        # Along the segment, either the shift stays the same or the corrected shape does. All between is allowed.
        same_shift_offsets = grid.smooth_input_border(section, constraint.border) + residual_px
        same_shape_offsets = grid.project_offsets(reference_offsets + residual_px, constraint.section, section)
        lower_offsets = np.minimum(same_shift_offsets, same_shape_offsets)[:, None]
        upper_offsets = np.maximum(same_shift_offsets, same_shape_offsets)[:, None]
        deviations_px = abs(state_offsets - state_offsets.clip(lower_offsets, upper_offsets))

        distances_px = grid.compute_distances_px(constraint, section)
        curvature_px = distances_px**2 / (parameters.tolerance_curvature_radii * grid.get_radius_px(section))
        tolerances_px = step_px / 2 + constraint.slack_px + parameters.tolerance_slope * distances_px + curvature_px
        violations_px = (deviations_px - tolerances_px[:, None]).clip(0, parameters.max_violation_px)
        return parameters.violation_cost_per_px * violations_px
