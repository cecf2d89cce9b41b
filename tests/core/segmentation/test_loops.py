"""A closed loop, from the order of its sections to its measurements, meshes and labels."""

from dataclasses import replace

import numpy as np
import pytest
import trimesh
from scipy.spatial import KDTree

from benchmarks.meshes import evaluate_mesh
from core.domain.diagnostics import Diagnostic, DiagnosticCode
from core.domain.enums import EndReason
from core.domain.labels import LUMEN, WALL
from core.domain.segment_ends import create_end_diagnostic
from core.domain.stack import Stack
from core.editing.centerline import move_control_point
from core.editing.replay import apply_edits
from core.export.messages import format_summary
from core.geometry.frames import SectionFrames, normalize_vectors
from core.geometry.self_intersection import find_self_intersections
from core.io.project_file import load_project, save_project
from core.measurement.end_extension import HALF_SECTION_EXTENSION, get_solid_extension
from core.measurement.summary import summarize_segment
from core.meshing.solids import mesh_segment
from core.meshing.voxelization import voxelize_segments
from core.segmentation.section_order import align_sections, order_sections
from tests.distance_fields import make_grid
from tests.factories import make_project

SECTION_COUNT = 150
SHAPE_ZYX = (50, 80, 80)
STACK = Stack(np.zeros((1, *SHAPE_ZYX), np.uint8), (1, 1, 1), "ring")


def compute_curve(angles_rad):
    """Return points of a coiled loop, around which rotation-minimizing frames twist."""
    radii_um = 26 + 3 * np.cos(3 * angles_rad)
    offsets_um = [5 * np.sin(3 * angles_rad), radii_um * np.sin(angles_rad), radii_um * np.cos(angles_rad)]
    return np.stack(offsets_um, 1) + np.array([25, 40, 40])


DENSE_CURVE_UM = compute_curve(np.linspace(0, 2 * np.pi, 3000))
LENGTH_UM = np.linalg.norm(np.diff(DENSE_CURVE_UM, axis=0), axis=1).sum()


@pytest.fixture
def make_loop(tube):
    """Return a factory of loops with radii of 5 and 7 µm, as a search returns them."""

    def make_segment(start_rad=1.0, direction=1, section_count=SECTION_COUNT):
        angles_rad = start_rad + direction * 2 * np.pi * np.arange(section_count) / SECTION_COUNT
        tangents = compute_curve(angles_rad + direction * 1e-4) - compute_curve(angles_rad)
        frames = SectionFrames.from_tangents(compute_curve(angles_rad), normalize_vectors(tangents))
        segment = replace(tube(5, 7, section_count=section_count), origin_um=frames.origin, axes=frames.axes)
        return segment.with_diagnostics(Diagnostic(DiagnosticCode.CLOSED_LOOP))

    return make_segment


def summarize_whole(segment):
    return summarize_segment(segment, get_solid_extension(segment, STACK))[0]


def get_end_reasons(segment):
    ends = (diagnostic for diagnostic in segment.diagnostics if diagnostic.code is DiagnosticCode.SEGMENT_END)
    return {diagnostic.values["end"]: diagnostic.values["reason"] for diagnostic in ends}


@pytest.mark.parametrize("direction", [1, -1])
@pytest.mark.parametrize("start_rad", [0, 2, 3.1, 5])
def test_loop_order_does_not_depend_on_seed(make_loop, start_rad, direction):
    loop = order_sections(make_loop(start_rad, direction))
    assert loop.origin_um[0] == pytest.approx(compute_curve(np.array([np.pi]))[0], abs=1.1)
    assert loop.origin_um[10, 1] > loop.origin_um[0, 1]
    # No line jumps, neither at the first section nor where the search had started.
    surfaces_um = loop.get_surfaces()
    assert np.linalg.norm(surfaces_um - np.roll(surfaces_um, 1, 1), axis=-1).max() < 2.2


@pytest.mark.parametrize("section_count", [SECTION_COUNT - 2, SECTION_COUNT, SECTION_COUNT + 1, SECTION_COUNT + 3])
def test_loop_is_measured_once_round(make_loop, section_count):
    loop = order_sections(make_loop(section_count=section_count))
    assert len(loop) == SECTION_COUNT
    row = summarize_whole(loop)
    assert row["length_um"] == pytest.approx(LENGTH_UM, rel=2e-3)
    assert row["lumen_volume_um3"] == pytest.approx(np.pi * 25 * LENGTH_UM, rel=4e-3)
    assert row["median_wall_thickness_um"] == pytest.approx(2, rel=0.01)
    assert np.isnan(row["tortuosity"])


def test_loop_meshes_are_tori(make_loop):
    meshes = mesh_segment(order_sections(make_loop()), HALF_SECTION_EXTENSION, edge_um=1.5, extension_diameters=2)
    assert meshes.diagnostic is None
    assert list(meshes.bodies["lumen"]) == ["wall"]
    for body_name, area_um2 in (("lumen", np.pi * 25), ("wall", np.pi * 24)):
        body = meshes.get_body(body_name)
        solid = trimesh.Trimesh(body.vertices, body.triangles, process=False)
        assert solid.is_volume
        assert solid.volume == pytest.approx(area_um2 * LENGTH_UM, rel=0.005)
        assert np.degrees(solid.face_angles).min() > 15
        assert not find_self_intersections(body).any()
    # TetGen would fill the cavity that the wall of a loop encloses.
    assert evaluate_mesh(meshes.get_body("lumen")).is_valid


def test_loop_labels_have_no_gap(make_loop):
    labels = voxelize_segments([order_sections(make_loop())], SHAPE_ZYX, (1, 1, 1))
    distances_um, _ = KDTree(DENSE_CURVE_UM[::4]).query(make_grid(*SHAPE_ZYX), distance_upper_bound=8)
    assert (labels[distances_um < 4.9] == LUMEN).all()
    assert (labels[abs(distances_um - 6) < 0.9] == WALL).all()
    assert not labels[distances_um > 7.1].any()


def test_trim_opens_loop_also_after_saving_and_searching_again(make_loop, tmp_path):
    save_project(make_project(STACK, order_sections(make_loop())), tmp_path / "loop.h5")
    [loop] = load_project(tmp_path / "loop.h5").segments
    assert "closed ring" in format_summary(loop)
    trimmed = move_control_point(loop, 0, loop.origin_um[2], view_axis=0)
    replayed = apply_edits(order_sections(make_loop(4, -1)), trimmed.edits, ())
    for segment in (trimmed, replayed):
        assert len(segment) == pytest.approx(SECTION_COUNT - 2, abs=1)
        assert get_end_reasons(segment) == {"start": EndReason.TRIM, "end": EndReason.LOOP}
        assert "closed ring" not in format_summary(segment)
        assert summarize_whole(segment)["tortuosity"] > 10


def test_loop_that_lost_sections_is_opened(make_loop):
    segment = order_sections(make_loop(section_count=SECTION_COUNT - 20))
    assert get_end_reasons(segment) == {"start": EndReason.LOOP, "end": EndReason.LOOP}
    assert summarize_whole(segment)["length_um"] < 0.9 * LENGTH_UM


def test_align_sections_follows_direction_of_reference_loop(make_loop):
    loop = order_sections(make_loop())
    assert align_sections(loop, make_loop(0.3, -1)) is loop
    assert np.array_equal(align_sections(loop, make_loop(0.3, 1)).origin_um, loop.origin_um[::-1])


def test_end_reasons_follow_reversal_pipette_and_trim(tube):
    found = tube(4, 5).select_sections(slice(None, None, -1))
    found = found.with_diagnostics(
        create_end_diagnostic("start", EndReason.JUNCTION), create_end_diagnostic("end", EndReason.BOUNDARY)
    )
    assert get_end_reasons(order_sections(found)) == {"start": EndReason.BOUNDARY, "end": EndReason.JUNCTION}

    pipette = Diagnostic(DiagnosticCode.PIPETTE_TRIMMED, {"length_um": 2, "end": "end"})
    ordered = order_sections(found.with_diagnostics(pipette))
    assert get_end_reasons(ordered) == {"start": EndReason.PIPETTE, "end": EndReason.JUNCTION}

    trimmed = move_control_point(ordered, 0, ordered.origin_um[5], view_axis=1)
    assert get_end_reasons(trimmed) == {"start": EndReason.TRIM, "end": EndReason.JUNCTION}
