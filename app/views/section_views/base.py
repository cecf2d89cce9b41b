"""The base class of the views of a single section: stepping between sections, and previews of borders."""

from dataclasses import replace
from typing import override

import numpy as np
from PySide6.QtCore import Qt

from app.controllers.context import AppContext
from app.jobs.debounced_job import DebouncedJob
from app.rendering import colors
from app.views.reslice_view import ResliceImage, ResliceView
from core.domain.segment import VesselSegment
from core.imaging.reslicing import SectionReslice

_PREFETCH_DELAY_MS = 15


class BaseSectionView[T: SectionReslice](ResliceView[T]):
    """Displays the current section, and as a dashed preview the borders that changed settings would give."""

    def __init__(self, title: str, context: AppContext, placeholder: str, **axis_labels: str) -> None:
        super().__init__(title, context, placeholder, **axis_labels)
        self.preview_curve = self.canvas.add_curve(colors.PREVIEW, Qt.PenStyle.DashLine)
        self._prefetch_job: DebouncedJob[ResliceImage] = DebouncedJob(self, delay_ms=_PREFETCH_DELAY_MS)
        self._prefetched_section: int | None = None
        self._display.section_changed.connect(self._on_section_changed)
        self._display.constraint_solved.connect(self._on_constraint_solved)
        self._context.inspection.changed.connect(self._draw_inspection)

    @override
    def draw(self, sampled_image: ResliceImage | None = None) -> None:
        self._prefetch_job.request(None)
        super().draw(sampled_image)
        self._draw_inspection()

    def _draw_inspection(self) -> None:
        """Draw everything that depends on the inspection's result. Subclasses extend this."""
        result = self._context.inspection.result
        polylines = None
        if result and self.reslice and self._state.has_changed_settings:
            polylines = self.reslice.project_borders(result.section.borders, is_closed=result.section.is_closed)
        self.preview_curve.set_polylines(polylines)

    def _on_section_changed(self) -> None:
        previous_reslice = self.reslice
        if not previous_reslice or previous_reslice.segment is not self._display.displayed_segment:
            self.draw_synchronously()
            return
        if self._display.section == self._prefetched_section and self._prefetch_job.result:
            self.draw(self._prefetch_job.result)
        else:
            self.draw_synchronously()
        self._prefetch_next_section(previous_reslice.section)

    def _prefetch_next_section(self, previous_section: int) -> None:
        """After a step of one section from `previous_section`, start sampling the next one in that direction."""
        if not (self.reslice and self._state.spacing_um):
            return
        step = self.reslice.section - previous_section
        next_section = self.reslice.section + step
        self._prefetched_section = next_section
        if abs(step) == 1 and 0 <= next_section < len(self.reslice.segment):
            self._prefetch_job.request(self._create_sampling_task(replace(self.reslice, section=next_section)))

    def _on_constraint_solved(self, solved_section: VesselSegment) -> None:
        """Draw `solved_section`, a segment of one section, while its neighbors are still being solved."""
        reslice = self.reslice
        if not reslice or reslice.segment.find_nearest_section(solved_section.origin_um[0]) != reslice.section:
            return
        frames = reslice.segment.frames[[reslice.section]]
        points_um = solved_section.get_surfaces().swapaxes(0, 1)
        contours = frames.project(points_um)[0][0]
        border_points = reslice.project_borders(contours, is_closed=solved_section.is_closed)
        self._draw_borders(border_points, status=np.zeros(border_points.shape, int))
