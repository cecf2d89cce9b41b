import re
from dataclasses import replace

import numpy as np
import pytest
import tifffile
import trimesh

from core.export.exporter import export_project
from core.export.mesh_options import MeshOptions
from core.io.stack_file import read_stack
from tests.core.export.test_meshes import read_vtp

REFLECTION_XYZ = np.array([1, 1, -1])
FILE_NAMES = {"csv": "a.csv", "summary": "b.csv", "labels": "a.tif", "straightened": "s.tif"}


@pytest.fixture(scope="module")
def directories(two_tube_project, tmp_path_factory):
    """The exports of one project from an ascending and from a descending stack."""
    project = two_tube_project.without_segment(2)
    directories = []
    for is_z_descending in (False, True):
        directory = tmp_path_factory.mktemp("export")
        targets = {"stl": directory, "vtp": directory} | {name: directory / FILE_NAMES[name] for name in FILE_NAMES}
        stack = replace(project.stack, is_z_descending=is_z_descending)
        export_project(replace(project, stack=stack), targets, MeshOptions(edge_um=4, include_centerline=True))
        directories.append(directory)
    return directories


@pytest.mark.parametrize("file_name", ["a.csv", "centreline.csv"])
def test_descending_z_reverses_only_z_column(directories, file_name):
    ascending, descending = (np.genfromtxt(path / file_name, delimiter=",", names=True) for path in directories)
    assert descending["z_um"].tolist() == [0, -1, -2, -3]
    for column in set(ascending.dtype.names) - {"z_um"}:
        np.testing.assert_array_equal(descending[column], ascending[column])


@pytest.mark.parametrize("body_name", ["lumen", "wall"])
def test_descending_z_reflects_solids_and_keeps_normals_outward(directories, body_name):
    ascending, descending = (trimesh.load(path / f"{body_name}.stl") for path in directories)
    points, triangles, _ = read_vtp(directories[1] / f"{body_name}.vtp")
    for solid in (descending, trimesh.Trimesh(points, triangles)):
        assert solid.is_volume
        assert solid.triangles_center == pytest.approx(ascending.triangles_center * REFLECTION_XYZ, abs=1e-4)
        assert solid.face_normals == pytest.approx(ascending.face_normals * REFLECTION_XYZ, abs=1e-4)


def test_descending_z_reverses_centerline_and_cap_centers(directories):
    points, _, _ = read_vtp(directories[1] / "centreline.vtp")
    assert points[:, 2] == pytest.approx([0, -1, -2, -3])
    cap_z_um = re.findall(r"Centre of end_\d: .*, (.*) um", (directories[1] / "meshes.txt").read_text())
    assert list(map(float, cap_z_um)) == pytest.approx([0.5, -3.5])


def test_descending_z_keeps_measurements_and_plane_order(directories):
    ascending, descending = directories
    assert (descending / "b.csv").read_bytes() == (ascending / "b.csv").read_bytes()
    assert np.array_equal(tifffile.imread(descending / "a.tif"), tifffile.imread(ascending / "a.tif"))


@pytest.mark.parametrize("file_name", ["a.tif", "s.tif"])
def test_exported_tiff_records_direction_as_sign_of_spacing(directories, file_name):
    for directory, expected_spacing_um in zip(directories, (1, -1), strict=True):
        with tifffile.TiffFile(directory / file_name) as file:
            assert file.imagej_metadata["spacing"] == pytest.approx(expected_spacing_um)
        assert read_stack(directory / file_name).voxel_size_um == pytest.approx((1, 1, 1))
