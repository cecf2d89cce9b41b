"""Propagating a point constraint's effect along the segment. `point_constraints` defines the terms."""

from collections.abc import Callable

import numpy as np
from scipy.ndimage import maximum_filter1d

from core.domain.segment import VesselSegment
from core.segmentation.borders.constrained_section import ConstrainedSectionSolver
from core.segmentation.borders.constraint_grid import ProjectedConstraint
from core.utils.arrays import Floats


class ShiftPropagator:
    """Accumulates the solution for one new `constraint`, whose residual in the input is `residual_px`."""

    def __init__(
        self, section_solver: ConstrainedSectionSolver, constraint: ProjectedConstraint, residual_px: float
    ) -> None:
        self._section_solver = section_solver
        self._constraint = constraint
        self._residual_px = residual_px
        self._grid = section_solver.grid
        self._parameters = self._grid.parameters
        self._radius_px = self._grid.get_radius_px(constraint.section)
        self._offsets = self._grid.input_offsets.copy()
        self._confidence = np.full(self._offsets.shape, np.nan)

    def propagate(self, moved_borders: list[int], on_section: Callable[[VesselSegment], None]) -> tuple[Floats, Floats]:
        """Return the (section, border, ray) shifts and their confidence, which is NaN in the sections not reached.

        The initial estimate shifts `moved_borders` by the residual. `on_section` receives the first solution of the
        constraint's section.
        """
        section = self._constraint.section
        self._offsets[section, moved_borders] += self._estimate_initial_shifts()
        self._solve_section(section, self._offsets[section])
        on_section(self._grid.create_section_preview(section, self._get_shifts(section)))
        for _ in range(self._parameters.refinement_count):
            self._solve_section(section, self._offsets[section])
        for direction in (-1, 1):
            self._propagate_in_direction(direction)
        return self._offsets - self._grid.input_offsets, self._confidence

    def _estimate_initial_shifts(self) -> Floats:
        """Return a (ray,) Gaussian that peaks at the constraint, and is wider for a larger residual."""
        parameters = self._parameters
        min_sigma_px = parameters.initial_min_sigma_px
        max_sigma_px = parameters.initial_sigma_range_radii * self._radius_px + min_sigma_px
        sigma_px = np.clip(parameters.initial_sigma_ratio * abs(self._residual_px), min_sigma_px, max_sigma_px)
        distances_px = self._grid.compute_distances_px(self._constraint, self._constraint.section)
        return self._residual_px * np.exp(-0.5 * (distances_px / sigma_px) ** 2)

    def _propagate_in_direction(self, direction: int) -> None:
        """Solve sections in the `direction` -1 or 1, each from the previous one, until one equals the input."""
        grid = self._grid
        parameters = self._parameters
        max_section_count = round(parameters.max_propagation_radii * self._radius_px / grid.clamped_pitch_px)
        stride = max(1, int(self._radius_px / parameters.sections_per_radius / grid.clamped_pitch_px))
        previous = self._constraint.section
        last = int(np.clip(previous + direction * max_section_count, 0, len(grid.segment) - 1))
        while previous != last:
            is_changed = abs(self._get_shifts(previous)) > parameters.min_shift_px
            is_changed = maximum_filter1d(is_changed, parameters.propagation_window_rays, mode="wrap")
            if not is_changed.any():
                break
            section = previous + direction * min(stride, abs(last - previous))
            projected_offsets = grid.project_offsets(self._offsets[previous], previous, section)
            self._solve_section(section, np.where(is_changed, projected_offsets, grid.input_offsets[section]))
            self._interpolate_sections(previous, section, direction)
            previous = section

    def _solve_section(self, section: int, expected_offsets: Floats) -> None:
        offsets, confidence = self._section_solver.solve(section, expected_offsets)
        # Shifts are limited and have the sign of the residual, so that a constraint cannot undo an earlier one.
        min_shift_px, max_shift_px = sorted([0, self._parameters.max_shift_ratio * self._residual_px])
        input_offsets = self._grid.input_offsets[section]
        self._offsets[section] = input_offsets + (offsets - input_offsets).clip(min_shift_px, max_shift_px)
        self._confidence[section] = confidence

    def _interpolate_sections(self, first: int, last: int, direction: int) -> None:
        """Interpolate the shifts of the sections that lie between the solved sections `first` and `last`."""
        for section in range(first + direction, last, direction):
            fraction = (section - first) / (last - first)
            self._offsets[section] += (1 - fraction) * self._get_shifts(first) + fraction * self._get_shifts(last)
            self._confidence[section] = self._confidence[last]

    def _get_shifts(self, section: int) -> Floats:
        return self._offsets[section] - self._grid.input_offsets[section]
