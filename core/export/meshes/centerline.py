"""A segment's centerline with its radii, in the coordinates and the unit of its meshes."""

from pathlib import Path

import numpy as np

from core.domain.segment import VesselSegment
from core.export.earlier_exports import iter_csv_rows, reject_unreadable
from core.export.mesh_options import UM_PER_UNIT
from core.export.meshes.polydata import read_array_names, write_polydata
from core.export.plan import ExportRequest
from core.io.table_file import write_csv
from core.measurement.specimen_coordinates import measure_specimen_sections
from core.utils.arrays import Floats

_VALUE_NAMES = ("distance", "inner_radius", "outer_radius")


def write_centerline_csv(request: ExportRequest, segment: VesselSegment, path: Path) -> None:
    columns = _build_columns(request, segment)
    write_csv(path, _format_header(request.mesh_options.unit), zip(*columns.values(), strict=True))


def write_centerline_vtp(request: ExportRequest, segment: VesselSegment, path: Path) -> None:
    columns = _build_columns(request, segment)
    points = np.stack([columns.pop(axis) for axis in "xyz"], 1)
    write_polydata(path, points, np.arange(len(points)), point_arrays=columns, cell_arrays={})


@reject_unreadable
def is_earlier_centerline_csv(path: Path) -> bool:
    header, *rows = iter_csv_rows(path)
    has_known_header = any(header == _format_header(unit) for unit in UM_PER_UNIT)
    return has_known_header and all(len(row) == len(header) for row in rows)


@reject_unreadable
def is_earlier_centerline_vtp(path: Path) -> bool:
    return read_array_names(path) == set(_VALUE_NAMES)


def _format_header(unit: str) -> list[str]:
    return [f"{name}_{unit}" for name in (*"xyz", *_VALUE_NAMES)]


def _build_columns(request: ExportRequest, segment: VesselSegment) -> dict[str, Floats]:
    """Return (section,) columns in the unit of the meshes. They start at the inlet if the flow direction is set."""
    table = measure_specimen_sections(segment, request.project.stack)
    order = slice(None, None, segment.flow_direction or 1)
    columns_um = {axis: table[f"{axis}_um"][order] for axis in "xyz"}
    distances_um = table["distance_um"][order]
    columns_um["distance"] = abs(distances_um - distances_um[0])
    for border in ("inner", "outer"):
        columns_um[f"{border}_radius"] = table[f"{border}_diameter_um"][order] / 2
    return {name: values / request.mesh_options.um_per_unit for name, values in columns_um.items()}
