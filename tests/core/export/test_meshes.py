import re
from unittest.mock import Mock

import numpy as np
import pytest
import trimesh
from vtkmodules.util.numpy_support import vtk_to_numpy
from vtkmodules.vtkIOXML import vtkXMLPolyDataReader

from core.editing.intervals import with_flow
from core.export.exporter import export_project
from core.export.mesh_options import MeshOptions
from core.meshing.solids import mesh_segment
from core.utils.errors import ParameterError


def read_vtp(path):
    """Return the points, the triangles, and the point and cell arrays by name."""
    reader = vtkXMLPolyDataReader(file_name=str(path))
    reader.Update()
    polydata = reader.GetOutput()
    arrays = {}
    for attributes in (polydata.GetPointData(), polydata.GetCellData()):
        for index in range(attributes.GetNumberOfArrays()):
            arrays[attributes.GetArrayName(index)] = vtk_to_numpy(attributes.GetArray(index))
    triangles = vtk_to_numpy(polydata.GetPolys().GetConnectivityArray()).reshape(-1, 3)
    return vtk_to_numpy(polydata.GetPoints().GetData()), triangles, arrays


@pytest.mark.parametrize("flow_direction", [1, -1])
def test_patches_and_centerline_follow_flow_direction(bent_project, tmp_path, flow_direction):
    segment = with_flow(bent_project.get_segment(1), flow_direction)
    options = MeshOptions("mm", ascii=True, include_centerline=True)
    export_project(bent_project.with_segment(segment), {"stl": tmp_path, "vtp": tmp_path}, options)
    inlet_xyz_mm = segment.origin_um[::flow_direction][0, ::-1] / 1000

    patches = trimesh.load(tmp_path / "lumen.stl").geometry
    assert list(patches) == ["wall", "inlet", "outlet"]
    assert patches["inlet"].centroid == pytest.approx(inlet_xyz_mm, abs=6e-4)
    solid = trimesh.util.concatenate(list(patches.values()))
    solid.merge_vertices()
    assert solid.is_volume

    lumen_points, lumen_triangles, lumen_arrays = read_vtp(tmp_path / "lumen.vtp")
    wall_points, _, wall_arrays = read_vtp(tmp_path / "wall.vtp")
    inlet = trimesh.Trimesh(lumen_points, lumen_triangles[lumen_arrays["ModelFaceID"] == 2])
    assert inlet.centroid == pytest.approx(inlet_xyz_mm, abs=6e-4)
    common_ids, lumen_indices, wall_indices = np.intersect1d(
        lumen_arrays["vertex_id"], wall_arrays["vertex_id"], return_indices=True
    )
    assert np.array_equal(lumen_points[lumen_indices], wall_points[wall_indices])
    assert len(common_ids) == len(patches["wall"].vertices)
    assert wall_arrays["thickness"] == pytest.approx(0.004, rel=0.01)
    assert wall_arrays["confidence"] == pytest.approx(1)

    centerline_rows = np.genfromtxt(tmp_path / "centreline.csv", delimiter=",", names=True)
    assert list(centerline_rows[0])[:5] == pytest.approx([*inlet_xyz_mm, 0, 0.012], abs=2e-5)
    centerline_points, _, _ = read_vtp(tmp_path / "centreline.vtp")
    assert centerline_points[0] == pytest.approx(inlet_xyz_mm, abs=1e-6)

    description = (tmp_path / "meshes.txt").read_text()
    max_corner = re.search(r"Bounding box: .* to (.*) mm", description)[1]
    assert np.array(max_corner.split(","), float) == pytest.approx(wall_points.max(0), rel=1e-5)
    for expected_text in ("Files: inner.stl", "Unit: mm", "Inferred", "leaflets and side branches", "2 inlet"):
        assert expected_text in description


def test_meshes_keep_topology_in_meters_and_are_not_mirrored(bent_project, tmp_path):
    for unit in ("um", "m"):
        export_project(bent_project, {"stl": tmp_path / unit}, MeshOptions(unit))
    wall_um = trimesh.load(tmp_path / "um" / "wall.stl")
    wall_m = trimesh.load(tmp_path / "m" / "wall.stl")
    assert wall_m.is_watertight
    assert len(wall_m.vertices) == len(wall_um.vertices)
    assert wall_m.volume * 1e18 == pytest.approx(wall_um.volume)
    # A mirrored bend would leave the bright wall of the image.
    voxels_zyx = np.rint(wall_um.triangles_center[:, ::-1] / bent_project.stack.get_spacing_um()).astype(int)
    assert np.quantile(bent_project.stack.image[0, *voxels_zyx.T], 0.02) > 150


def test_formats_in_one_directory_share_meshes_and_description(bent_project, tmp_path, monkeypatch):
    mesh_segment_spy = Mock(wraps=mesh_segment)
    monkeypatch.setattr("core.export.meshes.meshed_segments.mesh_segment", mesh_segment_spy)
    sentences = export_project(bent_project, {"vtp": tmp_path, "stl": tmp_path}, MeshOptions(edge_um=4))

    assert mesh_segment_spy.call_count == 1
    file_list = "inner.stl, outer.stl, lumen.stl, wall.stl, inner.vtp, outer.vtp, lumen.vtp, wall.vtp"
    assert [text for text in sentences if "Wrote" in text] == [f"Wrote {file_list}, meshes.txt to {tmp_path}"]
    assert f"Files: {file_list}." in (tmp_path / "meshes.txt").read_text()


@pytest.mark.parametrize(
    ("parameter", "value"),
    [("edge_um", 0), ("edge_um", np.nan), ("edge_um", 2e6), ("extension_diameters", -1), ("extension_diameters", 51)],
)
def test_mesh_options_reject_value_out_of_range(parameter, value):
    with pytest.raises(ParameterError) as error:
        MeshOptions(**{parameter: value})
    assert error.value.parameter == parameter
