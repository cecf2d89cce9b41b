"""The VTP format, with numbered patches and with values on the vertices."""

from pathlib import Path

import numpy as np

from core.export.earlier_exports import reject_unreadable
from core.export.meshes.meshed_segments import MeshedSegment
from core.export.meshes.planner import MeshPlanner
from core.export.meshes.polydata import read_array_names, write_polydata
from core.export.plan import ExportRequest
from core.utils.arrays import Pixels

_LENGTH_VALUE_NAMES = ("thickness",)
"""The keys of `SegmentMeshes.vertex_values` that are in µm, and are converted to the unit of the coordinates."""
_COMMON_ARRAY_NAMES = {"confidence", "inferred", "vertex_id", "ModelFaceID"}
"""The arrays that every body has. One with two borders also has a thickness."""


def _write_body(request: ExportRequest, meshed: MeshedSegment, body_name: str, path: Path) -> None:
    """Write only the vertices that the body uses. `vertex_id` identifies a vertex in all bodies of the segment."""
    meshes = meshed.meshes
    um_per_unit = request.mesh_options.um_per_unit
    vertex_indices, triangles = np.unique(meshes.get_body(body_name).triangles, return_inverse=True)

    point_arrays: dict[str, Pixels] = {}
    for name, values in meshes.vertex_values.items():
        point_arrays[name] = values[vertex_indices]
        if name in _LENGTH_VALUE_NAMES:
            point_arrays[name] = point_arrays[name] / um_per_unit
    point_arrays["vertex_id"] = vertex_indices + 1

    triangle_counts = [len(patch_triangles) for patch_triangles in meshes.bodies[body_name].values()]
    patch_numbers = np.arange(1, len(triangle_counts) + 1, dtype=np.int32)
    cell_arrays = {"ModelFaceID": patch_numbers.repeat(triangle_counts)}
    write_polydata(path, meshes.vertices[vertex_indices] / um_per_unit, triangles, point_arrays, cell_arrays)


@reject_unreadable
def _is_earlier_export(path: Path) -> bool:
    return read_array_names(path) - {"thickness"} == _COMMON_ARRAY_NAMES


VTP_PLANNER = MeshPlanner(".vtp", _write_body, _is_earlier_export)
