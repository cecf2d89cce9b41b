"""What the published methods share: they solve image planes around an axial centerline."""

from abc import ABC, abstractmethod
from dataclasses import replace

import numpy as np

from core.domain.segment import VesselSegment
from core.segmentation.inspection import Inspection
from core.segmentation.method import OnSections, SearchRequest, ignore_sections
from core.segmentation.published.axial_centerline import AxialCenterline
from core.segmentation.published.centerline_estimation import estimate_axial_centerline
from core.utils.arrays import Floats, Points
from core.utils.progress import Progress, scale_progress


def prepare_centerline(request: SearchRequest, progress: Progress) -> AxialCenterline:
    """Locate the vessel and, if the request says so, diffuse the image around it."""
    centerline = estimate_axial_centerline(
        request.volumes[0], request.pixel_um, request.settings, scale_progress(progress, 0, 0.1), request.centerline_px
    )
    if request.config.uses_diffusion:
        return centerline.diffuse(scale_progress(progress, 0.1, 1))
    return centerline


class PublishedMethod(ABC):
    """Implements `SegmentationMethod` through `solve_sections`."""

    @abstractmethod
    def solve_sections(
        self, request: SearchRequest, centerline: AxialCenterline, progress: Progress, on_sections: OnSections
    ) -> VesselSegment:
        """Return the borders in every plane of `centerline`."""

    def find_segment(self, request: SearchRequest, progress: Progress, on_sections: OnSections) -> VesselSegment:
        centerline = prepare_centerline(request, scale_progress(progress, 0, 0.5))
        return self.solve_sections(request, centerline, scale_progress(progress, 0.5, 1), on_sections)

    def inspect_section(
        self, request: SearchRequest, segment: VesselSegment, section: int, progress: Progress
    ) -> Inspection:
        """Solve the image plane that is nearest to `section`."""
        pixel_um = request.pixel_um
        volume = replace(request.volumes[0], axis=int(abs(segment.frames.normal[section]).argmax()))
        position_px, row_px, column_px = segment.origin_um[section, volume.axis_order] / pixel_um
        plane_index = volume.find_nearest_plane(position_px)
        trellises: list[tuple[Points, Floats]] = []
        centerline = AxialCenterline(
            volume,
            pixel_um,
            plane_indices=np.array([plane_index]),
            centers=np.array([column_px + 1j * row_px]),
            radii_px=np.array([abs(segment.get_contours(section)).mean() / pixel_um]),
            start_section=0,
            has_bright_wall=not segment.appearance.has_bright_lumen,
            on_decoded=lambda states, cost: trellises.append((states, cost)),
        )
        if request.config.uses_diffusion:
            centerline = centerline.diffuse(progress)
        solved = self.solve_sections(request, centerline, progress, ignore_sections)
        states, cost = trellises[-1]
        states_um = volume.frames[[plane_index]].to_stack_coordinates(states[None])[0] * pixel_um
        return Inspection.from_stack_coordinates(
            segment.frames[[section]], solved.get_surfaces()[:, 0], states_um, cost, is_closed=solved.is_closed
        )
