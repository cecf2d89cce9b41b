"""The planner of every mesh format. Formats that share a directory also share its centerlines and its description."""

import re
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

from core.export.earlier_exports import FileTest, find_earlier_exports
from core.export.file_names import CENTERLINE_STEM, MESH_BODY_NAMES, SEGMENT_SUFFIX_PATTERN, get_segment_suffix
from core.export.meshes import centerline
from core.export.meshes.description import (
    DESCRIPTION_FILE_NAME,
    is_earlier_description,
    list_files_of_same_meshes,
    write_description,
)
from core.export.meshes.meshed_segments import MeshedSegment, mesh_project
from core.export.plan import ExportPlan, ExportRequest, PlannedFile, load_planner
from core.export.registry import EXPORT_FORMATS, ExportFormat

_CENTERLINE_FILES = (
    (".csv", centerline.write_centerline_csv, centerline.is_earlier_centerline_csv),
    (".vtp", centerline.write_centerline_vtp, centerline.is_earlier_centerline_vtp),
)


@dataclass(frozen=True)
class MeshPlanner:
    """A `Planner` that writes each body of each segment to a file with `extension`."""

    extension: str
    write_body: Callable[[ExportRequest, MeshedSegment, str, Path], None]
    """Receives the request, the segment, the body's name and the path to write."""
    is_earlier_export: FileTest

    def __call__(self, request: ExportRequest, export_format: ExportFormat) -> ExportPlan:
        """The first format that targets a directory plans all the files in it, and the others plan none."""
        planners = _load_mesh_planners(request.targets)
        directory = request.targets[export_format]
        directory_formats = [other for other in planners if request.targets[other].resolve() == directory.resolve()]
        if export_format != directory_formats[0]:
            return ExportPlan()
        plan = _plan_directory(request, directory, [planners[other] for other in directory_formats])
        # The messages are the same for every directory, so they are reported once.
        if export_format != next(iter(planners)):
            return plan
        meshed_project = request.get_or_compute(mesh_project)
        return replace(plan, notes=meshed_project.notes, warnings=meshed_project.warnings)


def _load_mesh_planners(export_formats: Iterable[ExportFormat]) -> dict[ExportFormat, MeshPlanner]:
    mesh_formats = [export_format for export_format in export_formats if export_format.uses_mesh_options]
    planners = {export_format: load_planner(export_format) for export_format in mesh_formats}
    return {export_format: planner for export_format, planner in planners.items() if isinstance(planner, MeshPlanner)}


def _plan_directory(request: ExportRequest, directory: Path, planners: Sequence[MeshPlanner]) -> ExportPlan:
    """Plan the files of `planners`, and the removal of all earlier ones.

    The exception is the same meshes in another format, so that the formats can be exported one after the other.
    """
    files = _plan_segment_files(request, directory, planners)
    description_path = directory / DESCRIPTION_FILE_NAME
    current_names = list_files_of_same_meshes(request, description_path)
    stale_paths = find_earlier_exports(directory, re.escape(DESCRIPTION_FILE_NAME), is_earlier_description)
    for extension, _, is_earlier_export in _CENTERLINE_FILES:
        stale_paths += _find_earlier_files(directory, [CENTERLINE_STEM], extension, is_earlier_export)
    kept_names = []
    for planner in _load_mesh_planners(EXPORT_FORMATS.values()).values():
        for path in _find_earlier_files(directory, MESH_BODY_NAMES, planner.extension, planner.is_earlier_export):
            if planner not in planners and path.name in current_names:
                kept_names.append(path.name)
            else:
                stale_paths.append(path)

    if files:
        file_names = [*(file.path.name for file in files), *kept_names]
        write = partial(write_description, request, file_names)
        files.append(PlannedFile(description_path, write, is_earlier_description))
    return ExportPlan(files, stale_paths=stale_paths)


def _plan_segment_files(request: ExportRequest, directory: Path, planners: Sequence[MeshPlanner]) -> list[PlannedFile]:
    files = []
    for meshed in request.get_or_compute(mesh_project).segments:
        segment_suffix = get_segment_suffix(meshed.segment.id)
        for planner in planners:
            for body_name in meshed.meshes.bodies:
                path = directory / f"{body_name}{segment_suffix}{planner.extension}"
                write_body = partial(planner.write_body, request, meshed, body_name)
                files.append(PlannedFile(path, write_body, planner.is_earlier_export))
        if request.mesh_options.include_centerline:
            for extension, write, is_earlier_export in _CENTERLINE_FILES:
                path = directory / f"{CENTERLINE_STEM}{segment_suffix}{extension}"
                files.append(PlannedFile(path, partial(write, request, meshed.segment), is_earlier_export))
    return files


def _find_earlier_files(
    directory: Path, stems: Sequence[str], extension: str, is_earlier_export: FileTest
) -> list[Path]:
    """Return the earlier exports in `directory` that have one of `stems`, for any segment."""
    name_pattern = f"({'|'.join(stems)})({SEGMENT_SUFFIX_PATTERN})?{re.escape(extension)}"
    return find_earlier_exports(directory, name_pattern, is_earlier_export)
