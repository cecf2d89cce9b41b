"""Correcting a segment's borders with point constraints, which the user knows as pins.

A new constraint is applied in four steps:

1. It is projected onto a `ConstraintGrid`, and replaces the earlier constraints that conflict with it.
2. Its section is solved again by a `ConstrainedSectionSolver`.
3. The solution is propagated to the sections on either side, until it coincides with the input again.
4. The shifts are smoothed, and the borders are snapped onto all constraints.

The *input* is the segment before this correction. An *offset* is a position along a ray of the grid, a *shift* is an
offset minus the input's, and a *residual* is a constraint's offset minus its border's. All are in px, and positive
outwards. Their arrays are (section, border, ray) unless stated otherwise.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy.ndimage import gaussian_filter1d, maximum_filter1d

from core.domain.diagnostics import Diagnostic, DiagnosticCode
from core.domain.edits import PointConstraint
from core.domain.segment import VesselSegment
from core.nn.segmentation_networks import SegmentationNetworks
from core.segmentation.borders.constrained_section import ConstrainedSectionSolver, InputProvider
from core.segmentation.borders.constraint_grid import ConstraintGrid, ProjectedConstraint
from core.segmentation.borders.constraint_parameters import DEFAULT_CONSTRAINT_PARAMETERS, ConstraintParameters
from core.segmentation.borders.constraint_propagation import ShiftPropagator
from core.utils.arrays import Floats


@dataclass(frozen=True)
class PointConstraintSolver:
    """Adds a constraint to `segment`, and respects those in `segment.edits`."""

    networks: SegmentationNetworks
    get_inputs: InputProvider
    segment: VesselSegment
    pixel_um: float
    smoothness: float
    thickness_range_px: tuple[float, float]
    """The minimum and maximum wall thickness. Constraints take precedence over it."""
    parameters: ConstraintParameters = DEFAULT_CONSTRAINT_PARAMETERS

    @cached_property
    def _grid(self) -> ConstraintGrid:
        return ConstraintGrid(self.segment, self.pixel_um, self.parameters)

    def apply_constraint(
        self, constraint: PointConstraint, on_section: Callable[[VesselSegment], None]
    ) -> VesselSegment:
        """Return the segment with its border through `constraint`, and with `constraint` in its edits.

        A constraint that lies off the segment is recorded as well, but only adds a diagnostic. `on_section` receives
        the constraint's section as soon as that is solved.
        """
        projected = self._grid.project_constraint(constraint)
        retained = self._select_compatible_constraints(projected)
        edits = replace(self.segment.edits, point_constraints=(*retained, constraint))
        if projected is None:
            segment = replace(self.segment, edits=edits)
            return segment.with_diagnostics(Diagnostic(DiagnosticCode.CONSTRAINT_OFF_SEGMENT))

        constraints = [earlier for earlier in retained.values() if earlier is not None]
        constraints.append(projected)
        shifts, confidence = self._compute_shifts(projected, constraints, on_section)
        shifts, confidence = self._smooth_shifts(shifts, confidence)
        self._snap_to_constraints(shifts, constraints)
        segment = replace(self._grid.create_shifted_segment(shifts, confidence, constraints), edits=edits)
        # The diagnostics of constraints that have been replaced no longer apply.
        code = DiagnosticCode.CONSTRAINT_OUTSIDE_THICKNESS_RANGE
        stale_codes = {code} if None in retained.values() else {code, DiagnosticCode.CONSTRAINT_OFF_SEGMENT}
        diagnostics = [diagnostic for diagnostic in segment.diagnostics if diagnostic.code not in stale_codes]
        if any(self._is_outside_thickness_range(applied, shifts) for applied in constraints):
            diagnostics.append(Diagnostic(code))
        return replace(segment, diagnostics=tuple(diagnostics))

    def _select_compatible_constraints(
        self, new: ProjectedConstraint | None
    ) -> dict[PointConstraint, ProjectedConstraint | None]:
        """Return the segment's constraints that do not conflict with `new`, in order, each with its projection."""
        retained = {}
        for constraint in self.segment.edits.point_constraints:
            earlier = self._grid.project_constraint(constraint)
            if earlier is None or new is None or not self._is_conflicting(earlier, new):
                retained[constraint] = earlier
        return retained

    def _is_conflicting(self, earlier: ProjectedConstraint, new: ProjectedConstraint) -> bool:
        """Return whether the two are adjacent, and either share a border or would make the borders cross."""
        is_same_or_crossed = (earlier.offset_px - new.offset_px) * (earlier.border - new.border) <= 0
        is_adjacent = self._grid.is_within_distance(earlier, new, self.parameters.conflict_distance_rays)
        return is_same_or_crossed and is_adjacent

    def _compute_shifts(
        self,
        new: ProjectedConstraint,
        constraints: list[ProjectedConstraint],
        on_section: Callable[[VesselSegment], None],
    ) -> tuple[Floats, Floats]:
        """Return the shifts that `new` causes, and their confidence, which is NaN beyond the propagation."""
        grid = self._grid
        residual_px = grid.compute_residual_px(new, grid.input_offsets[new.section, new.border])
        moved_borders = [new.border]
        opposite = self._infer_opposite_constraint(new, residual_px, constraints)
        if opposite is not None:
            moved_borders = [0, 1]
            constraints = [*constraints, opposite]
        section_solver = ConstrainedSectionSolver(
            self.networks, self.get_inputs, self.smoothness, self.thickness_range_px, grid, constraints
        )
        return ShiftPropagator(section_solver, new, residual_px).propagate(moved_borders, on_section)

    def _infer_opposite_constraint(
        self, new: ProjectedConstraint, residual_px: float, constraints: list[ProjectedConstraint]
    ) -> ProjectedConstraint | None:
        """Return an implicit constraint that moves the opposite border by `residual_px` too, if that is also wrong.

        A border that is off by most of the wall's thickness has followed another structure, and so has its opposite.
        """
        grid = self._grid
        parameters = self.parameters
        if self.segment.border_count == 1:
            return None
        opposite_border = 1 - new.border
        for other in constraints:
            is_nearby = grid.is_within_distance(other, new, parameters.opposite_clearance_rays)
            if is_nearby and other.border == opposite_border:
                return None

        border_offsets = grid.input_offsets[new.section, :, grid.get_nearest_ray(new)]
        median_thickness_px = np.median(np.ptp(grid.input_offsets, axis=1))
        max_thickness_px = min(
            parameters.opposite_max_residual_ratio * abs(residual_px),
            parameters.opposite_max_thickness_ratio * median_thickness_px,
        )
        if np.ptp(border_offsets) >= max_thickness_px:
            return None
        offset_px = border_offsets[opposite_border] + residual_px
        return replace(new, border=opposite_border, offset_px=offset_px, slack_px=parameters.opposite_slack_px)

    def _smooth_shifts(self, shifts: Floats, confidence: Floats) -> tuple[Floats, Floats]:
        """Smooth `shifts`, and discard them and their `confidence` wherever they are small.

        The parts of the input that were correct therefore stay exactly as they are.
        """
        parameters = self.parameters
        shifts = gaussian_filter1d(shifts, parameters.shift_sigma_rays, mode="wrap")
        shifts = gaussian_filter1d(shifts, parameters.shift_sigma_along_px / self._grid.clamped_pitch_px, axis=0)
        is_changed = abs(shifts) > parameters.min_shift_px
        is_changed = maximum_filter1d(is_changed, parameters.changed_window_rays, mode="wrap")
        shifts *= gaussian_filter1d(is_changed.astype(float), parameters.changed_taper_sigma_rays, mode="wrap")
        return shifts, np.where(is_changed, confidence, np.nan)

    def _snap_to_constraints(self, shifts: Floats, constraints: list[ProjectedConstraint]) -> None:
        """Change `shifts` in place so that no residual is left.

        The graph cut is exact only to a state, and smoothing moves its solution.
        """
        grid = self._grid
        parameters = self.parameters
        sigma_px = max(parameters.snap_min_sigma_px, parameters.snap_sigma_rays * grid.rays.ray_spacing_px)
        all_sections = np.arange(len(shifts))[:, None]
        for _ in range(parameters.snap_iteration_count):
            for constraint in constraints:
                index = (constraint.section, constraint.border)
                residual_px = grid.compute_residual_px(constraint, grid.input_offsets[index] + shifts[index])
                distances = grid.compute_distances_px(constraint, all_sections) / sigma_px
                weights = np.where(distances < parameters.snap_cutoff_sigmas, np.exp(-0.5 * distances**2), 0)
                shifts[:, constraint.border] += residual_px * weights
                if self.segment.border_count > 1:
                    self._enforce_min_gap(shifts, constraint.border)

    def _enforce_min_gap(self, shifts: Floats, fixed_border: int) -> None:
        """Change `shifts` in place so that the other border keeps the minimum gap from `fixed_border`."""
        input_offsets = self._grid.input_offsets
        min_gaps_px = np.minimum(np.diff(input_offsets, axis=1), self.parameters.min_gap_px)
        gaps_px = np.diff(input_offsets + shifts, axis=1)
        deficits_px = (min_gaps_px - gaps_px)[:, 0].clip(0)
        deficits_px = maximum_filter1d(deficits_px, self.parameters.gap_window_rays, mode="wrap")
        if fixed_border == 0:
            shifts[:, 1] += deficits_px
        else:
            shifts[:, 0] -= deficits_px

    def _is_outside_thickness_range(self, constraint: ProjectedConstraint, shifts: Floats) -> bool:
        if self.segment.border_count == 1:
            return False
        offsets = self._grid.input_offsets[constraint.section] + shifts[constraint.section]
        thickness_px = np.ptp(offsets[:, self._grid.get_nearest_ray(constraint)])
        min_px, max_px = self.thickness_range_px
        tolerance_px = self.parameters.thickness_tolerance_px
        return not min_px - tolerance_px <= thickness_px <= max_px + tolerance_px
