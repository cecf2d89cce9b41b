"""What the views show of the project. None of it is saved or undone."""

import numpy as np
from PySide6.QtCore import QObject, Signal

from app.state.project_state import ProjectState
from app.state.redraw_scheduler import RedrawScheduler
from app.state.snapshot import Snapshot
from core.domain.segment import VesselSegment
from core.utils.arrays import Floats, Pixels

_PREVIEW_POINT_STRIDE = 3
"""A preview keeps one border point in this many, which is faster to draw."""


class DisplayState(QObject):
    """The summed image, the current section, the selected sections, and the preview of a running search."""

    section_changed = Signal()
    selection_changed = Signal()
    sections_solved = Signal(VesselSegment)
    """Any thread may emit this, to extend the preview."""
    constraint_solved = Signal(VesselSegment)
    """Any thread may emit this, to show a point constraint's section before its neighbors are solved."""

    def __init__(self, state: ProjectState) -> None:
        super().__init__(state)
        self._state = state
        self.pixels: Pixels = np.zeros((1, 1, 1))
        """(z, y, x): the sum of the draft's channels."""
        self.section = 0
        """The index of the current section in `displayed_segment`."""
        self.redraw_scheduler = RedrawScheduler(self)
        self._selected_sections: slice | None = None
        self._preview: VesselSegment | None = None
        self._section_before_preview = 0
        self._section_before_closing = 0
        self.sections_solved.connect(self._extend_preview)
        state.snapshot_changed.connect(self._on_snapshot_changed)
        state.closing.connect(self._on_closing)
        state.restored.connect(self._on_restored)
        for signal in (state.opened, state.image_changed, state.segments_changed):
            signal.connect(self.redraw_scheduler.draw_all)

    @property
    def displayed_segment(self) -> VesselSegment | None:
        """The preview of a running search, or else the selected segment."""
        return self._preview or self._state.selected_segment

    @property
    def other_segments(self) -> tuple[VesselSegment, ...]:
        selected = self._state.selected_segment
        return tuple(segment for segment in self._state.segments if segment is not selected)

    @property
    def is_provisional(self) -> bool:
        """Whether `displayed_segment` is a preview."""
        return self._preview is not None

    @property
    def selection(self) -> slice:
        """The sections that the user has selected, or else the current one."""
        return self._selected_sections or slice(self.section, self.section + 1)

    def set_section(self, section: int) -> None:
        """Go to `section`, clamped to the segment. Leaving the selected sections deselects them."""
        section = self._clamp_section(section)
        selected = self._selected_sections
        if selected and not selected.start <= section < selected.stop:
            self._selected_sections = None
            self.selection_changed.emit()
        if section != self.section:
            self.section = section
            self.section_changed.emit()

    def select_sections(self, anchor: int, section: int) -> None:
        """Select the sections from `anchor` to `section`, in either order, and go to `section`."""
        first, last = sorted(map(self._clamp_section, (anchor, section)))
        self.set_section(section)
        self._selected_sections = slice(first, last + 1)
        self.selection_changed.emit()

    def extend_selection_backward(self) -> None:
        self.select_sections(self.selection.stop - 1, self.selection.start - 1)

    def extend_selection_forward(self) -> None:
        self.select_sections(self.selection.start, self.selection.stop)

    def discard_preview(self) -> None:
        """Return to the selected segment, after a search has failed."""
        if self._preview:
            self._end_preview()
            self.redraw_scheduler.draw_all()

    def _clamp_section(self, section: int) -> int:
        section_count = len(self.displayed_segment or ())
        return max(0, min(section, section_count - 1))

    def _end_preview(self) -> None:
        self._preview = None
        self.section = self._section_before_preview

    def _on_closing(self) -> None:
        self._section_before_closing = self.section

    def _on_restored(self) -> None:
        self.set_section(self._section_before_closing)

    def _on_snapshot_changed(self, previous: Snapshot | None) -> None:
        self._update_pixels(previous)
        if self._preview:
            self._end_preview()
        segment = self._state.selected_segment
        previous_segment = previous.segment if previous else None
        if not (segment and previous_segment and segment.id == previous_segment.id):
            self._selected_sections = None
            self.section = len(segment) // 2 if segment else 0
        elif len(segment) != len(previous_segment) or segment.run_id != previous_segment.run_id:
            # The sections are numbered anew, so the position in the stack is kept instead of the index.
            position_um: Floats = previous_segment.origin_um[self.section]
            self._selected_sections = None
            self.section = segment.find_nearest_section(position_um)

    def _update_pixels(self, previous: Snapshot | None) -> None:
        state = self._state
        if not state.is_open:
            self.pixels = np.zeros((1, 1, 1))
            return
        channels = state.draft.channels
        if not previous or previous.project.stack.image is not state.stack.image or previous.draft.channels != channels:
            [self.pixels] = channels.merged.sum_images(state.stack)

    def _extend_preview(self, part: VesselSegment) -> None:
        """Attach `part` to the nearer end of the preview, and go to that end."""
        part = part.select_sections(slice(None), slice(None, None, _PREVIEW_POINT_STRIDE))
        preview = self._preview
        if not preview:
            self._section_before_preview = self.section
        parts = [part]
        is_prepended = False
        if preview and not preview.is_stale:
            to_first_um, to_last_um = np.linalg.norm(preview.origin_um[[0, -1]] - part.origin_um[0], axis=1)
            is_prepended = to_first_um < to_last_um
            parts = [part, preview] if is_prepended else [preview, part]
        self._preview = VesselSegment.concatenate(parts)
        self._selected_sections = None
        self.section = 0 if is_prepended else len(self._preview) - 1
        if part.is_stale:
            self.redraw_scheduler.draw_all(only_live=True)
        else:
            self.redraw_scheduler.draw_next_live()
