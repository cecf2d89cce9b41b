"""Drawing a section's two borders by clicking points on them."""

from dataclasses import replace

import numpy as np
from PySide6.QtCore import QObject, Signal

from app.controllers.common import validate_draft
from app.dialogs.notifier import Notifier
from app.jobs.queue import JobQueue
from app.state.project_state import ProjectState
from core.domain.annotations import ContourAnnotation
from core.domain.network import VesselNetwork
from core.editing.annotations import add_annotation
from core.utils.arrays import Floats
from core.utils.errors import InputError


class ContourTool(QObject):
    """Collects clicks on one border and then on the other, all in one plane, and commits them as an annotation."""

    changed = Signal()

    def __init__(self, state: ProjectState, jobs: JobQueue, notifier: Notifier) -> None:
        super().__init__(state)
        self._state = state
        self._notifier = notifier
        self.borders: list[list[Floats]] = []
        """The points of each border that has been begun, in stack coordinates. Empty while the tool is inactive."""
        self.plane: object = None
        """The key by which the view that was clicked identifies its plane."""
        for signal in (state.closing, state.image_changed, jobs.busy_changed):
            signal.connect(self.stop)

    @property
    def is_active(self) -> bool:
        return bool(self.borders)

    @property
    def hint(self) -> str:
        border_name = "inner" if len(self.borders) == 1 else "outer"
        return f"Click around the {border_name} border in the Stack or Section view, then press Enter. Esc gives up."

    def toggle(self) -> None:
        if self.is_active:
            self.stop()
        elif validate_draft(self._state, self._notifier):
            self.borders = [[]]
            self.changed.emit()

    def stop(self) -> None:
        if self.is_active:
            self.borders = []
            self.plane = None
            self.changed.emit()

    def add_point(self, plane: object, point_um: Floats) -> None:
        """Append `point_um` to the current border. A click in another `plane` starts again there."""
        if plane != self.plane:
            self.borders = [[]]
            self.plane = plane
        self.borders[-1].append(point_um)
        self.changed.emit()

    def remove_last_point(self) -> None:
        """With no point in the second border, return to the first."""
        if self.borders[-1]:
            self.borders[-1].pop()
        elif len(self.borders) > 1:
            self.borders.pop()
        self.changed.emit()

    def finish_border(self) -> None:
        if len(self.borders[-1]) < 3:
            self._notifier.show_status("A border needs at least three points.")
        elif len(self.borders) == 1:
            self.borders.append([])
            self.changed.emit()
        else:
            self._commit_annotation()

    def _commit_annotation(self) -> None:
        try:
            annotation = ContourAnnotation.from_clicks(*map(np.array, self.borders))
        except InputError as error:
            self._notifier.show_error(error)
            return
        self.stop()
        project = self._state.snapshot.project
        segments, annotations = add_annotation(project.segments, project.annotations, annotation)
        project = replace(project, network=VesselNetwork.from_segments(segments), annotations=annotations)
        self._state.commit_project("an outline", project)
