"""Opening a stack, a project or the demo, with the questions that this may need."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from functools import partial
from pathlib import Path

from PySide6.QtCore import QObject, Signal

from app.controllers.common import precompute_measurements
from app.dialogs.prompts import Dialogs
from app.jobs.queue import OPEN_FILE, JobKind, JobQueue
from app.state.project_state import ProjectFile, ProjectState
from core.domain.project import Project
from core.domain.stack import Stack, StackSource
from core.io.atomic import get_file_signature
from core.io.project_file import is_project, load_project
from core.io.stack_file import StackInfo, describe_stack, list_series, read_stack
from core.io.stack_formats import STACK_FORMAT_BY_SUFFIX
from core.utils.arrays import Pixels
from core.utils.errors import AxesError, InputError
from core.utils.progress import Progress

_READ_STACK = JobKind("Reading")
_MAKE_DEMO = JobKind("Making a synthetic vessel")
_MIN_BYTES_TO_OFFER_CROP = 2**30

type _Probe = tuple[Project, ProjectFile] | StackSource | list[tuple[StackInfo, Pixels] | InputError] | AxesError
"""A loaded project, a stack that can be read without a question, the series to choose from, or unnamed axes."""


class OpenController(QObject):
    demo_opened = Signal()
    _reading_started = Signal(Stack)

    def __init__(
        self,
        state: ProjectState,
        jobs: JobQueue,
        dialogs: Dialogs,
        resolve_unsaved_changes: Callable[[Callable[[], object]], None],
    ) -> None:
        """`resolve_unsaved_changes` calls its argument once the open project may be closed."""
        super().__init__(state)
        self._state = state
        self._jobs = jobs
        self._dialogs = dialogs
        self._resolve_unsaved_changes = resolve_unsaved_changes
        self._reading_started.connect(state.show_partial_stack)
        jobs.failed.connect(state.discard_partial_stack)

    def choose_file(self) -> None:
        patterns = " ".join(f"*{suffix}" for suffix in STACK_FORMAT_BY_SUFFIX)
        if path := self._dialogs.choose_file("Open a stack or a project", f"Stacks and projects ({patterns})"):
            self.open_path(path)

    def choose_directory(self) -> None:
        if path := self._dialogs.choose_directory("Open a folder of slices or an OME-Zarr image"):
            self.open_path(path)

    def open_path(self, path: Path) -> None:
        self._resolve_unsaved_changes(lambda: self._open_source(StackSource(path)))

    def open_demo(self) -> None:
        self._resolve_unsaved_changes(lambda: self._jobs.submit(_MAKE_DEMO, _make_demo_project, self._on_demo_made))

    def _on_demo_made(self, project: Project) -> None:
        self._state.open(project)
        self.demo_opened.emit()

    def _open_source(self, source: StackSource) -> None:
        self._dialogs.current_directory = source.path.absolute().parent
        self._jobs.submit(OPEN_FILE, partial(_probe_source, source), partial(self._on_probed, source))

    def _on_probed(self, source: StackSource, probe: _Probe) -> None:
        match probe:
            case tuple():
                self._state.open(*probe)
            case StackSource():
                self._read_stack(probe)
            case list():
                if chosen_source := self._dialogs.choose_series(source, probe):
                    self._read_stack(chosen_source)
            case AxesError():
                if axes := self._dialogs.prompt_axes(probe):
                    self._open_source(replace(source, axes=axes))

    def _read_stack(self, source: StackSource) -> None:
        self._jobs.submit(
            _READ_STACK, lambda progress: read_stack(source, progress, self._reading_started.emit), self._on_stack_read
        )

    def _on_stack_read(self, stack: Stack) -> None:
        project = Project(stack)
        self._state.open(project)
        if z_factor := self._dialogs.choose_z_factor(stack):
            self._state.commit_project("the voxel size", project.with_calibration(stack.voxel_size_um, z_factor))


def _make_demo_project(progress: Progress) -> Project:
    # The phantom generator imports SciPy, which would slow the window's start.
    from core.synthetic.demo import make_demo_stack

    return Project(make_demo_stack())


def _probe_source(source: StackSource, progress: Progress) -> _Probe:
    path = source.path
    if is_project(path):
        file = ProjectFile(path.absolute(), get_file_signature(path))
        return precompute_measurements(load_project(path, progress)), file
    # If the first series is refused, another may still be readable.
    with suppress(InputError):
        info = describe_stack(source)
        if info.series_count == info.timepoint_count == 1 and info.byte_count < _MIN_BYTES_TO_OFFER_CROP:
            return source
    entries = list_series(source, progress)
    errors = [entry for entry in entries if isinstance(entry, InputError)]
    if len(errors) < len(entries):
        return entries
    if isinstance(errors[0], AxesError):
        return errors[0]
    raise errors[0]
