"""The borders of a segment as smooth, regular grids of 3D points: the input of the triangulation.

A grid has rows along the vessel and lines around it. A position on it is the complex number `line + 1j * row`,
which is called its uv coordinate.
"""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
from scipy.ndimage import gaussian_filter, gaussian_filter1d

from core.domain.segment import VesselSegment
from core.geometry.frames import normalize_vectors
from core.geometry.smoothing import smooth_with_fixed_ends
from core.measurement.end_extension import EndExtension, SegmentEnd
from core.measurement.sections import compute_centerline
from core.meshing.border_mesh import get_handedness
from core.meshing.parameters import SurfaceGridParameters
from core.utils.arrays import Floats, Ints, Points


def interpolate_grid(values: Floats, uv_coordinates: Points, *, is_closed: bool) -> Floats:
    """Interpolate (row, line, component) `values` bilinearly at (point,) `uv_coordinates`. Return (point, component).

    Lines wrap around if `is_closed`. Any other coordinate outside the grid is clipped.
    """
    row_count, line_count, _ = values.shape
    rows = uv_coordinates.imag.clip(0, row_count - 1)
    if is_closed:
        lines = uv_coordinates.real % line_count
        max_left_index = line_count - 1
    else:
        lines = uv_coordinates.real.clip(0, line_count - 1)
        max_left_index = line_count - 2
    top_indices = np.minimum(rows.astype(int), row_count - 2)
    left_indices = np.minimum(lines.astype(int), max_left_index)
    right_indices = (left_indices + 1) % line_count
    row_weights = (rows - top_indices)[:, None]
    line_weights = (lines - left_indices)[:, None]
    flat_values = values.reshape(row_count * line_count, -1)

    def interpolate_rows(row_offsets: Ints) -> Floats:
        left_terms = (1 - line_weights) * flat_values.take(row_offsets + left_indices, 0)
        return left_terms + line_weights * flat_values.take(row_offsets + right_indices, 0)

    top_values = interpolate_rows(top_indices * line_count)
    bottom_values = interpolate_rows((top_indices + 1) * line_count)
    return top_values + row_weights * (bottom_values - top_values)


@dataclass(frozen=True)
class SurfaceGrid:
    """The borders of one segment, resampled to evenly spaced rows."""

    points: Floats
    """(border, row, line, 3) as x, y, z in µm. Lines run counterclockwise about `row_normals`. End rows are planar."""
    section_positions: Floats
    """(row,): the fractional section index of each row. NaN in a flow extension."""
    is_closed: bool
    """Whether the last line connects to the first."""
    parameters: SurfaceGridParameters

    @classmethod
    def from_segment(
        cls, segment: VesselSegment, end_extension: EndExtension, edge_um: float, parameters: SurfaceGridParameters
    ) -> Self:
        """Resample the borders of `segment`, including `end_extension`, and smooth them at the scale of `edge_um`."""
        sigma_um = min(edge_um, segment.radius_um / parameters.min_edges_per_radius) * parameters.sigma_edges
        row_spacing_um = max(
            parameters.row_spacing_sigmas * sigma_um, segment.radius_um / parameters.max_rows_per_radius
        )
        first_position = -end_extension[0]
        last_position = len(segment) - 1 + end_extension[1]
        row_count = 2 + round((last_position - first_position) * segment.frames.pitch / row_spacing_um)
        section_positions = np.linspace(first_position, last_position, row_count)
        points = _interpolate_sections(segment, section_positions, margin_sections=max(*end_extension, 1))
        grid = cls(points, section_positions, segment.is_closed, parameters)

        # Adding back what a second smoothing removes prevents the vessel from shrinking.
        smoothed_grid = grid._smooth(sigma_um)
        points = 2 * smoothed_grid.points - smoothed_grid._smooth(sigma_um).points
        return replace(grid, points=points)._resolve_intersections()

    @cached_property
    def spacing_um(self) -> tuple[float, float]:
        """The mean distance between rows, and between lines, on the inner border."""
        stride = self.parameters.spacing_sample_stride
        row_steps = np.diff(self.points[0, :, ::stride], axis=0)
        line_steps = np.diff(self.points[0, ::stride], axis=1)
        return float(np.linalg.norm(row_steps, axis=-1).mean()), float(np.linalg.norm(line_steps, axis=-1).mean())

    @cached_property
    def row_normals(self) -> Floats:
        """(row, 3): the unit normal of each row's plane, pointing towards the last row."""
        offsets = self.points[-1] - self.points[-1].mean(1, keepdims=True)
        # The antisymmetric part of these 3 × 3 matrices holds the summed cross products of consecutive offsets.
        products = offsets.mT @ np.roll(offsets, -1, 1)
        normals = normalize_vectors((products - products.mT)[:, [1, 2, 0], [2, 0, 1]])
        tangents = np.gradient(self.points[-1].mean(1), axis=0)
        return normals * np.sign((normals * tangents).sum(1).mean())

    def compute_line_gradient(self, values: Floats) -> Floats:
        """Return the central differences from line to line of (row, line, 3) `values`."""
        if self.is_closed:
            return (np.roll(values, -1, 1) - np.roll(values, 1, 1)) / 2
        return np.gradient(values, axis=1)

    def compute_normals(self, border_index: int) -> Floats:
        """Return the (row, line, 3) outward unit normals of border `border_index`."""
        points = self.points[border_index]
        return normalize_vectors(np.cross(self.compute_line_gradient(points), np.gradient(points, axis=0)))

    def smooth_locally(self, uv_coordinates: Points, sigma_um: float) -> Self:
        """Smooth the borders with `sigma_um` near `uv_coordinates`, which removes a loop or a fold there."""
        row_count, line_count = self.points.shape[1:3]
        row_indices = np.rint(uv_coordinates.imag).astype(int).clip(0, row_count - 1)
        line_indices = np.rint(uv_coordinates.real).astype(int) % line_count
        mask = np.zeros((row_count, line_count))
        mask[row_indices, line_indices] = 1

        mask_sigmas = np.divide(self.parameters.local_mask_sigmas * sigma_um, self.spacing_um).clip(1)
        line_mode = "wrap" if self.is_closed else "constant"
        density = gaussian_filter(mask, mask_sigmas, mode=("constant", line_mode))
        # The Gaussian's peak is 1 / (2π × the product of its sigmas), so an isolated point gets the weight tanh(2).
        weights = np.tanh(4 * np.pi * mask_sigmas.prod() * density)[..., None]
        points = self.points + weights * (self._smooth(sigma_um).points - self.points)
        return replace(self, points=points)._resolve_intersections()

    def _smooth(self, sigma_um: float) -> Self:
        sigma_rows, sigma_lines = np.divide(sigma_um, self.spacing_um)
        points = smooth_with_fixed_ends(self.points, sigma_rows, 1)
        if self.is_closed:
            points = gaussian_filter1d(points, sigma_lines, 2, mode="wrap")
        else:
            points = smooth_with_fixed_ends(points, sigma_lines, 2)
        return replace(self, points=points)

    def _resolve_intersections(self) -> Self:
        """Return a grid whose rows do not intersect, whose borders do not touch, and whose end rows are planar."""
        centers = self.points[0].mean(1, keepdims=True)
        offsets = self.points - centers
        self._limit_bend_depth(offsets, centers[:, 0])
        if len(offsets) > 1:
            self._enforce_min_gap(offsets)
        for end in SegmentEnd:
            # An end row that is interpolated between two sections is not exactly planar.
            normal = self.row_normals[end]
            offsets[:, end] -= (offsets[:, end] @ normal)[..., None] * normal
        return replace(self, points=centers + offsets)

    def _limit_bend_depth(self, offsets: Floats, centers: Floats) -> None:
        """Shorten, in place, the (border, row, line, 3) `offsets` from (row, 3) `centers` that near a bend's axis."""
        parameters = self.parameters
        threshold = parameters.bend_depth_threshold
        row_steps_um = (np.gradient(centers, axis=0) * self.row_normals).sum(1, keepdims=True).clip(1e-12)
        # The depth is 1 on the axis of the bend, where a point does not advance from row to row.
        depths = (offsets @ np.gradient(self.row_normals, axis=0)[..., None])[..., 0] / row_steps_um
        exceeds_threshold = depths > threshold
        if not exceeds_threshold.any():
            return
        saturation = np.tanh((depths - threshold).clip(0) / parameters.bend_depth_scale)
        limited_depths = np.minimum(depths, threshold + parameters.max_bend_depth_excess * saturation)
        offsets *= np.divide(limited_depths, depths, out=np.ones_like(depths), where=exceeds_threshold)[..., None]

    def _enforce_min_gap(self, offsets: Floats) -> None:
        """Move the borders of (2, row, line, 3) `offsets` apart, in place, where they are closer than the minimum."""
        line_tangents = self.compute_line_gradient(offsets.mean(0))
        outward_normals = normalize_vectors(np.cross(line_tangents, self.row_normals[:, None]))
        gaps_um = ((offsets[1] - offsets[0]) * outward_normals).sum(-1)
        min_gap_um = max(
            self.parameters.min_gap_fraction * np.median(gaps_um),
            self.spacing_um[1] / self.parameters.min_gap_spacing_divisor,
        )
        deficits_um = (min_gap_um - gaps_um).clip(0)
        offsets += np.multiply.outer([-0.5, 0.5], deficits_um[..., None] * outward_normals)


def _interpolate_sections(segment: VesselSegment, section_positions: Floats, margin_sections: float) -> Floats:
    """Return the borders at (row,) fractional `section_positions` as (border, row, line, 3) x, y, z points.

    Up to `margin_sections` beyond each end, the end section is translated along the centerline. A loop continues
    into its other end instead, and needs a margin of 1.
    """
    section_count = len(segment)
    surfaces = segment.get_surfaces()[:, :, :: get_handedness(segment), ::-1]
    if segment.is_loop:
        leading_section = surfaces[:, -1:]
        trailing_section = surfaces[:, :1]
    else:
        _, steps_zyx = compute_centerline(segment)
        steps = steps_zyx[:, ::-1]
        leading_section = surfaces[:, :1] - margin_sections * steps[0]
        trailing_section = surfaces[:, -1:] + margin_sections * steps[-1]
    surfaces = np.concatenate([leading_section, surfaces, trailing_section], 1)

    knots = [-margin_sections, *range(section_count), section_count - 1 + margin_sections]
    padded_positions = np.interp(section_positions, knots, np.arange(section_count + 2))
    lower_indices = np.minimum(padded_positions.astype(int), section_count)
    weights = (padded_positions - lower_indices)[:, None, None]
    return (1 - weights) * surfaces[:, lower_indices] + weights * surfaces[:, lower_indices + 1]
