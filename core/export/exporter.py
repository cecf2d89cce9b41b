"""The entry point of exporting: it plans the files of each format, validates their paths, and writes them."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from core.domain.project import Project
from core.domain.stack import Stack
from core.export.description import format_project_warnings
from core.export.mesh_options import MeshOptions
from core.export.plan import ExportPlan, ExportRequest, PlannedFile, load_planner
from core.export.registry import EXPORT_FORMATS, ExportFormat
from core.io.atomic import FileTransaction, check_replaceable
from core.utils.errors import InputError, OutputError
from core.utils.progress import Progress, ignore_progress

_DEFAULT_MESH_OPTIONS = MeshOptions()


@dataclass(frozen=True)
class PlannedExport:
    """An export that is validated, and has changed no file yet."""

    request: ExportRequest
    files: Sequence[PlannedFile]
    stale_paths: Sequence[Path]
    """The files of an earlier export that it removes."""
    warnings: Sequence[str]
    """Sentences for the mesher's diagnostics."""
    sentences: Sequence[str]
    """The messages for the user once it is written, which include `warnings`."""

    def list_affected_paths(self) -> list[Path]:
        """Return the existing files that it replaces or removes."""
        return [*(file.path for file in self.files if file.path.exists()), *self.stale_paths]


def export_project(
    project: Project,
    targets: Mapping[str, Path],
    mesh_options: MeshOptions = _DEFAULT_MESH_OPTIONS,
    progress: Progress = ignore_progress,
    *,
    overwrite: bool = False,
) -> list[str]:
    """Write all of `targets` or, on an error, none. The parameters are those of `plan_export`.

    Returns a sentence per target, followed by the planners' notes and by all diagnostics.
    """
    export = plan_export(project, targets, mesh_options, progress, overwrite=overwrite)
    write_export(export, progress)
    return list(export.sentences)


def plan_export(
    project: Project, targets: Mapping[str, Path], mesh_options: MeshOptions, progress: Progress, *, overwrite: bool
) -> PlannedExport:
    """List and validate the files of `targets`, which maps a key of `EXPORT_FORMATS` to its file or directory.

    An earlier export to a target is replaced as a whole. Any other existing file is replaced only with `overwrite`,
    and the stack never.
    """
    if not project.segments:
        raise InputError("This project has no walls yet. Find them first.")
    names = sorted(targets, key=list(EXPORT_FORMATS).index)
    request = ExportRequest(project, {EXPORT_FORMATS[name]: targets[name] for name in names}, mesh_options, progress)
    plans = _plan_formats(request, overwrite=overwrite)
    files = [file for plan in plans.values() for file in plan.files]
    if not files:
        raise OutputError("A single section has no surface to write as a mesh. Export its labels or its table.")
    stale_paths = _select_stale_paths(plans, files, project.stack)
    warnings = [sentence for plan in plans.values() for sentence in plan.warnings]

    sentences = []
    for name, target in targets.items():
        export_format = EXPORT_FORMATS[name]
        if written_files := plans[export_format].files:
            sentences.append(_describe_files(export_format, target, written_files))
    if stale_paths:
        sentences.append(f"Removed the rest of the earlier export: {', '.join(path.name for path in stale_paths)}.")
    sentences += warnings
    for plan in plans.values():
        sentences += plan.notes
    sentences += format_project_warnings(project)
    return PlannedExport(request, files, stale_paths, warnings, sentences)


def write_export(export: PlannedExport, progress: Progress) -> None:
    """Write each file of `export` to a temporary path. Only then rename them all, and remove the stale files."""
    export.request.progress = progress
    with FileTransaction() as transaction:
        for path in export.stale_paths:
            transaction.remove(path)
        for index, file in enumerate(export.files):
            progress(index / len(export.files), "Exporting")
            with transaction.write(file.path) as temporary_path:
                file.write(temporary_path)
        # This is the last point at which `progress` can cancel the export.
        progress(1, "Exporting")
        transaction.commit()


def _plan_formats(request: ExportRequest, *, overwrite: bool) -> dict[ExportFormat, ExportPlan]:
    """Plan and validate every format. Planning a mesh computes it, so the mesh formats come last."""
    plans: dict[ExportFormat, ExportPlan] = {}
    for export_format in sorted(request.targets, key=lambda export_format: export_format.uses_mesh_options):
        planner = load_planner(export_format)
        plans[export_format] = planner(request, export_format)
        _validate_unique_paths(plans)
        for file in plans[export_format].files:
            _validate_file(file, export_format, request.project.stack, overwrite=overwrite)
    return plans


def _validate_unique_paths(plans: Mapping[ExportFormat, ExportPlan]) -> None:
    path_counts = Counter(file.path.resolve() for plan in plans.values() for file in plan.files)
    for path, count in path_counts.items():
        if count > 1:
            raise OutputError(f"{path.name} is named for two exports. Choose a name for each.")


def _validate_file(file: PlannedFile, export_format: ExportFormat, stack: Stack, *, overwrite: bool) -> None:
    """Raise `OutputError` if `file` would replace `stack`, a project or, without `overwrite`, a file of the user."""
    path = file.path
    title = export_format.title
    if stack.has_source_path(path):
        raise OutputError(f"{path} is the stack itself. Choose another name.")
    extension = path.suffix.lower().replace(".tiff", ".tif")
    if not export_format.is_directory and extension != export_format.extension:
        raise OutputError(f"The name of the {title} must end in {export_format.extension}, and {path.name} does not.")
    check_replaceable(path)
    if not overwrite and path.exists() and not file.is_earlier_export(path):
        raise OutputError(
            f"{path} exists and is not an earlier export of the {title}, or has been edited since. "
            "Choose another name, or replace it with `overwrite`."
        )


def _select_stale_paths(
    plans: Mapping[ExportFormat, ExportPlan], files: Sequence[PlannedFile], stack: Stack
) -> list[Path]:
    """Return the stale paths of `plans`, except for those in `files` and for an export that is now `stack`."""
    written_paths = {file.path.resolve() for file in files}
    paths = [path for plan in plans.values() for path in plan.stale_paths]
    return [path for path in paths if path.resolve() not in written_paths and not stack.has_source_path(path)]


def _describe_files(export_format: ExportFormat, target: Path, files: Sequence[PlannedFile]) -> str:
    file_names = ", ".join(file.path.name for file in files)
    if export_format.is_directory:
        return f"Wrote {file_names} to {target}"
    if len(files) > 1:
        return f"Wrote {file_names} to {target.parent}"
    return f"Wrote the {export_format.title} to {files[0].path}"
