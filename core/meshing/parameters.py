"""The tuning parameters of `mesh_segment` and of its stages."""

from dataclasses import dataclass


@dataclass(frozen=True)
class SurfaceGridParameters:
    """Parameters for building, repairing and extending a `SurfaceGrid`.

    A point's bend depth is its offset from the centerline towards the axis of a bend, divided by the bend's radius.
    Consecutive rows intersect at a depth of 1.
    """

    sigma_edges: float = 0.5
    """The sigma of the initial smoothing, in edge lengths."""
    min_edges_per_radius: float = 8
    """For that sigma, the edge length is limited to the segment's radius divided by this."""
    row_spacing_sigmas: float = 0.8
    """The distance between rows, as a multiple of that sigma."""
    max_rows_per_radius: float = 40
    """Limits the row count when the edges are short."""
    spacing_sample_stride: int = 8
    """The stride of the rows and lines from which the mean grid spacing is estimated."""
    bend_depth_threshold: float = 0.9
    """Points with a greater bend depth are moved towards the centerline."""
    max_bend_depth_excess: float = 0.08
    """The asymptotic limit of a moved point's bend depth above the threshold."""
    bend_depth_scale: float = 0.16
    """The scale of the tanh that compresses the bend depth above the threshold."""
    min_gap_fraction: float = 0.1
    """The minimum distance between the two borders, as a fraction of its median."""
    min_gap_spacing_divisor: float = 20
    """That distance is also at least the line spacing divided by this."""
    local_mask_sigmas: float = 1.5
    """The sigma of the mask that limits local smoothing, as a multiple of the smoothing's sigma."""
    extension_baseline_radii: float = 0.25
    """The length of centerline that determines the direction of a flow extension, in inner radii."""
    extension_blend_fraction: float = 0.5
    """The fraction of a flow extension's length over which it becomes circular and perpendicular."""


@dataclass(frozen=True)
class TriangulationParameters:
    """Parameters for the target edge lengths, and for triangulating borders and caps."""

    max_edge_gradient: float = 0.3
    """The maximum change of the target edge length per unit of distance."""
    max_edge_angle_rad: float = 0.45
    """The maximum rotation of the surface normal along one edge."""
    min_row_spacing_fraction: float = 0.4
    """For the curvature estimate, the row spacing is clipped below at this fraction of its median."""
    sag_limit_factor: float = 1.2
    """The maximum of edge length² × curvature / wall thickness. A chord's sag is an eighth of that numerator."""
    max_rim_edge_thicknesses: float = 1.3
    """The maximum edge length on the rim of a closed wall, in wall thicknesses."""
    min_edge_divisor: float = 6
    """The minimum target edge length is the smaller of `edge_um` and the line spacing, divided by this."""
    lattice_edge_quantile: float = 0.8
    """The quantile of the target edge lengths that the initial lattice uses."""
    min_ring_vertex_count: int = 8
    """The minimum number of vertices in a ring of the initial lattice."""
    ring_spacing_edges: float = 0.87
    """The distance between rings, in edge lengths: the height of an equilateral triangle."""
    bend_step_factor: float = 1.5
    """In a bend, rings are spaced by this multiple of the shortest step between two rows, if below the mean step."""
    min_bend_step_divisor: float = 6
    """That step is at least the mean step divided by this."""
    min_normal_cosine: float = 0.1
    """A triangle is folded if the cosine between its normal and the grid's normal is below this."""


@dataclass(frozen=True)
class MeshingParameters:
    """Parameters of `mesh_segment`."""

    edges_per_radius: float = 10
    """The default edge length is the median distance of the borders from the section origins, divided by this."""
    max_triangle_count: int = 4_000_000
    """An edge length whose estimated triangle count exceeds this is rejected."""
    max_attempt_count: int = 7
    """The maximum number of triangulations. Defects are smoothed between attempts."""
    repair_sigma_divisor: float = 20
    """The sigma of the first such smoothing is the segment's radius divided by this."""
    repair_sigma_growth: float = 1.4
    """The factor by which that sigma grows with each attempt."""
    seam_width_edges: float = 0.6
    """The width of the row of triangles that closes a loop, in edge lengths."""
    grid: SurfaceGridParameters = SurfaceGridParameters()
    """The parameters of the surface grid."""
    triangulation: TriangulationParameters = TriangulationParameters()
    """The parameters of each triangulation."""


DEFAULT_MESHING_PARAMETERS = MeshingParameters()
