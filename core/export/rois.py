"""The export of the label volume's outlines as a set of Fiji ROIs."""

import zipfile
from functools import partial
from pathlib import Path

from core.export.earlier_exports import reject_unreadable
from core.export.labels import compute_labels
from core.export.plan import ExportPlan, ExportRequest, PlannedFile
from core.export.provenance import get_project_provenance
from core.export.registry import ExportFormat
from core.io.rois import write_rois


def plan_rois(request: ExportRequest, export_format: ExportFormat) -> ExportPlan:
    file = PlannedFile(request.targets[export_format], partial(_write_outlines, request), _is_earlier_export)
    return ExportPlan([file])


def _write_outlines(request: ExportRequest, path: Path) -> None:
    write_rois(path, request.get_or_compute(compute_labels), get_project_provenance(request.project))


@reject_unreadable
def _is_earlier_export(path: Path) -> bool:
    """Return whether `path` is a ZIP archive of only ROIs, with the comment that `write_rois` records."""
    with zipfile.ZipFile(path) as archive:
        return archive.comment == b"VesselWall" and all(name.endswith(".roi") for name in archive.namelist())
