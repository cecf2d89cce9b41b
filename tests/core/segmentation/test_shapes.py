"""The default method on oblique, curved, branched and interrupted vessels."""

import numpy as np
import pytest
import trimesh
from scipy.spatial import KDTree

from core.domain.diagnostics import DiagnosticCode
from core.domain.enums import EndReason, PointStatus, SectionFlag
from core.domain.run import RunConfig
from core.export.exporter import export_project
from core.measurement.sections import measure_sections
from core.segmentation.pipeline import segment_project
from tests.distance_fields import (
    compute_line_distance,
    draw_solid,
    draw_wall,
    find_in_dye,
    make_grid,
    measure_mean_error,
    segment_dye,
)


@pytest.mark.parametrize(
    ("direction", "z_step"), [((1, 1, 1), 1), ((0.3, -1, 0.8), 3), ((1, 0.5, 0), 2), ((0, 1, 0.4), 5)]
)
def test_oblique_vessel_has_perpendicular_sections(direction, z_step):
    def compute_distance(points):
        return compute_line_distance(points, 50, direction)

    segment = find_in_dye(draw_wall(compute_distance(make_grid(100, 100, 100)), 16, 21), z_step=z_step)
    assert measure_mean_error(segment, compute_distance, 16, 21) < 0.25
    tangent = np.array(direction) / np.linalg.norm(direction)
    assert np.median(abs(segment.axes @ tangent)) < 0.02
    table = measure_sections(segment)
    assert np.median(table["inner_diameter_um"]) == pytest.approx(32, abs=0.4)
    with np.errstate(divide="ignore"):
        length_in_stack_um = (2 * (49.5 - 21 * np.sqrt(1 - tangent**2)) / abs(tangent)).min()
    assert table["distance_um"][-1] > length_in_stack_um - 2


def test_tight_bend_is_tracked_without_twist_or_crossing(tmp_path):
    def compute_distance(points):
        z, y, x = np.moveaxis(points, -1, 0)
        return np.hypot(z - 30, np.hypot(y - 60, np.maximum(x - 50, 0)) - 27)

    project = segment_dye(draw_wall(compute_distance(make_grid(60, 120, 110)), 16, 20))
    [segment] = project.segments
    length_um = 100 + 27 * np.pi
    assert measure_mean_error(segment, compute_distance, 16, 20) < 0.25
    assert measure_sections(segment)["distance_um"][-1] == pytest.approx(length_um, rel=0.04)
    tangents = np.diff(segment.origin_um, axis=0)
    assert ((np.diff(segment.get_surfaces(), axis=1) * tangents[:, None]).sum(-1) > 0).all()
    assert np.ptp(segment.axes[..., 0], axis=0).max() < 0.1
    export_project(project, {"stl": tmp_path})
    assert trimesh.load(tmp_path / "lumen.stl").volume == pytest.approx(np.pi * 16**2 * length_um, rel=0.05)


@pytest.mark.slow
def test_helix_is_tracked():
    angles = np.linspace(-3, 10, 3000)
    centerline = KDTree(np.stack([18 * angles, 45 + 20 * np.cos(angles), 45 + 20 * np.sin(angles)], 1))
    distance = centerline.query(make_grid(120, 90, 90), distance_upper_bound=18)[0].clip(max=18)
    segment = find_in_dye(draw_wall(distance, 11, 15))
    assert measure_mean_error(segment, lambda points: centerline.query(points)[0], 11, 15) < 0.25
    assert np.ptp(segment.origin_um[:, 0]) > 110


@pytest.mark.slow
def test_torus_is_tracked_once():
    z, y, x = np.moveaxis(make_grid(40, 110, 110), -1, 0)
    segment = find_in_dye(draw_wall(np.hypot(z - 20, np.hypot(y - 55, x - 55) - 36), 9, 13))
    assert 0.9 < measure_sections(segment)["distance_um"][-1] / (2 * np.pi * 36) <= 1


def test_doubling_radius_is_tracked():
    points = make_grid(160, 90, 90)
    radius = np.interp(points[..., 0], [40, 120], [14, 28])
    table = measure_sections(find_in_dye(draw_wall(compute_line_distance(points, 45, (1, 0, 0)), radius, radius + 5)))
    assert np.ptp(table["z_um"]) > 155
    assert table["inner_diameter_um"] == pytest.approx(2 * np.interp(table["z_um"], [40, 120], [14, 28]), abs=0.8)


def test_concave_lumen_is_measured():
    angles = np.linspace(-1, 1, 400)
    medial_axis = KDTree(np.stack([75 - 30 * np.cos(angles), 60 + 30 * np.sin(angles)], 1))
    plane = draw_wall(medial_axis.query(make_grid(110, 120))[0], 12, 17)
    segment = find_in_dye(np.tile(plane, (50, 1, 1)))
    assert measure_mean_error(segment, lambda points: medial_axis.query(points[..., 1:])[0], 12, 17) < 0.3
    assert (segment.status == PointStatus.MEASURED).mean() > 0.95


def test_blank_interval_is_crossed_and_flagged():
    dye = draw_wall(compute_line_distance(make_grid(150, 70, 70), 35, (1, 0, 0)), 16, 21)
    dye[60:95] = 0
    table = measure_sections(find_in_dye(dye))
    distance_from_gap_um = abs(table["z_um"] - 77)
    assert np.ptp(table["z_um"]) > 145
    assert all("doubtful" in flags for flags in table["flags"][distance_from_gap_um < 12])
    assert not any(table["flags"][distance_from_gap_um > 25])
    assert table["measured_fraction"][distance_from_gap_um < 12].max() < 0.1


def test_side_branch_is_skipped_and_flagged():
    points = make_grid(130, 90, 120)
    main_distance = compute_line_distance(points, 45, (1, 0, 0))
    branch_distance = np.where(points[..., 2] > 45, compute_line_distance(points, (65, 45, 45), (0.3, 0, 1)), 99)
    outer_solid = draw_solid(np.maximum(27 - main_distance, 14 - branch_distance))
    lumen = draw_solid(np.maximum(22 - main_distance, 10 - branch_distance))
    segment = find_in_dye(outer_solid - lumen)
    assert abs(compute_line_distance(segment.get_surfaces()[0], 45, (1, 0, 0)) - 22).max() < 2.5
    flagged_z_um = segment.origin_um[segment.has_flag(SectionFlag.BRANCH), 0]
    assert flagged_z_um.size
    assert abs(flagged_z_um - 72).max() < 18


def test_other_vessel_is_reported_with_usable_seed():
    points = make_grid(90, 90, 150)
    wide_wall = draw_wall(compute_line_distance(points, 45, (1, 0, 0)), 26, 32)
    narrow_wall = draw_wall(compute_line_distance(points, (45, 45, 115), (1, 0.2, 0)), 13, 17)
    project = segment_dye(wide_wall + narrow_wall)
    *ends, diagnostic = project.segments[0].diagnostics
    assert [end.values["reason"] for end in ends] == [EndReason.BOUNDARY] * 2
    assert diagnostic.code is DiagnosticCode.OTHER_VESSEL

    seed_zyx = tuple(diagnostic.values[axis] for axis in "zyx")
    project = segment_project(project, RunConfig().with_seed(seed_zyx))
    diameters_um = [np.median(measure_sections(segment)["inner_diameter_um"]) for segment in project.segments]
    assert diameters_um == pytest.approx([52, 26], abs=0.5)
