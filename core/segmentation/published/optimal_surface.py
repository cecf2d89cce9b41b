"""The optimal surface on steerable edges, alone (`oss`) and refined as in Jones, Essa and Xie 2015 (`oss-hmm`)."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import partial
from math import ceil

import numpy as np

from core.domain.enums import DecoderKind, TransitionTrainer
from core.domain.segment import VesselSegment
from core.domain.settings import Settings
from core.imaging.polar_transform import NormalLines, PolarTransform, get_state_offsets, sample_polar_image
from core.imaging.steerable import compute_wall_edges
from core.segmentation.method import OnSections, SearchRequest
from core.segmentation.published.axial_centerline import AxialCenterline
from core.segmentation.published.base import PublishedMethod
from core.segmentation.published.gaussian_emissions import compute_gaussian_cost
from core.segmentation.published.section_hmm import SectionHMM, SectionSolution, convert_gap_to_states
from core.solvers.optimal_surface import solve_optimal_surfaces
from core.utils.arrays import Floats
from core.utils.progress import Progress, scale_progress


@dataclass(frozen=True)
class OptimalSurfaceParameters:
    """The polar images, and the graph on them."""

    rows_per_radius: int = 80
    """Every section is scaled so that its wall lies at this row, where rows and columns are equally fine."""
    row_count: int = 200
    """The height of the polar image."""
    column_count: int = 504
    """Its width."""
    edge_sigma: float = 1.2
    """The scale of the edge filter, in px or in rows, whichever is larger."""
    line_count: int = 63
    """The number of radial lines per section in the graph."""
    line_range_radii: tuple[float, float] = (0.35, 1.4)
    """The start and the end of a line. The end is extended by the maximum thickness."""
    default_thickness_range_px: tuple[float, float] = (2, 25)
    """The minimum and maximum wall thickness, unless the settings give them."""
    max_slope: float = 0.6
    """The steepest that a surface may rise, around the vessel or along it, at a smoothness of 1."""
    edge_weight: float = 12
    """A state costs `cost_offset` minus this multiple of its edge strength."""
    cost_offset: float = 4
    """It changes no surface. It makes a cost negative where the edge has over a third of the typical strength."""


_DEFAULT_PARAMETERS = OptimalSurfaceParameters()


@dataclass(frozen=True)
class OptimalSurface(PublishedMethod):
    """Solves all sections in one graph cut, so it has none to report while it runs."""

    parameters: OptimalSurfaceParameters = _DEFAULT_PARAMETERS

    def solve_sections(
        self, request: SearchRequest, centerline: AxialCenterline, progress: Progress, on_sections: OnSections
    ) -> VesselSegment:
        solutions = solve_surfaces(centerline, request.settings, progress, self.parameters)
        parts = [solution.to_segment(centerline, section) for section, solution in enumerate(solutions)]
        return VesselSegment.concatenate(parts)


@dataclass(frozen=True)
class OptimalSurfaceHmm(PublishedMethod):
    """Refines each section of the optimal surfaces with an HMM, on lines that are normal to them."""

    parameters: OptimalSurfaceParameters = _DEFAULT_PARAMETERS

    def solve_sections(
        self, request: SearchRequest, centerline: AxialCenterline, progress: Progress, on_sections: OnSections
    ) -> VesselSegment:
        checkpoint = request.checkpoint
        with checkpoint.report_mismatch():
            centerline = replace(centerline, has_bright_wall=bool(checkpoint.calibration["bright_wall"]))
            hmm = SectionHMM.from_arrays(
                centerline,
                request.settings,
                checkpoint.arrays,
                default_trainer=TransitionTrainer.BAUM_WELCH,
                default_decoder=DecoderKind.VITERBI,
            )
            gaussians = checkpoint.arrays["gaussians"].reshape(2, 2, 2)
        surfaces = solve_surfaces(centerline, request.settings, scale_progress(progress, 0, 0.7), self.parameters)
        parts = []
        for section, initial_solution in enumerate(surfaces):
            progress(0.7 + 0.3 * section / centerline.section_count, "Refining the borders")
            transform, edges = compute_section_edges(centerline, section, self.parameters)
            compute_costs = partial(_compute_edge_costs, gaussians, edges, hmm.state_count)
            solution = hmm.solve(transform, initial_solution.rows, compute_costs)
            parts.append(solution.to_segment(centerline, section))
            on_sections(parts[-1])
        return VesselSegment.concatenate(parts)


def compute_section_edges(
    centerline: AxialCenterline, section: int, parameters: OptimalSurfaceParameters = _DEFAULT_PARAMETERS
) -> tuple[PolarTransform, Floats]:
    """Return the transform that centers and scales `section`, and its (border, row, column) edge strengths."""
    center = complex(centerline.centers[section])
    row_height_px = float(centerline.radii_px[section]) / parameters.rows_per_radius
    transform = PolarTransform(center, row_height_px, parameters.row_count, parameters.column_count)
    image = transform.transform_plane(centerline.volume, int(centerline.plane_indices[section]))
    sigma_rows = max(parameters.edge_sigma / row_height_px, parameters.edge_sigma)
    return transform, compute_wall_edges(image, sigma_rows, has_bright_wall=centerline.has_bright_wall)


def solve_surfaces(
    centerline: AxialCenterline,
    settings: Settings,
    progress: Progress,
    parameters: OptimalSurfaceParameters = _DEFAULT_PARAMETERS,
) -> Iterator[SectionSolution]:
    """Find the inner and the outer surface in one graph cut, and yield each section of `centerline` in order."""
    row_height_px = float(np.median(centerline.radii_px)) / parameters.rows_per_radius
    thickness_range_px = settings.get_thickness_range_px(centerline.pixel_um, parameters.default_thickness_range_px)
    # States are at least one row and one px apart.
    step_rows = max(1, 1 / row_height_px)
    step_px = step_rows * row_height_px
    start_row, end_row = (ratio * parameters.rows_per_radius for ratio in parameters.line_range_radii)
    end_row = min(parameters.row_count - 1, end_row + thickness_range_px[1] / row_height_px)
    state_rows = np.arange(start_row, end_row, step_rows)
    line_columns = np.arange(parameters.line_count) * parameters.column_count / parameters.line_count
    state_points = line_columns[:, None] + 1j * state_rows

    transforms = []
    cost = np.empty((2, centerline.section_count, *state_points.shape), np.float32)
    for section in range(centerline.section_count):
        progress(0.3 * section / centerline.section_count, "Filtering the edges")
        transform, edges = compute_section_edges(centerline, section, parameters)
        transforms.append(transform)
        for border, border_edges in enumerate(edges):
            strengths = sample_polar_image(border_edges, state_points)
            cost[border, section] = parameters.cost_offset - parameters.edge_weight * strengths

    max_slope = parameters.max_slope / settings.smoothness
    states = solve_optimal_surfaces(
        cost,
        gap=convert_gap_to_states(thickness_range_px, step_px, len(state_rows)),
        max_step_around=ceil(max_slope * parameters.column_count / parameters.line_count / step_rows),
        max_step_along=ceil(max_slope * centerline.volume.spacing[0] / step_px),
        progress=scale_progress(progress, 0.3, 1),
    )
    points_by_border = np.stack([state_points, state_points])
    for section, transform in enumerate(transforms):
        yield SectionSolution.from_states(centerline, transform, points_by_border, cost[:, section], states[:, section])


def sample_edge_features(edges: Floats, state_count: int, lines: NormalLines) -> Floats:
    """Return the (border, line, state) values of the (border, row, column) `edges` on each border's `lines`."""
    state_points = lines.get_points(get_state_offsets(state_count))
    return np.stack(list(map(sample_polar_image, edges, state_points, strict=True)))


def _compute_edge_costs(gaussians: Floats, edges: Floats, state_count: int, lines: NormalLines) -> Floats:
    features = sample_edge_features(edges, state_count, lines)
    return np.stack(list(map(compute_gaussian_cost, features, gaussians, strict=True)))
