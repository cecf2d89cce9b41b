"""Meshes for solvers: the two borders, and the lumen and the wall as closed solids with named patches."""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
from scipy.spatial import KDTree

from core.domain.diagnostics import Diagnostic, DiagnosticCode
from core.domain.segment import VesselSegment
from core.geometry.triangle_mesh import TriangleMesh
from core.measurement.end_extension import EndExtension, SegmentEnd
from core.meshing.border_triangulation import BorderTriangulation, find_defects, merge_borders, triangulate_border
from core.meshing.caps import triangulate_cap
from core.meshing.flow_extensions import add_flow_extensions
from core.meshing.parameters import DEFAULT_MESHING_PARAMETERS, MeshingParameters
from core.meshing.seam import triangulate_seam
from core.meshing.surface_grid import SurfaceGrid
from core.meshing.vertex_values import find_imaged_vertices, sample_vertex_values
from core.utils.arrays import Floats, Ints, Points
from core.utils.errors import ParameterError
from core.utils.formatting import format_number
from core.utils.progress import Progress, ignore_progress

_UNIT_TRIANGLE_AREA = 0.43
"""The area of an equilateral triangle with edges of length 1."""
_SUGGESTED_EDGE_MARGIN = 1.05
"""Keeps the edge length that an error suggests valid after rounding to two significant digits."""
_CAP_NAMES_BY_FLOW_DIRECTION = {0: ("end_1", "end_2"), 1: ("inlet", "outlet"), -1: ("outlet", "inlet")}
"""The patch names at the first and at the last section."""


@dataclass(frozen=True)
class SegmentMeshes:
    """All bodies index the same vertices, so the lumen and the wall share those of the inner border."""

    vertices: Floats
    """(vertex, 3) as x, y, z in µm."""
    bodies: dict[str, dict[str, Ints]]
    """(triangle, 3) vertex indices by body and by patch. The bodies are "inner", "outer", "lumen" and "wall"."""
    vertex_values: dict[str, Floats]
    """(vertex,) arrays, as `sample_vertex_values` names them. A cap vertex copies the nearest border vertex."""
    edge_um: float
    """The target edge length."""
    end_centers: dict[str, Floats]
    """The x, y, z center of the inner border at each end, in µm, by the name of the cap."""
    diagnostic: Diagnostic | None = None
    """Reports a fold that was smoothed, or a self-intersection that remains."""

    def get_body(self, name: str) -> TriangleMesh:
        """Return all patches of the body `name` as one mesh, which includes the vertices that it does not use."""
        return TriangleMesh(self.vertices, np.concatenate(list(self.bodies[name].values())))


@dataclass(frozen=True)
class _MeshingAttempt:
    """The triangulated borders of one version of the grid."""

    grid: SurfaceGrid
    borders: list[BorderTriangulation]
    defects: Points
    """The uv coordinates of folds and intersections."""


def mesh_segment(
    segment: VesselSegment,
    end_extension: EndExtension,
    edge_um: float | None = None,
    extension_diameters: float = 0,
    progress: Progress = ignore_progress,
    parameters: MeshingParameters = DEFAULT_MESHING_PARAMETERS,
) -> SegmentMeshes:
    """Mesh the borders of `segment`, and each solid that they enclose without intersecting.

    Defects are smoothed locally. If that fails, the result has the unrepaired borders and omits the invalid solids.

    Parameters
    ----------
    segment
        Must have at least two sections.
    end_extension
        How far the meshes continue beyond the end sections, as `get_solid_extension` returns it.
    edge_um
        The target edge length. By default it is proportional to the radius.
    extension_diameters
        The length of the flow extension at each end, in inner diameters. Ignored for open borders and loops.
    """
    if not edge_um:
        median_radius_um = np.median(abs(segment.get_contours()))
        edge_um = float(f"{median_radius_um / parameters.edges_per_radius:.2g}")
    _validate_edge_length(segment, edge_um, extension_diameters, parameters.max_triangle_count)
    if segment.is_loop:
        end_extension = _compute_seam_extension(segment, edge_um, parameters)
        extension_diameters = 0
    grid = SurfaceGrid.from_segment(segment, end_extension, edge_um, parameters.grid)
    if extension_diameters and segment.is_closed:
        grid = add_flow_extensions(grid, extension_diameters)

    attempts = []
    for attempt_index in range(parameters.max_attempt_count):
        progress(attempt_index / parameters.max_attempt_count, "Making the meshes")
        triangulate = partial(triangulate_border, grid, edge_um=edge_um, parameters=parameters.triangulation)
        with ThreadPoolExecutor() as pool:
            borders = list(pool.map(triangulate, range(segment.border_count)))
        defects = find_defects(borders, grid)
        attempts.append(_MeshingAttempt(grid, borders, defects))
        if not defects.size:
            break
        sigma_um = segment.radius_um / parameters.repair_sigma_divisor * parameters.repair_sigma_growth**attempt_index
        grid = grid.smooth_locally(defects, sigma_um)

    first_attempt = attempts[0]
    last_attempt = attempts[-1]
    if not first_attempt.defects.size:
        return _assemble_meshes(segment, first_attempt, edge_um, segment.border_count, parameters)
    if not last_attempt.defects.size:
        meshes = _assemble_meshes(segment, last_attempt, edge_um, segment.border_count, parameters)
        code = DiagnosticCode.MESH_FOLD_SMOOTHED
    else:
        inner_defects = find_defects(first_attempt.borders[:1], first_attempt.grid)
        valid_border_count = 0 if inner_defects.size else 1
        meshes = _assemble_meshes(segment, first_attempt, edge_um, valid_border_count, parameters)
        code = DiagnosticCode.MESH_SELF_INTERSECTION
    return replace(meshes, diagnostic=Diagnostic(code, interval=_locate_defects(first_attempt, len(segment))))


def _compute_seam_extension(loop: VesselSegment, edge_um: float, parameters: MeshingParameters) -> EndExtension:
    """Return the end extension that leaves a gap in `loop` for one row of triangles."""
    seam_um = parameters.seam_width_edges * min(edge_um, loop.radius_um / parameters.grid.min_edges_per_radius)
    extension = (1 - seam_um / loop.frames.pitch) / 2
    return extension, extension


def _validate_edge_length(
    segment: VesselSegment, edge_um: float, extension_diameters: float, max_triangle_count: int
) -> None:
    """Raise `ParameterError` if the triangle count, estimated from cylinders, exceeds `max_triangle_count`."""
    radius_um = segment.radius_um
    length_um = len(segment) * segment.frames.pitch + 4 * extension_diameters * radius_um
    area_um2 = segment.border_count * 2 * np.pi * radius_um * (length_um + radius_um)
    min_edge_um = np.sqrt(area_um2 / _UNIT_TRIANGLE_AREA / max_triangle_count)
    if min_edge_um > edge_um:
        reason = (
            f"the meshes would have over {max_triangle_count:,} triangles. "
            f"Choose {format_number(_SUGGESTED_EDGE_MARGIN * min_edge_um, 2)} µm or more"
        )
        raise ParameterError("edge_um", edge_um, reason)


def _locate_defects(attempt: _MeshingAttempt, section_count: int) -> range | None:
    """Return the section of the median defect as a range of length 1, or None if it lies in a flow extension."""
    median_row = np.sort(attempt.defects.imag)[len(attempt.defects) // 2]
    section_position = attempt.grid.section_positions[round(median_row)]
    if not np.isfinite(section_position):
        return None
    section_index = int(np.clip(round(section_position), 0, section_count - 1))
    return range(section_index, section_index + 1)


def _close_seam(border: BorderTriangulation, grid: SurfaceGrid) -> BorderTriangulation:
    seam_triangles = triangulate_seam(border, grid.points.shape[2] if grid.is_closed else None)
    return replace(border, triangles=np.vstack([border.triangles, seam_triangles]))


def _remove_missing_side(border: BorderTriangulation, segment: VesselSegment, grid: SurfaceGrid) -> BorderTriangulation:
    """Drop the triangles of `border` that lie wholly between the imaged arcs of the open `segment`."""
    is_imaged = find_imaged_vertices(segment, grid, border.uv_coordinates)
    return replace(border, triangles=border.triangles[is_imaged[border.triangles].any(1)])


def _assemble_meshes(
    segment: VesselSegment,
    attempt: _MeshingAttempt,
    edge_um: float,
    valid_border_count: int,
    parameters: MeshingParameters,
) -> SegmentMeshes:
    """Build the bodies of `attempt`. Only its first `valid_border_count` borders may bound a solid."""
    grid = attempt.grid
    borders = [_close_seam(border, grid) for border in attempt.borders] if segment.is_loop else attempt.borders
    if not segment.is_closed:
        borders = [_remove_missing_side(border, segment, grid) for border in borders]
    mesh, uv_coordinates = merge_borders(borders)
    inner_vertex_count = len(borders[0].vertices)
    inner_triangles, outer_triangles = np.split(mesh.triangles, [len(borders[0].triangles)])
    surfaces = {"inner": {"inner": inner_triangles}}
    if outer_triangles.size:
        surfaces["outer"] = {"outer": outer_triangles}
    solids = {}
    if segment.is_closed and valid_border_count >= 1:
        solids["lumen"] = {"wall": inner_triangles}
    if segment.is_closed and valid_border_count >= 2:
        solids["wall"] = {"inner": inner_triangles[:, ::-1], "outer": outer_triangles}

    vertices = mesh.vertices
    cap_names = _CAP_NAMES_BY_FLOW_DIRECTION[segment.flow_direction]
    # The inlet comes first, so that a patch has the same number in every export.
    ends = [] if segment.is_loop else [SegmentEnd.FIRST, SegmentEnd.LAST]
    if segment.flow_direction < 0:
        ends.reverse()
    for end in ends:
        rims = [border.rims[end] + index * inner_vertex_count for index, border in enumerate(attempt.borders)]
        outward_normal = grid.row_normals[end] * end.outward_sign
        # The lumen's cap has one rim, and the wall's has two.
        for rim_count, patches in enumerate(solids.values(), 1):
            cap_vertices, cap_triangles = triangulate_cap(
                vertices, rims[:rim_count], outward_normal, edge_um, parameters.triangulation
            )
            patches[cap_names[end]] = cap_triangles
            vertices = np.vstack([vertices, cap_vertices])

    border_vertex_count = len(mesh.vertices)
    _, nearest_indices = KDTree(mesh.vertices, balanced_tree=False).query(vertices[border_vertex_count:])
    source_indices = np.append(np.arange(border_vertex_count), nearest_indices)
    values = sample_vertex_values(segment, grid, uv_coordinates[source_indices], source_indices >= inner_vertex_count)
    end_centers = {cap_names[end]: grid.points[0, end].mean(0) for end in SegmentEnd if end in ends}
    return SegmentMeshes(vertices, surfaces | solids, values, edge_um, end_centers)
