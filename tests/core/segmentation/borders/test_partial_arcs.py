"""A tube with radii of 20 and 24 px along x, of which the stack holds only some planes."""

from dataclasses import replace

import numpy as np
import pytest
from scipy.ndimage import gaussian_filter

from core.domain.edits import PointConstraint
from core.domain.enums import MissingSide, PointStatus
from core.domain.methods import CNN_GRAPH_CUT
from core.domain.settings import Settings
from core.domain.stack import Stack
from core.export.messages import format_summary
from core.export.tables import build_sections_table, build_summary_rows
from core.geometry import contours
from core.geometry.frames import SectionFrames, normalize_vectors
from core.imaging.volume import VolumeView
from core.io.checkpoint_file import load_bundled_checkpoint
from core.io.project_file import load_project, save_project
from core.measurement.end_extension import HALF_SECTION_EXTENSION
from core.measurement.sections import measure_sections
from core.measurement.shape import measure_shape
from core.measurement.wall_map import WallMap
from core.meshing.solids import mesh_segment
from core.nn.segmentation_networks import SegmentationNetworks
from core.segmentation.borders.fine_pass import InputVolume
from core.segmentation.borders.missing_side import handle_missing_side
from core.segmentation.borders.solver import BorderSolver
from core.segmentation.borders.solver_parameters import DEFAULT_SOLVER_PARAMETERS
from core.segmentation.detection.track import Track
from core.utils.arrays import as_triple
from core.utils.progress import ignore_progress
from tests.distance_fields import compute_line_distance, draw_wall, make_grid
from tests.factories import constrain_project, make_project


def cut_tube(tube, min_z_um, max_z_um, missing_side=MissingSide.OPEN):
    """Return the tube between two depths from its axis. Beyond them, a solver has invented a wrong wall."""
    segment = tube(20, 24, axis=2)
    depths_um = segment.points_um[..., 1]
    is_in_stack = ((depths_um > min_z_um) & (depths_um < max_z_um)).all(1)
    distorted_um = segment.get_contours() * np.where(is_in_stack[:, None], 1, [[1.2], [1.5]])
    segment = segment.shift_points(distorted_um - segment.get_contours())
    return handle_missing_side(segment, is_in_stack, is_in_stack.mean(), missing_side, DEFAULT_SOLVER_PARAMETERS)


@pytest.mark.parametrize(
    ("min_z_um", "max_z_um", "inner_width_um"),
    [(-7, 7, 40), (-5, 16, 40), (-30, 10, 40), (4, 16, np.nan), (-30, -5, np.nan)],
)
def test_open_borders_report_only_imaged_part(tube, stack, tmp_path, min_z_um, max_z_um, inner_width_um):
    save_project(make_project(stack, cut_tube(tube, min_z_um, max_z_um)), tmp_path / "project.h5")
    project = load_project(tmp_path / "project.h5")
    header, rows = build_sections_table(project)
    assert header[-2:] == ["counted", "fitted_inner_diameter_um"]
    expected = {
        "z_um": 20,
        "y_um": 20,
        "inner_diameter_um": np.nan,
        "inner_width_um": inner_width_um,
        "outer_width_um": inner_width_um + 8,
        "fitted_inner_diameter_um": 40,
        "wall_thickness_um": 4,
        "measured_fraction": 1,
        "confidence": 1,
        "counted": 1,
    }
    actual = {name: rows[10][header.index(name)] for name in expected}
    assert actual == pytest.approx(expected, abs=0.1, nan_ok=True)
    assert np.nanmax(WallMap(project.segments[0], stack).compute_map("radius")) < 20.1
    assert "fitted inner diameter 40" in format_summary(project.segments[0])


def test_mesh_of_two_sides_omits_missing_sides(tube):
    mesh = mesh_segment(cut_tube(tube, -7, 7), HALF_SECTION_EXTENSION).get_body("inner")
    _, y_um, z_um = (mesh.vertices[mesh.triangles].mean(1) - 20).T
    assert abs(z_um).max() < 8
    assert (y_um > 0).mean() == pytest.approx(0.5, abs=0.1)


def test_side_that_is_completed_as_circle_is_not_doubtful(tube):
    table = measure_sections(cut_tube(tube, -30, 5, MissingSide.CIRCLE))
    assert table["inner_diameter_um"] == pytest.approx(40, abs=0.1)
    assert not any(table["flags"])


def test_fitted_diameter_of_closed_section_ignores_inferred_points(tube):
    segment = tube(lambda angle: np.where(angle < 1, 14, 10), 16)
    status = segment.status.copy()
    status[:, :, :30] = PointStatus.INFERRED
    assert measure_shape(replace(segment, status=status))["fitted_inner_diameter_um"] == pytest.approx(20)


@pytest.mark.slow
@pytest.mark.parametrize("slope", [0, 0.3])
def test_few_planes_along_vessel_give_width_thickness_and_length(slope):
    direction = normalize_vectors(np.array([0, slope, 1]))
    dye = draw_wall(compute_line_distance(make_grid(25, 100, 100), (12, 49.5, 49.5), direction), 20, 24)
    image = np.random.default_rng(0).poisson(3 + 60 * gaussian_filter(dye, (1.5, 0.8, 0.8))[6:19:2])
    stack = Stack(image[None].astype(np.uint16), (2, 1, 1), "slab")
    origins_px = np.outer(np.linspace(-49.5, 49.5, 20) / direction[2], direction) + np.array([6, 49.5, 49.5])
    frames = SectionFrames.from_tangents(origins_px, np.tile(direction, (20, 1)))
    borders_px = np.tile(np.outer([20, 24], contours.make_unit_circle(48)), (20, 1, 1))
    networks = SegmentationNetworks.from_checkpoint(load_bundled_checkpoint(CNN_GRAPH_CUT))
    solver = BorderSolver(
        networks, [InputVolume(VolumeView.from_stack(stack, stack.image[0], 2), False)], 1, Settings()
    )

    segment = solver.solve(Track(frames, borders_px, None, False), ignore_progress, lambda _: None)

    project = make_project(stack, segment)
    row = build_summary_rows(project)[0]
    assert row["length_um"] == pytest.approx(100 / direction[2], rel=0.01)
    assert row["sections_counted"] > 0.8 * row["sections"]
    columns = ("inner_width_um", "outer_width_um", "fitted_inner_diameter_um", "wall_thickness_um")
    assert [row[f"median_{column}"] for column in columns] == pytest.approx([40, 48, 40, 4], abs=0.5)

    pin_um = segment.origin_um[40] + 1.1 * (segment.get_surfaces()[1, 40, 15] - segment.origin_um[40])
    [pinned] = constrain_project(project, PointConstraint(1, as_triple(pin_um))).segments
    assert np.linalg.norm(pinned.get_surfaces()[1, 40] - pin_um, axis=1).min() < 0.5
    assert np.array_equal(pinned.imaged_mask, segment.imaged_mask)
