from dataclasses import replace

import numpy as np
import pytest
import trimesh

from benchmarks.meshes import evaluate_mesh, evaluate_solids
from benchmarks.variant_accuracy import sample_variant_parameters
from core.domain.diagnostics import DiagnosticCode
from core.domain.enums import MissingSide
from core.domain.project import Project
from core.domain.run import RunConfig
from core.domain.settings import Settings
from core.domain.stack import Stack
from core.io.stack_file import read_stack
from core.measurement.end_extension import HALF_SECTION_EXTENSION
from core.meshing.border_mesh import mesh_border
from core.meshing.solids import mesh_segment
from core.segmentation.pipeline import segment_project
from core.synthetic.analytic import AnalyticTube
from core.synthetic.phantom import make_phantom
from core.synthetic.variants import VARIANTS
from core.utils.errors import InputError


def convert_to_trimesh(mesh):
    return trimesh.Trimesh(mesh.vertices, mesh.triangles, process=False)


def assert_valid_solids(meshes):
    for body in ("lumen", "wall"):
        quality = evaluate_mesh(meshes.get_body(body))
        assert quality.is_valid
        assert quality.well_shaped_fraction > 0.99


def assert_search_gives_valid_solids(stack, settings):
    """The volumes of the meshes, the labels and the table must also agree."""
    for quality, volume_spread in evaluate_solids(segment_project(Project(stack), RunConfig(settings))):
        assert quality.is_valid
        assert quality.well_shaped_fraction > 0.99
        # Labels cannot hold the side that is not in the stack.
        if settings.missing_side is not MissingSide.CIRCLE:
            assert volume_spread < 0.02


def test_mesh_border_vertices_are_xyz(tube):
    bounds = convert_to_trimesh(mesh_border(tube(8, 11, center_um=(30, 50)), 1)).bounds
    assert bounds == pytest.approx(np.array([[39, 19, 0], [61, 41, 20]]))


@pytest.mark.parametrize("axis", [0, 1, 2])
@pytest.mark.parametrize("pitch", [1, -1])
def test_solids_are_closed_and_face_outwards(tube, axis, pitch):
    meshes = mesh_segment(tube(8, 11, axis=axis, pitch=pitch, slope=0.3), HALF_SECTION_EXTENSION)
    length_um = 21 * np.hypot(1, 0.3)
    for body, area_um2 in (("lumen", np.pi * 8**2), ("wall", np.pi * (11**2 - 8**2))):
        solid = convert_to_trimesh(meshes.get_body(body))
        assert solid.is_volume
        assert solid.volume == pytest.approx(area_um2 * length_um, rel=1e-3)


@pytest.mark.parametrize("seed", range(8))
def test_cap_triangles_of_concave_lumen_do_not_overlap(tube, seed):
    phases = np.random.default_rng(seed).uniform(0, 6, 3)

    def compute_radius(angle):
        return (
            10 + 5 * np.cos(angle + phases[0]) + 3 * np.cos(2 * angle + phases[1]) + 1.5 * np.cos(5 * angle + phases[2])
        )

    lumen = convert_to_trimesh(mesh_segment(tube(compute_radius, 25), HALF_SECTION_EXTENSION).get_body("lumen"))
    assert lumen.is_volume
    normal_z = lumen.face_normals[:, 2]
    center_z = lumen.triangles_center[:, 2]
    is_cap = abs(normal_z) > 0.99
    for cap_mask in (is_cap & (center_z < 10), is_cap & (center_z > 10)):
        areas = lumen.area_faces[cap_mask]
        assert areas.sum() == pytest.approx(abs(areas @ normal_z[cap_mask]))
        assert areas.sum() == pytest.approx(lumen.volume / 21, rel=0.005)


@pytest.mark.parametrize("seed", range(8))
def test_random_tube_gives_valid_solids_with_common_inner_surface(seed):
    rng = np.random.default_rng(seed)
    tube = AnalyticTube(20, rng.choice([0.7, 3, 12]), 80, rng.uniform(1, 2), rng.uniform(0, 90), rng.uniform(60, 200))
    segment = tube.create_segment(rng.choice([1, 4]))
    edge_um = rng.choice([None, 4, 30])
    meshes = mesh_segment(segment, HALF_SECTION_EXTENSION, edge_um)
    assert_valid_solids(meshes)
    assert np.array_equal(meshes.bodies["lumen"]["wall"], meshes.bodies["wall"]["inner"][:, ::-1])
    for body in ("lumen", "wall"):
        expected_volume = 80 * tube.compute_true_measurements()[f"{body}_area_um2"]
        assert convert_to_trimesh(meshes.get_body(body)).volume == pytest.approx(expected_volume, rel=0.01)


@pytest.mark.parametrize("edge_um", [1, 2.5, 6])
def test_edges_have_requested_length(edge_um):
    meshes = mesh_segment(AnalyticTube(bend_radius_px=70).create_segment(), HALF_SECTION_EXTENSION, edge_um)
    lengths_um = convert_to_trimesh(meshes.get_body("outer")).edges_unique_length
    assert np.quantile(lengths_um, [0.05, 0.5, 0.95]) == pytest.approx(edge_um, rel=0.45)
    assert np.median(lengths_um) == pytest.approx(edge_um, rel=0.15)
    with pytest.raises(InputError, match="Choose"):
        mesh_segment(AnalyticTube().create_segment(), HALF_SECTION_EXTENSION, edge_um / 1000)


@pytest.mark.parametrize("bend_radius_px", [32, 29.5, 27])
@pytest.mark.slow
def test_bend_as_tight_as_radius_does_not_self_intersect(bend_radius_px):
    segment = AnalyticTube(length_px=70, bend_radius_px=bend_radius_px).create_segment()
    meshes = mesh_segment(segment, HALF_SECTION_EXTENSION, extension_diameters=0.5)
    assert evaluate_mesh(meshes.get_body("lumen")).is_valid
    assert evaluate_mesh(meshes.get_body("wall")).is_valid


@pytest.mark.slow
def test_loop_in_border_is_smoothed_and_reported(tube):
    segment = tube(8, 11, section_count=41)
    loop_angles = np.linspace(-np.pi, np.pi, 21)
    tangents = 1j * np.exp(1j * np.radians(np.arange(80, 122, 2)))
    loop = tangents * (-2.5 * np.sin(loop_angles) - 0.8j * (1 + np.cos(loop_angles)))
    section_weights = np.exp(-(((np.arange(41) - 20) / 5) ** 2))
    segment.points_um[:, 1, 40:61] += section_weights[:, None, None] * np.c_[loop.real, loop.imag]
    meshes = mesh_segment(segment, HALF_SECTION_EXTENSION, 0.5)
    assert meshes.diagnostic.code is DiagnosticCode.MESH_FOLD_SMOOTHED
    assert evaluate_mesh(meshes.get_body("wall")).is_valid


def test_self_intersecting_vessel_gives_no_solid():
    meshes = mesh_segment(AnalyticTube(8, 2, 140, bend_radius_px=20).create_segment(), HALF_SECTION_EXTENSION, 2.1)
    assert list(meshes.bodies) == ["inner", "outer"]
    assert meshes.diagnostic.code is DiagnosticCode.MESH_SELF_INTERSECTION


def test_flow_extensions_end_in_perpendicular_circles(tube):
    segment = tube(lambda angle: 8 + 2 * np.cos(2 * angle), 12, slope=0.5)
    meshes = mesh_segment(segment, HALF_SECTION_EXTENSION, extension_diameters=2)
    assert_valid_solids(meshes)
    tangent = np.array([0.5, 0, 1]) / np.hypot(1, 0.5)
    radius_um = np.sqrt(66)
    first_center, last_center = meshes.end_centers.values()
    assert last_center - first_center == pytest.approx(tangent * (21 * np.hypot(1, 0.5) + 8 * radius_um), abs=0.2)

    patches = meshes.bodies["lumen"]
    rim = meshes.vertices[np.intersect1d(patches["wall"], patches["end_2"])] - last_center
    assert rim @ tangent == pytest.approx(0, abs=1e-3)
    assert np.linalg.norm(rim, axis=1) == pytest.approx(radius_um, rel=0.01)
    is_near_end = meshes.vertices @ tangent > last_center @ tangent - radius_um
    assert meshes.vertex_values["inferred"][is_near_end].all()
    assert meshes.vertex_values["confidence"].max() == 1


@pytest.mark.slow
@pytest.mark.parametrize("variant", VARIANTS)
def test_phantom_variant_gives_valid_solids(variant):
    phantom = make_phantom(replace(sample_variant_parameters(variant, 1), z_step_px=1))
    missing_side = MissingSide.CIRCLE if variant == "half" else MissingSide.OPEN
    settings = Settings(seed_zyx=phantom.get_seed_voxel(), missing_side=missing_side)
    assert_search_gives_valid_solids(Stack(phantom.image[None], phantom.spacing_px, variant), settings)


def test_femur_gives_valid_solids(data):
    assert_search_gives_valid_solids(read_stack(data / "femur" / "shaft.tif"), Settings())
