"""The immutable value that the undo stack switches between."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from core.domain.project import Project
from core.domain.run import RunConfig
from core.domain.segment import VesselSegment
from core.domain.stack import Stack
from core.utils.arrays import Triple, as_triple


@dataclass(frozen=True)
class Snapshot:
    """Snapshots share the image and all other unchanged parts, so an undo step takes little memory."""

    project: Project
    draft: RunConfig
    """The inputs of the next search. The window holds them nowhere else."""
    segment_id: int | None = None
    """The selected segment, which edits apply to and the next search replaces. None if there are no segments."""
    selection_seed_zyx: Triple | None = None
    """The seed that selecting the segment put into the draft, if the seed of its run does not lie in it.

    It is stored because an edit can move the segment's center, from which it was computed.
    """

    @classmethod
    def from_project(cls, project: Project) -> Self:
        """Select the segment of the most recent run, with the inputs of that run as the draft."""
        if not project.segments:
            return cls(project, project.latest_config)
        segment = max(project.segments, key=lambda segment: (segment.run_id, segment.id))
        if len(project.segments) > 1:
            return cls.from_selection(project, segment.id)
        return cls(project, project.get_run_config(segment.run_id), segment.id)

    @classmethod
    def from_selection(cls, project: Project, segment_id: int) -> Self:
        """Select `segment_id`. The draft is its run's inputs, with a seed that finds this segment and no other."""
        segment = project.get_segment(segment_id)
        draft = project.get_run_config(segment.run_id)
        if _contains_seed(segment, project.stack, draft.settings.seed_zyx):
            return cls(project, draft, segment_id)
        seed_zyx = _get_central_voxel(segment, project.stack)
        return cls(project, draft.with_seed(seed_zyx), segment_id, seed_zyx)

    @property
    def segment(self) -> VesselSegment | None:
        return None if self.segment_id is None else self.project.get_segment(self.segment_id)

    @property
    def has_changed_settings(self) -> bool:
        """Whether the draft would solve a section of the selected segment differently from its run."""
        segment = self.segment
        return bool(segment and not self.draft.has_same_solver(self.project.get_run_config(segment.run_id)))

    @property
    def has_changed_seed(self) -> bool:
        """Whether the user has moved the seed since the selected segment was found or selected."""
        segment = self.segment
        if not segment:
            return False
        run_seed_zyx = self.project.runs[segment.run_id].settings.seed_zyx
        return self.draft.settings.seed_zyx not in (run_seed_zyx, self.selection_seed_zyx or run_seed_zyx)

    @property
    def has_seed_outside_segment(self) -> bool:
        """Whether the user has moved the seed to a voxel outside the selected segment."""
        segment = self.segment
        seed_zyx = self.draft.settings.seed_zyx
        if not (segment and seed_zyx and self.has_changed_seed):
            return False
        return not _contains_seed(segment, self.project.stack, seed_zyx)


def _contains_seed(segment: VesselSegment, stack: Stack, seed_zyx: Triple | None) -> bool:
    return seed_zyx is not None and segment.contains_point(np.multiply(seed_zyx, stack.get_spacing_um()))


def _get_central_voxel(segment: VesselSegment, stack: Stack) -> Triple:
    voxel = np.rint(segment.origin_um[len(segment) // 2] / stack.get_spacing_um())
    return as_triple(voxel.clip(0, np.array(stack.shape_zyx) - 1))
