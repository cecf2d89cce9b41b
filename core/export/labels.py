"""The export of all segments as one label volume."""

from functools import partial
from pathlib import Path

from core.export.plan import ExportPlan, ExportRequest
from core.export.provenance import get_project_provenance
from core.export.registry import ExportFormat
from core.export.tiff_files import plan_tiff_file
from core.io.tiff_file import write_tiff
from core.measurement.specimen_coordinates import to_specimen_z
from core.meshing.voxelization import voxelize_segments
from core.utils.arrays import Pixels


def plan_labels(request: ExportRequest, export_format: ExportFormat) -> ExportPlan:
    file = plan_tiff_file(request.targets[export_format], export_format, partial(_write_labels, request))
    return ExportPlan([file])


def compute_labels(request: ExportRequest) -> Pixels:
    """Return the (z, y, x) labels of all segments, on the voxels of the stack."""
    stack = request.project.stack
    return voxelize_segments(request.project.segments, stack.shape_zyx, stack.get_spacing_um(), request.progress)


def _write_labels(request: ExportRequest, software_tag: str, path: Path) -> None:
    project = request.project
    labels = request.get_or_compute(compute_labels)
    z_um, y_um, x_um = project.stack.get_spacing_um()
    # The planes keep the stack's order, so the sign of the spacing records their direction.
    spacing_um = (to_specimen_z(z_um, is_z_descending=project.stack.is_z_descending), y_um, x_um)
    write_tiff(path, labels, spacing_um, software_tag, get_project_provenance(project))
