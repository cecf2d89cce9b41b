"""The STL format: binary, or text with a named solid per patch."""

import re
from collections.abc import Mapping
from pathlib import Path

import numpy as np

from core.export.earlier_exports import reject_unreadable
from core.export.mesh_options import MeshOptions
from core.export.meshes.meshed_segments import MeshedSegment
from core.export.meshes.planner import MeshPlanner
from core.export.plan import ExportRequest
from core.export.provenance import get_segment_provenance
from core.geometry.frames import normalize_vectors
from core.geometry.triangle_mesh import TriangleMesh
from core.meshing.solids import SegmentMeshes
from core.utils.arrays import Floats, Ints, Pixels

_HEADER_BYTE_COUNT = 80
_FACET_DTYPE = np.dtype([("normal", "<f4", 3), ("corners", "<f4", (3, 3)), ("attribute", "<u2")])
_FACET_TEMPLATE = """\
facet normal %.9g %.9g %.9g
 outer loop
  vertex %.9g %.9g %.9g
  vertex %.9g %.9g %.9g
  vertex %.9g %.9g %.9g
 endloop
endfacet
"""
_EXPORT_START = re.compile(rb"VesselWall, unit |solid (inner|outer|wall)\nfacet normal .+\n outer loop\n  vertex ")
"""A text file has no header, so it is recognized by the name of its first patch and by its indentation."""
_MAX_START_BYTE_COUNT = 256


def _write_body(request: ExportRequest, meshed: MeshedSegment, body_name: str, path: Path) -> None:
    options = request.mesh_options
    if options.ascii:
        _write_ascii(path, meshed.meshes, body_name, options)
    else:
        provenance = get_segment_provenance(request.project, meshed.segment)
        _write_binary(path, meshed.meshes, body_name, options, provenance)


def _write_ascii(path: Path, meshes: SegmentMeshes, body_name: str, options: MeshOptions) -> None:
    with path.open("wb") as file:
        for patch_name, triangles in meshes.bodies[body_name].items():
            facets = _build_facets(meshes.vertices, triangles, options.um_per_unit)
            rows = np.hstack([facets["normal"], facets["corners"].reshape(-1, 9)])
            file.write(f"solid {patch_name}\n".encode())
            file.writelines((_FACET_TEMPLATE % tuple(row.tolist())).encode() for row in rows)
            file.write(f"endsolid {patch_name}\n".encode())


def _write_binary(
    path: Path, meshes: SegmentMeshes, body_name: str, options: MeshOptions, provenance: Mapping[str, str]
) -> None:
    """The header records the unit and as much of `provenance` as fits."""
    header_fields = {"unit": options.unit, **provenance}
    header_text = ", ".join(f"{key} {value}" for key, value in header_fields.items())
    header = f"VesselWall, {header_text}".encode("ascii", "replace")
    facets = _build_facets(meshes.vertices, meshes.get_body(body_name).triangles, options.um_per_unit)
    with path.open("wb") as file:
        file.write(header[:_HEADER_BYTE_COUNT].ljust(_HEADER_BYTE_COUNT))
        file.write(len(facets).to_bytes(4, "little"))
        file.write(facets.tobytes())


def _build_facets(vertices_um: Floats, triangles: Ints, um_per_unit: float) -> Pixels:
    """Return a record of `_FACET_DTYPE` for each of the (triangle, 3) `triangles`."""
    facets = np.zeros(len(triangles), _FACET_DTYPE)
    facets["normal"] = normalize_vectors(TriangleMesh(vertices_um, triangles).normals)
    facets["corners"] = vertices_um[triangles] / um_per_unit
    return facets


@reject_unreadable
def _is_earlier_export(path: Path) -> bool:
    with path.open("rb") as file:
        return bool(_EXPORT_START.match(file.read(_MAX_START_BYTE_COUNT)))


STL_PLANNER = MeshPlanner(".stl", _write_body, _is_earlier_export)
