"""Solving the current section again, to preview changed settings and to show the method's emissions."""

from dataclasses import dataclass

import numpy as np

from app.jobs.debounced_job import DebouncedJob
from app.jobs.queue import JobQueue
from app.state.display_state import DisplayState
from app.state.project_state import ProjectState
from app.worker.process import Worker
from app.worker.tasks import InspectSection
from core.domain.stack import Stack
from core.imaging.reslicing import PolarReslice, interpolate_volume
from core.segmentation.inspection import Inspection
from core.utils.arrays import Floats
from core.utils.progress import Progress


@dataclass(frozen=True)
class InspectionResult:
    section: Inspection
    polar_map: Floats | None
    """(border, row, column): the emissions on the grid of the polar view, if a view shows them."""


class InspectionController(DebouncedJob[InspectionResult]):
    def __init__(self, state: ProjectState, display: DisplayState, jobs: JobQueue, worker: Worker) -> None:
        super().__init__(state, delay_ms=60)
        self._state = state
        self._display = display
        self._foreground_jobs = jobs
        self._worker = worker
        self._shows_emissions = False
        for signal in (state.state_changed, display.section_changed, jobs.busy_changed):
            signal.connect(self._update_request)

    def set_emissions_visible(self, is_visible: bool) -> None:
        """While a view shows emissions or rays, the section is solved even if no setting has changed."""
        self._shows_emissions = is_visible
        self._update_request()

    def _update_request(self) -> None:
        segment = self._state.selected_segment
        shows_emissions = self._shows_emissions
        is_needed = shows_emissions or self._state.has_changed_settings
        if not (segment and is_needed) or self._foreground_jobs.is_busy or self._display.is_provisional:
            self.request(None)
            return
        stack = self._state.stack
        draft = self._state.draft
        section = self._display.section

        def inspect_section(progress: Progress) -> InspectionResult:
            inspection = self._worker.run(InspectSection(segment, section), stack, draft, progress)
            if not shows_emissions:
                return InspectionResult(inspection, None)
            return InspectionResult(inspection, _sample_polar_map(inspection, PolarReslice(segment, section), stack))

        self.request(inspect_section)


def _sample_polar_map(inspection: Inspection, reslice: PolarReslice, stack: Stack) -> Floats:
    """Return the likelihoods on the grid of `reslice`, with zeros outside `stack`."""
    voxels = reslice.to_stack_coordinates(reslice.grid) / stack.get_spacing_um()
    is_in_stack = np.isfinite(interpolate_volume(stack.image[0], voxels, 0))
    likelihood = inspection.sample_likelihood(reslice.to_section_coordinates(reslice.grid))
    return np.where(is_in_stack, likelihood, 0)
