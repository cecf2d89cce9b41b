"""The open project, the draft for the next search, the selected segment, and their undo stack."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import override

from PySide6.QtCore import QObject, Signal
from PySide6.QtGui import QUndoCommand, QUndoStack

from app.state.snapshot import Snapshot
from core.domain.annotations import ContourAnnotation
from core.domain.channels import ChannelSelection
from core.domain.checkpoint import Checkpoint
from core.domain.project import Project
from core.domain.run import RunConfig
from core.domain.segment import VesselSegment
from core.domain.settings import Settings
from core.domain.stack import Stack
from core.io.atomic import FileSignature
from core.utils.arrays import Pixels, Triple
from core.utils.errors import InputError

_UNDO_LIMIT = 100


@dataclass(frozen=True)
class ProjectFile:
    """A project file as it was when this window last opened or saved it."""

    path: Path
    signature: FileSignature | None


@dataclass
class _Document:
    """Everything that belongs to one opened stack or project."""

    snapshot: Snapshot
    saved_project: Project | None
    """The project as it was opened or saved. None for recovered work."""
    file: ProjectFile | None
    file_image: Pixels
    """The image that `file` holds."""
    checkpoints_by_method: dict[str, Checkpoint | None] = field(default_factory=dict)
    """The checkpoint that each method last had in the draft, which returns when that method is chosen again."""


class _SnapshotCommand(QUndoCommand):
    def __init__(self, text: str, before: Snapshot, after: Snapshot, apply: Callable[[Snapshot], None]) -> None:
        super().__init__(text)
        self._before = before
        self._after = after
        self._apply = apply

    @override
    def undo(self) -> None:
        self._apply(self._before)

    @override
    def redo(self) -> None:
        self._apply(self._after)


class ProjectState(QObject):
    """Once a project is open, `commit` is the only way to change it, so every change can be undone."""

    closing = Signal()
    """Another stack is about to replace this one."""
    snapshot_changed = Signal(object)
    """Carries the previous snapshot, or None after opening. It precedes the signals below."""
    opened = Signal()
    restored = Signal()
    """Reading a stack has failed, and the previous project is open again. It follows `opened`."""
    image_changed = Signal()
    """The stack, its calibration or the draft's channels have changed."""
    settings_changed = Signal()
    segments_changed = Signal()
    """The project or the selected segment has changed."""
    state_changed = Signal()
    """Follows each of the above but `closing` and `restored`, and saving."""

    def __init__(self, parent: QObject | None = None) -> None:
        super().__init__(parent)
        self.undo_stack = QUndoStack(self, undoLimit=_UNDO_LIMIT)
        self._document: _Document | None = None
        self._partial_document: _Document | None = None
        """Shown instead of `_document` while a stack is being read."""

    @property
    def _active(self) -> _Document:
        document = self._partial_document or self._document
        assert document, "no project is open"
        return document

    @property
    def is_open(self) -> bool:
        return bool(self._partial_document or self._document)

    @property
    def is_loading(self) -> bool:
        return self._partial_document is not None

    @property
    def snapshot(self) -> Snapshot:
        """Requires `is_open`, as `stack` does."""
        return self._active.snapshot

    @property
    def stack(self) -> Stack:
        return self.snapshot.project.stack

    @property
    def project(self) -> Project | None:
        return self.snapshot.project if self.is_open else None

    @property
    def draft(self) -> RunConfig:
        return self.snapshot.draft if self.is_open else RunConfig()

    @property
    def selected_segment(self) -> VesselSegment | None:
        return self.snapshot.segment if self.is_open else None

    @property
    def segments(self) -> tuple[VesselSegment, ...]:
        return self.snapshot.project.segments if self.is_open else ()

    @property
    def annotations(self) -> tuple[ContourAnnotation, ...]:
        return self.snapshot.project.annotations if self.is_open else ()

    @property
    def spacing_um(self) -> Triple | None:
        """None if no stack is open, or its voxel size is unknown."""
        try:
            return self.stack.get_spacing_um() if self.is_open else None
        except InputError:
            return None

    @property
    def file(self) -> ProjectFile | None:
        """Where saving writes to. A cropped stack has no file, so that saving it cannot replace the whole one."""
        if self.is_open and self._active.file_image is self.stack.image:
            return self._active.file
        return None

    @property
    def is_modified(self) -> bool:
        """`QUndoStack.isClean` cannot tell this, because changes to the draft are undone too but are not saved."""
        return self.is_open and self.project is not self._active.saved_project

    @property
    def has_changed_settings(self) -> bool:
        return self.is_open and self.snapshot.has_changed_settings

    @property
    def is_out_of_date(self) -> bool:
        """Whether a new search would give another result for the selected segment."""
        segment = self.selected_segment
        return bool(segment and (segment.is_stale or self.snapshot.has_changed_seed or self.has_changed_settings))

    def get_project_to_save(self) -> Project:
        """Return the project. One without segments has no runs, and records the draft instead."""
        project = self.snapshot.project
        return project if project.segments else project.with_preset(self.draft)

    def open(self, project: Project, file: ProjectFile | None = None, *, is_modified: bool = False) -> None:
        """Replace the open project by `project`, which was read from `file`, and clear the undo stack."""
        self.closing.emit()
        saved_project = None if is_modified else project
        self._document = _Document(Snapshot.from_project(project), saved_project, file, project.stack.image)
        self._partial_document = None
        self.undo_stack.clear()
        self._emit_opened()

    def show_partial_stack(self, stack: Stack) -> None:
        """Show a `stack` that is still being read, until `open` or `discard_partial_stack` is called."""
        self.closing.emit()
        project = Project(stack)
        self._partial_document = _Document(Snapshot.from_project(project), project, None, stack.image)
        self._emit_opened()

    def discard_partial_stack(self) -> None:
        if self._partial_document:
            self._partial_document = None
            self._emit_opened()
            self.restored.emit()

    def mark_saved(self, file: ProjectFile) -> None:
        """Record that the present project has been written to `file`."""
        document = self._active
        document.saved_project = self.project
        document.file = file
        document.file_image = self.stack.image
        self.state_changed.emit()

    def commit(self, text: str, snapshot: Snapshot) -> None:
        """Change to `snapshot` as one undo step. `text` completes "Undo …"."""
        self.undo_stack.push(_SnapshotCommand(text, self.snapshot, snapshot, self._apply))

    def commit_project(self, text: str, project: Project) -> None:
        """Commit `project`, keeping the draft and the selection."""
        self.commit(text, replace(self.snapshot, project=project))

    def set_settings(self, settings: Settings) -> None:
        checkpoint = self.draft.checkpoint
        if settings.method != self.draft.settings.method:
            checkpoint = self._active.checkpoints_by_method.get(settings.method)
        self._commit_draft("a setting", replace(self.draft, settings=settings, checkpoint=checkpoint))

    def set_channels(self, channels: ChannelSelection) -> None:
        self._commit_draft("the channels", replace(self.draft, channels=channels))

    def set_checkpoint(self, checkpoint: Checkpoint | None) -> None:
        """Use `checkpoint` and its method for the next search. None selects the method's default."""
        settings = self.draft.settings.with_method(checkpoint.method) if checkpoint else self.draft.settings
        self._commit_draft("the model", replace(self.draft, settings=settings, checkpoint=checkpoint))

    def select_segment(self, segment_id: int) -> None:
        """Select another segment, whose inputs become the draft. The project does not change."""
        if segment_id != self.snapshot.segment_id:
            self._apply(Snapshot.from_selection(self.snapshot.project, segment_id))

    def _commit_draft(self, text: str, draft: RunConfig) -> None:
        if draft != self.draft:
            self.commit(text, replace(self.snapshot, draft=draft))

    def _apply(self, snapshot: Snapshot) -> None:
        document = self._active
        previous = document.snapshot
        document.snapshot = snapshot
        document.checkpoints_by_method[previous.draft.settings.method] = previous.draft.checkpoint
        # The undo stack keeps replaced segments alive, and their measurements are several times their own size.
        for segment in set(previous.project.segments) - set(snapshot.project.segments):
            segment.cache.clear()

        self.snapshot_changed.emit(previous)
        if snapshot.project.stack is not previous.project.stack or snapshot.draft.channels != previous.draft.channels:
            self.image_changed.emit()
        if snapshot.draft != previous.draft:
            self.settings_changed.emit()
        if snapshot.project is not previous.project or snapshot.segment_id != previous.segment_id:
            self.segments_changed.emit()
        self.state_changed.emit()

    def _emit_opened(self) -> None:
        self.snapshot_changed.emit(None)
        self.opened.emit()
        self.state_changed.emit()
