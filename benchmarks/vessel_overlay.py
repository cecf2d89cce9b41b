"""A picture of a segment on its stack, from which a reader can judge whether it is a real vessel."""

from pathlib import Path

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from scipy.spatial import KDTree

from core.domain.enums import PointStatus
from core.domain.segment import VesselSegment
from core.domain.stack import Stack
from core.imaging.reslicing import CrossSectionReslice, LongitudinalReslice, Reslice, interpolate_volume
from core.measurement.sections import compute_centerline, find_runs, get_low_confidence_mask, measure_sections
from core.utils.arrays import Floats, Pixels, Points, subsample_uniformly

_FIGURE_SIZE_IN = (16, 13)
_CROSS_SECTION_COUNT = 8
_BORDER_COLORS = ("#ffdd00", "#f0322d")
_CENTERLINE_COLOR = "#00e070"
_DOUBTFUL_COLOR = "#ff30ff"
_DISPLAY_QUANTILES = (0.005, 0.998)
"""The quantiles of an image that are displayed as black and as white."""
_HALF_EXTENT_RADII = 1.3
_MARGIN_PX = 10
"""A reslice extends this far beyond `_HALF_EXTENT_RADII`, so that the neighbors of a thin vessel are visible."""
_SLAB_HALF_THICKNESS_RADII = 0.5
"""A slab that is thinner than the lumen shows a hollow vessel as two walls."""
_MAX_SAMPLE_COUNT = 1500
"""Along each axis of a reslice."""


def write_overlay(path: Path, stack: Stack, segment: VesselSegment | None, title: str) -> None:
    """Write a PNG file of `segment` on the first channel of `stack`. With no `segment`, show only the projections."""
    figure = Figure(_FIGURE_SIZE_IN, dpi=100, layout="constrained")
    legend = "Inner border yellow, outer red, inferred dotted, doubtful magenta. The circle is section 1. Axes in µm."
    figure.suptitle(f"{title}\n{legend}" if segment else title)
    if segment is None:
        for axes, axis in zip(figure.subplots(1, 2), (0, 1), strict=True):
            _draw_projection(axes, stack, stack.image[0].max(axis), axis, "maximum")
        figure.savefig(path)
        return

    grid = figure.add_gridspec(4, 1, height_ratios=(3.4, 1, 1, 1.45))
    projection_grid = grid[0].subgridspec(1, 3)
    projections = (
        (0, "maximum", stack.image[0].max(0)),
        (0, "slab around the centerline", _project_slab(stack, segment, 0)),
        (1, "slab around the centerline", _project_slab(stack, segment, 1)),
    )
    for column, (axis, description, projection) in enumerate(projections):
        axes = figure.add_subplot(projection_grid[column])
        _draw_projection(axes, stack, projection, axis, description)
        _draw_centerline(axes, segment, axis)
    for row, angle_deg in ((1, 0), (2, 90)):
        _draw_longitudinal_view(figure.add_subplot(grid[row]), stack, segment, angle_deg)
    section_grid = grid[3].subgridspec(1, _CROSS_SECTION_COUNT)
    for column, section in enumerate(subsample_uniformly(list(range(len(segment))), _CROSS_SECTION_COUNT)):
        _draw_cross_section(figure.add_subplot(section_grid[column]), stack, segment, section)
    figure.savefig(path)


def _project_slab(stack: Stack, segment: VesselSegment, axis: int) -> Floats:
    """Return the mean along `axis` of a curved slab, at the depth of the centerline's point nearest to each pixel."""
    spacing_um = np.array(stack.get_spacing_um())
    centers_um, _ = compute_centerline(segment)
    plane_axes = np.delete(range(3), axis)
    plane_shape = np.delete(stack.shape_zyx, axis).tolist()
    voxels = np.zeros((*plane_shape, 3))
    voxels[..., plane_axes] = np.moveaxis(np.indices(plane_shape), 0, -1)
    _, nearest_sections = KDTree(centers_um[:, plane_axes]).query((voxels * spacing_um)[..., plane_axes])

    layers = []
    for offset_um in np.linspace(-1, 1, 7) * _SLAB_HALF_THICKNESS_RADII * segment.radius_um:
        depths = (centers_um[nearest_sections, axis] + offset_um) / spacing_um[axis]
        voxels[..., axis] = depths.clip(0, stack.shape_zyx[axis] - 1)
        layers.append(interpolate_volume(stack.image[0], voxels))
    return np.mean(layers, 0)


def _draw_projection(axes: Axes, stack: Stack, projection: Pixels, axis: int, description: str) -> None:
    """Draw the `projection` of `stack` along `axis`, which is 0 or 1."""
    row_step_um, column_step_um = np.delete(stack.get_spacing_um(), axis)
    min_corner = -complex(column_step_um, row_step_um) / 2
    size = complex(projection.shape[1] * column_step_um, projection.shape[0] * row_step_um)
    _draw_image(axes, projection, min_corner, min_corner + size)
    axes.set_title(f"{('xy', 'xz')[axis]}, {description}")


def _draw_centerline(axes: Axes, segment: VesselSegment, axis: int) -> None:
    centers_um, _ = compute_centerline(segment)
    rows_um, columns_um = np.delete(centers_um, axis, 1).T
    doubtful_rows_um = np.where(get_low_confidence_mask(segment), rows_um, np.nan)
    axes.plot(columns_um, rows_um, color=_CENTERLINE_COLOR, linewidth=1)
    axes.plot(columns_um, doubtful_rows_um, ".-", color=_DOUBTFUL_COLOR, linewidth=1, markersize=1)
    axes.plot(columns_um[0], rows_um[0], "o", color=_CENTERLINE_COLOR, fillstyle="none")


def _draw_longitudinal_view(axes: Axes, stack: Stack, segment: VesselSegment, angle_deg: float) -> None:
    reslice = LongitudinalReslice(segment, 0, angle_deg)
    half_extent_um = _compute_half_extent(stack, float(np.quantile(abs(segment.get_contours()[:, -1]), 0.95)))
    min_corner = complex(reslice.corners[0].real, -half_extent_um)
    max_corner = complex(reslice.corners[1].real, half_extent_um)
    _draw_reslice(axes, stack, reslice, min_corner, max_corner)
    for run_bounds in find_runs(get_low_confidence_mask(segment)):
        start_um, stop_um = (run_bounds - 0.5) * reslice.pitch_um
        axes.axvspan(start_um, stop_um, 0, 0.04, color=_DOUBTFUL_COLOR, linewidth=0)
    axes.set_aspect("auto")
    axes.set_ylabel(f"Straightened, {angle_deg}°")


def _draw_cross_section(axes: Axes, stack: Stack, segment: VesselSegment, section: int) -> None:
    half_extent_um = _compute_half_extent(stack, float(np.quantile(abs(segment.get_contours(section)[-1]), 0.75)))
    max_corner = half_extent_um * (1 + 1j)
    _draw_reslice(axes, stack, CrossSectionReslice(segment, section), -max_corner, max_corner)
    columns = measure_sections(segment)
    title = f"{columns['distance_um'][section]:.0f} µm, confidence {columns['confidence'][section]:.2f}"
    is_doubtful = get_low_confidence_mask(segment)[section]
    axes.set_title(title, fontsize=9, color=_DOUBTFUL_COLOR if is_doubtful else "black")
    axes.set_yticks([])


def _compute_half_extent(stack: Stack, radius_um: float) -> float:
    return _HALF_EXTENT_RADII * radius_um + _MARGIN_PX * stack.pixel_um


def _draw_reslice(axes: Axes, stack: Stack, reslice: Reslice, min_corner: complex, max_corner: complex) -> None:
    """Draw the image and the borders of `reslice` between two corners, in its coordinates."""
    grid = _create_grid(min_corner, max_corner, stack.pixel_um / 2)
    plane = interpolate_volume(stack.image[0], reslice.to_stack_coordinates(grid) / stack.get_spacing_um())
    _draw_image(axes, plane, min_corner, max_corner)
    for points, status, color in zip(*reslice.get_borders(), _BORDER_COLORS, strict=False):
        measured_rows = np.where(PointStatus.get_inferred_mask(status), np.nan, points.imag)
        axes.plot(points.real, points.imag, ":", color=color, linewidth=0.8)
        axes.plot(points.real, measured_rows, color=color, linewidth=0.8)


def _create_grid(min_corner: complex, max_corner: complex, step: float) -> Points:
    """Return the (row, column) centers of pixels of about `step` that fill the rectangle between two corners."""
    size = max_corner - min_corner
    counts = np.clip([size.imag / step, size.real / step], 1, _MAX_SAMPLE_COUNT).astype(int)
    row_fractions, column_fractions = ((np.arange(count) + 0.5) / count for count in counts)
    return min_corner + size.real * column_fractions + 1j * size.imag * row_fractions[:, None]


def _draw_image(axes: Axes, plane: Pixels, min_corner: complex, max_corner: complex) -> None:
    """Draw `plane` between two corners, and fix the axis limits there. NaN, which is outside the stack, is blue."""
    finite_values = plane[np.isfinite(plane)]
    black, white = np.quantile(finite_values, _DISPLAY_QUANTILES) if finite_values.size else (0, 1)
    extent = (min_corner.real, max_corner.real, max_corner.imag, min_corner.imag)
    axes.imshow(plane, "gray", vmin=black, vmax=white, extent=extent)
    axes.set_facecolor("#203050")
    axes.tick_params(labelsize=8)
    axes.autoscale(False)
