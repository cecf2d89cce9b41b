"""Changing the stack itself: its calibration and its extent."""

from app.state.project_state import ProjectState
from app.state.snapshot import Snapshot
from core.domain.project import Project
from core.domain.stack import Region, VoxelSize


class StackController:
    def __init__(self, state: ProjectState) -> None:
        self._state = state

    @property
    def can_crop(self) -> bool:
        """Segments and annotations are in the coordinates of the whole stack, so they rule cropping out."""
        return self._state.is_open and not (self._state.segments or self._state.annotations)

    def set_calibration(self, voxel_size_um: VoxelSize, z_factor: float | None) -> None:
        """Raise `InputError` if a value is invalid."""
        project = self._state.snapshot.project
        if (voxel_size_um, z_factor) != (project.stack.voxel_size_um, project.stack.z_factor):
            self._state.commit_project("the voxel size", project.with_calibration(voxel_size_um, z_factor))

    def crop(self, region: Region) -> None:
        assert self.can_crop
        project = Project(self._state.stack.crop(region))
        self._state.commit("cropping", Snapshot(project, self._state.draft.with_seed(None)))
