"""Exporting the project."""

from collections.abc import Callable
from functools import partial
from pathlib import Path

from app.dialogs.notifier import Notifier
from app.dialogs.prompts import Dialogs
from app.jobs.queue import JobKind, JobQueue
from app.state.project_state import ProjectState
from core.domain.project import Project
from core.export.exporter import PlannedExport, plan_export, write_export
from core.export.mesh_options import MeshOptions
from core.export.registry import ExportFormat
from core.utils.errors import InputError, VesselWallError
from core.utils.progress import Progress

_EXPORT = JobKind("Exporting")


class ExportController:
    def __init__(self, state: ProjectState, jobs: JobQueue, dialogs: Dialogs, notifier: Notifier) -> None:
        self._state = state
        self._jobs = jobs
        self._dialogs = dialogs
        self._notifier = notifier
        self.read_mesh_options: Callable[[], MeshOptions] = MeshOptions
        """Replaced by the panel whose fields hold the options. It may raise `InputError`."""

    def export(self, export_format: ExportFormat) -> None:
        """Ask where to write `export_format`, and write it."""
        try:
            mesh_options = self.read_mesh_options() if export_format.uses_mesh_options else MeshOptions()
        except InputError as error:
            self._notifier.show_error(error)
            return
        if path := self._choose_target(export_format):
            work = partial(_try_export, self._state.snapshot.project, export_format, path, mesh_options)
            self._jobs.submit(_EXPORT, work, lambda result: self._on_export_tried(*result))

    def _on_export_tried(self, export: PlannedExport, unconfirmed_paths: list[Path]) -> None:
        if not unconfirmed_paths:
            self._show_result(export)
        elif self._dialogs.confirm_replace(unconfirmed_paths):
            self._jobs.submit(_EXPORT, partial(write_export, export), lambda _: self._show_result(export))

    def _show_result(self, export: PlannedExport) -> None:
        self._notifier.show_status(" ".join(export.sentences))
        if export.warnings:
            # The status bar cuts off a long message, and no panel shows the mesher's diagnostics.
            self._notifier.show_error(VesselWallError(" ".join(["The meshes were written.", *export.warnings])))

    def _choose_target(self, export_format: ExportFormat) -> Path | None:
        title = export_format.title
        if export_format.file_suffix:
            return self._dialogs.choose_save_path(
                f"Export the {title}", title.capitalize(), self._state.stack, export_format.file_suffix
            )
        return self._dialogs.choose_directory(f"Export the {title} to a folder")


def _try_export(
    project: Project, export_format: ExportFormat, target: Path, mesh_options: MeshOptions, progress: Progress
) -> tuple[PlannedExport, list[Path]]:
    """Plan the export, and return it with the existing files that need a confirmation. If there are none, write it.

    The file dialog has asked about `target` itself, but not about the files beside it or in it.
    """
    export = plan_export(project, {export_format.name: target}, mesh_options, progress, overwrite=True)
    unconfirmed_paths = [path for path in export.list_affected_paths() if path != target]
    if not unconfirmed_paths:
        write_export(export, progress)
    return export, unconfirmed_paths
