"""The papers' polar image, and the normal lines and RBF borders in it (Essa, Jones and Xie 2019, section 3.1).

A point in a polar image is column + 1j * row. The column is proportional to the angle, and the row to the radius.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.interpolate import RBFInterpolator
from scipy.ndimage import map_coordinates

from core.domain.segment import BORDER_POINT_COUNT
from core.geometry import contours
from core.imaging.volume import VolumeView
from core.utils.arrays import Floats, Points

_RBF_REGULARIZATION = 1e-3
"""Normal lines can cross. Without regularization, two points in one column would make the RBF system singular."""


@dataclass(frozen=True)
class PolarTransform:
    """The mapping between an image plane and its polar image. A border is stored as its rows at `border_columns`."""

    center: complex
    """The pole, in plane coordinates in px."""
    step_px: float
    """The radial distance between adjacent rows."""
    row_count: int
    column_count: int
    """The number of columns in a full turn."""
    arc_deg: tuple[float, float] | None = None
    """The start and end angles of an open border, or None for a closed one."""

    def to_plane_coordinates(self, polar_points: Points) -> Points:
        """Convert `polar_points` to plane coordinates in px."""
        directions = np.exp(2j * np.pi * polar_points.real / self.column_count)
        return self.center + polar_points.imag * self.step_px * directions

    def transform_plane(self, volume: VolumeView, plane_index: int) -> Floats:
        """Return the (row, column) polar image of the plane of `volume` at `plane_index`."""
        radial_steps = self.step_px * contours.make_unit_circle(self.column_count)
        return volume.sample_plane(plane_index, self.center + np.arange(self.row_count)[:, None] * radial_steps)

    def _get_uniform_columns(self, count: int) -> Floats:
        """Return `count` evenly spaced fractional columns over `arc_deg`, or over a full turn."""
        start_deg, end_deg = self.arc_deg or (0, 360)
        return np.linspace(start_deg, end_deg, count, endpoint=self.arc_deg is not None) * self.column_count / 360

    @cached_property
    def border_columns(self) -> Floats:
        """(point,): the fractional column of each point of a border."""
        return self._get_uniform_columns(BORDER_POINT_COUNT)

    def to_border_rows(self, contour: Points) -> Floats:
        """Convert `contour`, in plane coordinates in px, to its (point,) rows at `border_columns`."""
        angles = 2 * np.pi * self.border_columns / self.column_count
        return contours.interpolate_radii(contour, self.center, angles) / self.step_px

    def create_normal_lines(self, border_rows: Floats, line_count: int) -> NormalLines:
        """Return `line_count` evenly spaced lines perpendicular to each of the (border, point) `border_rows`."""
        period = None if self.arc_deg else self.column_count

        def interpolate_rows(columns: Floats) -> Floats:
            return np.stack([np.interp(columns, self.border_columns, rows, period=period) for rows in border_rows])

        line_columns = self._get_uniform_columns(line_count)
        column_step = line_columns[1] - line_columns[0]
        row_differences = interpolate_rows(line_columns + column_step) - interpolate_rows(line_columns - column_step)
        tangents = 2 * column_step + 1j * row_differences
        return NormalLines(line_columns + 1j * interpolate_rows(line_columns), 1j * tangents / abs(tangents))

    def interpolate_borders(self, polar_points: Points) -> Floats:
        """Interpolate (border, line) `polar_points` with thin-plate RBFs, and return (border, point) rows."""
        border_inputs = self._to_rbf_inputs(self.border_columns)
        border_rows = []
        for points in polar_points:
            interpolator = RBFInterpolator(self._to_rbf_inputs(points.real), points.imag, smoothing=_RBF_REGULARIZATION)
            border_rows.append(interpolator(border_inputs))
        return np.stack(border_rows)

    def _to_rbf_inputs(self, columns: Floats) -> Floats:
        """Return (point, 1) angles for an open border, and (point, 2) points on the unit circle for a closed one."""
        angles = 2 * np.pi * columns / self.column_count
        if self.arc_deg:
            return angles[:, None]
        return np.stack([np.cos(angles), np.sin(angles)], 1)


@dataclass(frozen=True)
class NormalLines:
    """The lines in a polar image along which each border is searched."""

    midpoints: Points
    """(border, line): where each line crosses its border."""
    direction: Points
    """(border, line): outward unit vectors."""

    def get_points(self, offsets: Floats | Points) -> Points:
        """Return (border, line, ...) polar points. Real `offsets` run outwards, and imaginary ones across the line."""
        offset_axes = tuple(range(-offsets.ndim, 0))
        return np.expand_dims(self.midpoints, offset_axes) + np.expand_dims(self.direction, offset_axes) * offsets


def get_state_offsets(state_count: int) -> Floats:
    """Return the signed distance of each of `state_count` states from the midpoint of its line, in polar pixels."""
    return np.arange(state_count) - (state_count - 1) / 2


def sample_polar_image(image: Floats, polar_points: Points) -> Floats:
    """Interpolate the (row, column) `image` bilinearly at `polar_points`. Rows are clamped, and columns wrap."""
    rows = polar_points.imag.clip(0, len(image) - 1)
    return map_coordinates(image, [rows, polar_points.real], order=1, mode="grid-wrap")
