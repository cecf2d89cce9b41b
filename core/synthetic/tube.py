"""The ground-truth geometry of a straight vessel, with its branch, its valve and the dye in its wall."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.ndimage import map_coordinates

from core.utils.arrays import Floats, Points

_CLOSED_FUNNEL_LENGTH = 0.3
"""The length of a funnel's slit at zero opening, as a fraction of the lumen's diameter."""
_LEAFLET_OVERLAP = 1.03
"""Fully curved leaflets extend slightly past the inner border, so that they join the wall."""
_MIN_LEAFLET_CURVATURE = 1e-6


@dataclass(frozen=True)
class Branch:
    """A straight tube that starts on the vessel's centerline."""

    section_index: int
    """The section in which it starts."""
    direction: Floats
    """(3,): a unit vector, as axial, row and column components."""
    radius_px: float
    wall_px: float
    axial_offset_px: float = 0
    """The distance from that section to its start."""


@dataclass(frozen=True)
class Valve:
    """Two leaflets that start at the wall and converge on a slit."""

    opening: Floats
    """(section,): the slit's width as a fraction of the lumen's. NaN where there are no leaflets."""
    orientation_rad: float
    """The direction of the slit's long axis in the section."""
    curvature: float
    """Zero for flat leaflets; one for leaflets that meet the wall at the two ends of the slit."""
    is_funnel: bool
    """Whether the slit also shortens, so that the leaflets form a ring that is detached from the wall."""
    thickness_px: float
    brightness: float


@dataclass(frozen=True)
class Tube:
    """Tables over (section, angle), with the angles evenly spaced from zero. Lengths are in pixels.

    The array arguments of each method broadcast against each other.
    """

    positions_px: Floats
    """(section,): the axial positions, ascending."""
    centers: Points
    """(section,)"""
    radii: Floats
    """(border, section, angle), the inner border first."""
    dye: Floats
    """(section, angle): the brightness of the wall."""
    branch: Branch | None = None
    valve: Valve | None = None

    @cached_property
    def angles(self) -> Floats:
        """(angle,), in radians."""
        return np.linspace(0, 2 * np.pi, self.dye.shape[1], endpoint=False)

    def get_borders(self) -> Points:
        """Return the true borders as (section, border, angle)."""
        return self.centers[:, None, None] + self.radii.swapaxes(0, 1) * np.exp(1j * self.angles)

    def interpolate_center(self, positions_px: Floats) -> Points:
        """Return the centerline's section point at each of the axial `positions_px`."""
        return np.interp(positions_px, self.positions_px, self.centers)

    def interpolate_table(self, table: Floats, positions_px: Floats, angles: Floats) -> Floats:
        """Interpolate a (section, angle) `table` linearly. Positions beyond an end get the end section's values."""
        section_indices = np.interp(positions_px, self.positions_px, np.arange(len(self.positions_px)))
        angle_indices = angles * len(self.angles) / (2 * np.pi)
        return map_coordinates(table, np.broadcast_arrays(section_indices, angle_indices), order=1, mode="grid-wrap")

    def interpolate_midwall(self, positions_px: Floats, angles: Floats) -> Points:
        """Return the section points halfway through the wall, at the axial `positions_px` and `angles`."""
        radii = self.interpolate_table(self._midwall_radii, positions_px, angles)
        return self.interpolate_center(positions_px) + radii * np.exp(1j * angles)

    def compute_border_distances(self, positions_px: Floats, points: Points) -> Floats:
        """Return (border, ...): the radial distance of section `points` outside each border; negative inside."""
        offsets = points - self.interpolate_center(positions_px)
        return abs(offsets) - np.stack(self._interpolate_radii(positions_px, np.angle(offsets)))

    def get_valve_semi_axes(self, section_index: int) -> complex | None:
        """Return the semi-axes of the ellipse on which the leaflets lie, or None if the section has no leaflets.

        The real part is along the slit, and the imaginary part across it.
        """
        if not self.valve:
            return None
        opening = float(self.valve.opening[section_index])
        if np.isnan(opening):
            return None
        axis_angles = self.valve.orientation_rad + np.array([0, np.pi / 2])
        half_length_px, half_width_px = np.interp(axis_angles, self.angles, self.radii[0, section_index]).tolist()
        if self.valve.is_funnel:
            half_length_px *= _CLOSED_FUNNEL_LENGTH + (1 - _CLOSED_FUNNEL_LENGTH) * opening
        else:
            half_length_px *= _LEAFLET_OVERLAP / max(self.valve.curvature, _MIN_LEAFLET_CURVATURE)
        return complex(half_length_px, half_width_px * opening)

    def compute_branch_depth(self, positions_px: Floats, points: Points) -> Floats:
        """Return the distance of section `points` inside the branch's inner border; -inf if there is no branch."""
        branch = self.branch
        if not branch:
            return np.full(np.broadcast(positions_px, points).shape, -np.inf)
        axial_offsets = positions_px - self.positions_px[branch.section_index] - branch.axial_offset_px
        section_offsets = points - self.centers[branch.section_index]
        axial, row, column = branch.direction
        projections = np.maximum(
            axial * axial_offsets + (row * section_offsets.imag + column * section_offsets.real), 0
        )
        squared_distances = axial_offsets**2 + abs(section_offsets) ** 2 - projections**2
        return branch.radius_px - np.sqrt(np.maximum(squared_distances, 0))

    @cached_property
    def _midwall_radii(self) -> Floats:
        return self.radii.mean(0)

    def _interpolate_radii(self, positions_px: Floats, angles: Floats) -> list[Floats]:
        return [self.interpolate_table(border_radii, positions_px, angles) for border_radii in self.radii]


def compute_obliquity(radii: Floats) -> Floats:
    """Return the radial distance per unit of distance along the normal, for outlines with (..., angle) `radii`."""
    radius_per_radian = (np.roll(radii, -1, -1) - np.roll(radii, 1, -1)) * radii.shape[-1] / (4 * np.pi)
    return np.hypot(1, radius_per_radian / radii)
