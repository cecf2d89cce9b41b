"""The intervals of the selected segment that the results refer to: named ranges, sinuses and the flow."""

from collections.abc import Callable
from itertools import count

from app.dialogs.notifier import Notifier
from app.dialogs.prompts import Dialogs
from app.jobs.queue import JobQueue
from app.state.display_state import DisplayState
from app.state.project_state import ProjectState
from core.domain.segment import VesselSegment
from core.editing.intervals import replace_sinus, with_flow, with_range, with_sinuses
from core.utils.errors import InputError


class IntervalController:
    def __init__(
        self, state: ProjectState, display: DisplayState, jobs: JobQueue, dialogs: Dialogs, notifier: Notifier
    ) -> None:
        self._state = state
        self._display = display
        self._jobs = jobs
        self._dialogs = dialogs
        self._notifier = notifier

    def add_named_range(self) -> None:
        """Ask for a name for the selected sections."""
        segment = self._state.selected_segment
        sections = self._display.selection
        used_names = {interval.name for interval in segment.edits.ranges} if segment else set()
        suggestion = next(name for number in count(1) if (name := f"range {number}") not in used_names)
        if range_name := self._dialogs.prompt_name("A name for the marked sections:", suggestion):
            self._commit_edit("naming a range", lambda segment: with_range(segment, range_name, sections))

    def get_current_range_names(self) -> list[str]:
        """Return the names of the ranges that contain the current section."""
        segment = self._display.displayed_segment
        if not segment:
            return []
        names = []
        for interval in segment.edits.ranges:
            sections = segment.find_sections_between(interval.first_um, interval.last_um)
            if sections and sections.start <= self._display.section < sections.stop:
                names.append(interval.name)
        return names

    def remove_range(self) -> None:
        """Remove the newest range that contains the current section."""
        name = self.get_current_range_names()[-1]
        self._commit_edit("removing a range", lambda segment: with_range(segment, name, None))

    def set_sinus(self, sections: slice | None, replaced_sections: slice) -> None:
        """Replace the sinuses that overlap `replaced_sections` by one on `sections`, or by none."""
        self._commit_edit("changing a sinus", lambda segment: replace_sinus(segment, sections, replaced_sections))

    def reset_sinuses(self) -> None:
        self._commit_edit("finding the sinuses", lambda segment: with_sinuses(segment, None))

    def set_flow(self, direction: int) -> None:
        """`direction` is as `VesselSegment.flow_direction` gives it."""
        self._commit_edit("the flow arrow", lambda segment: with_flow(segment, direction))

    def _commit_edit(self, text: str, edit: Callable[[VesselSegment], VesselSegment]) -> None:
        segment = self._state.selected_segment
        if not segment or self._jobs.is_busy:
            # The widget that asked for the edit already shows it.
            self._state.state_changed.emit()
            self._display.redraw_scheduler.draw_all()
            return
        try:
            self._state.commit_project(text, self._state.snapshot.project.with_segment(edit(segment)))
        except InputError as error:
            self._notifier.show_error(error)
