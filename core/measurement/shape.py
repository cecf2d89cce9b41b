"""The shape measurements of each section, which only exports and summaries need."""

from dataclasses import dataclass

import numpy as np
import scipy

from core.domain.enums import PointStatus
from core.domain.segment import VesselSegment, cache_on_segment
from core.geometry.circle_fit import fit_circles
from core.geometry.frames import normalize_vectors
from core.measurement.sections import (
    compute_centerline,
    compute_section_gradient,
    compute_thickness_map,
    measure_sections,
    reduce_imaged_points,
)
from core.utils.arrays import Floats, Pixels, Points

_Z_AXIS = (1, 0, 0)
_Y_AXIS = (0, 1, 0)
_FERET_BATCH_SIZE = 64
"""The number of sections that are projected at once, which limits the memory use."""


@dataclass(frozen=True)
class ShapeParameters:
    """Parameters of `measure_shape`."""

    feret_step_deg: int = 3
    """The angle between the directions in which the minimum and maximum diameters are searched."""
    min_tilt_sine: float = 0.2
    """If the sine of a vessel's angle to z is smaller, it has no direction in XY, and its width is taken along x."""
    min_extremum_margin: int = 2
    """An open border has a width if both extrema are at least this many lines from the end of an imaged arc."""
    curvature_sigmas_per_radius: float = 3
    """The sigma of the curvature fit's weights is the segment's radius divided by this."""
    curvature_window_sigmas: float = 3
    """The half-width of the curvature fit's window."""


DEFAULT_SHAPE_PARAMETERS = ShapeParameters()


@cache_on_segment
def measure_shape(segment: VesselSegment, parameters: ShapeParameters = DEFAULT_SHAPE_PARAMETERS) -> dict[str, Pixels]:
    """Return the (section,) shape measurements of `segment` by column name.

    A measurement that is undefined for open borders or for a single border is NaN.
    """
    section_columns = measure_sections(segment)
    centers, steps = compute_centerline(segment)
    projected_borders = _project_borders(segment, normalize_vectors(steps), parameters)
    undefined = np.full(len(segment), np.nan)

    columns: dict[str, Pixels] = {}
    for border_index, border_name in enumerate(("inner", "outer")):
        min_diameters_um = max_diameters_um = widths_um = undefined
        if border_index < segment.border_count:
            border = projected_borders[:, border_index]
            widths_um = _measure_widths(border, segment, parameters)
            if segment.is_closed:
                min_diameters_um, max_diameters_um = _measure_feret_diameters(border, parameters)
        columns[f"{border_name}_min_diameter_um"] = min_diameters_um
        columns[f"{border_name}_max_diameter_um"] = max_diameters_um
        columns[f"{border_name}_width_um"] = widths_um

    if segment.border_count > 1:
        thickness_um = compute_thickness_map(segment)
        min_thickness_um = reduce_imaged_points(np.ma.min, thickness_um, segment)
        max_thickness_um = reduce_imaged_points(np.ma.max, thickness_um, segment)
        is_inferred = PointStatus.get_inferred_mask(segment.status).any(1)
        inferred_fraction = (
            is_inferred.mean(1) if segment.is_closed else reduce_imaged_points(np.ma.mean, is_inferred, segment)
        )
    else:
        min_thickness_um = max_thickness_um = inferred_fraction = undefined

    curvature_per_um = undefined
    if len(segment) > 2:
        sigma_sections = segment.radius_um / parameters.curvature_sigmas_per_radius / segment.frames.pitch
        curvature_per_um = _estimate_curvature(centers, sigma_sections, parameters)

    inner_border = projected_borders[:, 0]
    perimeters_um = abs(inner_border - np.roll(inner_border, 1, 1)).sum(1)
    _, fitted_radii_um = fit_circles(inner_border, PointStatus.get_measured_mask(segment.status[:, 0]))
    return columns | {
        "min_wall_thickness_um": min_thickness_um,
        "max_wall_thickness_um": max_thickness_um,
        "wall_to_lumen_ratio": section_columns["wall_thickness_um"] / section_columns["inner_diameter_um"].clip(1e-30),
        "circularity": 4 * np.pi * section_columns["lumen_area_um2"] / (perimeters_um**2).clip(1e-30),
        "curvature_per_um": curvature_per_um,
        "thickness_inferred_fraction": inferred_fraction,
        "fitted_inner_diameter_um": 2 * fitted_radii_um,
    }


def compute_surface_areas(segment: VesselSegment) -> Floats:
    """Return the (border, section) area in µm² of a band of one section spacing. `segment` needs two sections."""
    surfaces = segment.get_surfaces()
    edges = np.roll(surfaces, -1, 2) - surfaces
    if not segment.is_closed:
        edges = edges[:, :, :-1]
    edge_midpoints = surfaces[:, :, : edges.shape[2]] + edges / 2
    if not segment.is_closed:
        edges = edges * (segment.imaged_mask[:, :-1] & segment.imaged_mask[:, 1:])[..., None]
    axial_steps = compute_section_gradient(edge_midpoints, is_loop=segment.is_loop, axis=1)
    return np.linalg.norm(np.cross(edges, axial_steps), axis=-1).sum(-1)


def _project_borders(segment: VesselSegment, tangents: Floats, parameters: ShapeParameters) -> Points:
    """Project the borders along the (section, 3) unit `tangents`. Return (section, border, line) points in µm.

    The real axis is parallel to the XY plane.
    """
    lateral_directions = np.cross(tangents, _Z_AXIS)
    is_along_z = np.linalg.norm(lateral_directions, axis=1, keepdims=True) < parameters.min_tilt_sine
    lateral_directions = normalize_vectors(np.where(is_along_z, np.cross(tangents, _Y_AXIS), lateral_directions))
    plane_bases = lateral_directions + 1j * np.cross(tangents, lateral_directions)
    projected_axes = segment.axes @ plane_bases[..., None]
    return (segment.points_um @ projected_axes[:, None])[..., 0]


def _measure_widths(border: Points, segment: VesselSegment, parameters: ShapeParameters) -> Floats:
    """Return the extent of the (section, line) `border` of `segment` along the real axis.

    It is NaN where an open border has an extremum at the end of an imaged arc, since the vessel may be wider than that.
    """
    if segment.is_closed:
        return np.ptp(border.real, axis=1)
    positions = np.ma.masked_array(border.real, ~segment.imaged_mask)
    extremum_indices = np.stack([positions.argmin(1), positions.argmax(1)], 1)
    window_size = 2 * parameters.min_extremum_margin + 1
    is_interior = scipy.ndimage.minimum_filter1d(segment.imaged_mask, window_size, mode="constant")
    has_interior_extrema = np.take_along_axis(is_interior, extremum_indices, 1).all(1)
    widths_um = np.ptp(np.take_along_axis(border.real, extremum_indices, 1), axis=1)
    return np.where(has_interior_extrema, widths_um, np.nan)


def _measure_feret_diameters(border: Points, parameters: ShapeParameters) -> tuple[Floats, Floats]:
    """Return the minimum and the maximum Feret diameter of each contour of the (section, line) `border`."""
    angles_rad = np.radians(np.arange(0, 180, parameters.feret_step_deg))
    directions = np.stack([np.cos(angles_rad), np.sin(angles_rad)], 1).astype(np.float32)
    points = np.stack([border.real, border.imag], 1).astype(np.float32)
    batches = np.array_split(points, len(points) // _FERET_BATCH_SIZE + 1)
    diameters = np.concatenate([np.ptp(directions @ batch, axis=2) for batch in batches])
    return diameters.min(1).astype(float), diameters.max(1).astype(float)


def _estimate_curvature(centers: Floats, sigma_sections: float, parameters: ShapeParameters) -> Floats:
    """Return the curvature at each of the (section, 3) `centers`, from a Gaussian-weighted quadratic fit.

    Unlike Gaussian smoothing, the fit is also unbiased at the ends.
    """
    sigma_sections = max(sigma_sections, 1)
    half_width = int(parameters.curvature_window_sigmas * sigma_sections)
    offsets = np.arange(-half_width, half_width + 1) / sigma_sections
    weights = np.exp(-(offsets**2) / 2)

    def compute_moments(values: Floats, moment_count: int) -> Floats:
        kernels = [weights * offsets**power for power in range(moment_count)]
        return np.stack([scipy.ndimage.correlate1d(values, kernel, axis=0, mode="constant") for kernel in kernels], 1)

    gram_matrices = compute_moments(np.ones(len(centers)), 5)[:, np.add.outer(range(3), range(3))]
    coefficients = np.linalg.solve(gram_matrices, compute_moments(centers - centers.mean(0), 3))
    _, linear_terms, quadratic_terms = coefficients.swapaxes(0, 1)
    speeds = np.linalg.norm(linear_terms, axis=1).clip(1e-30)
    return 2 * np.linalg.norm(np.cross(linear_terms, quadratic_terms), axis=1) / speeds**3
