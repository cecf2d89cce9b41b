"""The section view: the current cross section in Cartesian coordinates."""

from typing import override

import numpy as np
from PySide6.QtCore import QSignalBlocker
from PySide6.QtWidgets import QLabel

from app.controllers.context import AppContext
from app.views.base_view import create_slider
from app.views.contour_preview import ContourPreview
from app.views.reslice_view import ResliceImage
from app.views.section_views.base import BaseSectionView
from app.widgets.messages import format_for_window
from core.domain.segment import VesselSegment
from core.imaging.reslicing import CrossSectionReslice
from core.measurement.sections import measure_sections
from core.utils.errors import VesselWallError


class SectionView(BaseSectionView[CrossSectionReslice]):
    """Displays the current section in true proportions. It has the section slider, and accepts contour points."""

    def __init__(self, context: AppContext) -> None:
        super().__init__("Section", context, "Each section will show here")
        self.plot.setAspectLocked()
        self.plot.invertY()
        self.slider = create_slider("Move along the vessel (, and .).")
        self._position_label = QLabel()
        self._contour_preview = ContourPreview(self.canvas, context.contour_tool)
        self.build_layout(self.canvas, self.slider, self._position_label)
        self.slider.valueChanged.connect(self._display.set_section)
        self._context.contour_tool.changed.connect(self._draw_contour_preview)

    @override
    def _create_reslice(self, segment: VesselSegment) -> CrossSectionReslice:
        return CrossSectionReslice(segment, self._display.section)

    @override
    def draw(self, sampled_image: ResliceImage | None = None) -> None:
        super().draw(sampled_image)
        self._update_slider()
        self._draw_contour_preview()

    def _update_slider(self) -> None:
        section_count = len(self._display.displayed_segment or ())
        section = self._display.section
        self.slider.setEnabled(section_count > 0)
        with QSignalBlocker(self.slider):
            self.slider.setMaximum(max(section_count - 1, 0))
            self.slider.setValue(section)
        self._position_label.setText(f"{section + 1} of {section_count}" if section_count else "")
        longest_text = f"{section_count} of {section_count}"
        self._position_label.setMinimumWidth(self.fontMetrics().horizontalAdvance(longest_text))

    @override
    def _draw_inspection(self) -> None:
        """Also set the caption to the section's flags and the preview's status."""
        super()._draw_inspection()
        if not self.reslice or self._display.is_provisional:
            return
        flags = measure_sections(self.reslice.segment)["flags"][self.reslice.section]
        lines = [str(flags)]
        if self._state.has_changed_settings:
            lines.append(self._format_preview_status())
        capitalized_lines = [line[0].upper() + line[1:] for line in lines if line]
        self.canvas.set_text(caption="\n".join(capitalized_lines))

    def _format_preview_status(self) -> str:
        inspection = self._context.inspection
        if inspection.result:
            return "White: with the new settings"
        if inspection.is_busy:
            return "Previewing…"
        if isinstance(inspection.error, VesselWallError):
            return format_for_window(inspection.error)
        return "No preview"

    def _draw_contour_preview(self) -> None:
        if not self.reslice:
            return
        frames = self.reslice.segment.frames[[self.reslice.section]]
        self._contour_preview.draw(
            _get_plane_key(self.reslice), lambda points_um: frames.project(points_um[None])[0][0]
        )

    @override
    def _on_clicked(self, position: complex) -> None:
        contour_tool = self._context.contour_tool
        if contour_tool.borders and self.reslice:
            [point_um] = self.reslice.to_stack_coordinates(np.array([position]))
            contour_tool.add_point(_get_plane_key(self.reslice), point_um)
        super()._on_clicked(position)


def _get_plane_key(reslice: CrossSectionReslice) -> tuple[VesselSegment, int]:
    """Return the value by which the contour tool identifies the plane of `reslice`."""
    return reslice.segment, reslice.section
