"""The interface between the exporter and a format. `core.export.registry` registers the formats."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from pkgutil import resolve_name
from typing import Any

from core.domain.project import Project
from core.export.earlier_exports import FileTest
from core.export.mesh_options import MeshOptions
from core.export.registry import ExportFormat
from core.utils.progress import Progress


@dataclass(eq=False)
class ExportRequest:
    """The inputs of one export, which all its planners share."""

    project: Project
    """It has at least one segment."""
    targets: Mapping[ExportFormat, Path]
    """The file or directory of each requested format, in the order of the registry."""
    mesh_options: MeshOptions
    progress: Progress
    """That of the current phase, planning or writing, so a `PlannedFile.write` must read it when it is called."""
    _results: dict[object, Any] = field(default_factory=dict, init=False)

    def get_or_compute[T](self, compute: Callable[[ExportRequest], T]) -> T:
        """Return `compute(self)`, which is evaluated once however many formats need it."""
        if compute not in self._results:
            self._results[compute] = compute(self)
        return self._results[compute]


@dataclass(frozen=True)
class PlannedFile:
    path: Path
    write: Callable[[Path], object]
    """Writes the contents to a temporary path, which replaces `path` once every file has been written."""
    is_earlier_export: FileTest
    """Distinguishes an existing file that may be replaced from one of the user's own."""


@dataclass(frozen=True)
class ExportPlan:
    files: Sequence[PlannedFile] = ()
    notes: Sequence[str] = ()
    """Sentences for the user, such as which files are omitted and why."""
    warnings: Sequence[str] = ()
    """Sentences for the diagnostics that arose in planning, which the segments do not have."""
    stale_paths: Sequence[Path] = ()
    """The files of an earlier export to the same target. Those that are not written again are removed."""


type Planner = Callable[[ExportRequest, ExportFormat], ExportPlan]
"""Lists the files of a format, whose target is `request.targets[export_format]`. It writes nothing, and leaves costly
work to `PlannedFile.write` unless the list of files depends on it."""


def load_planner(export_format: ExportFormat) -> Planner:
    """Import the planner of `export_format`."""
    return resolve_name(export_format.planner)
