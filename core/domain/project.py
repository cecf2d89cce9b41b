"""A stack with its segments, the runs that found them, and the user's annotations."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Self

import numpy as np

from core.domain.annotations import ContourAnnotation
from core.domain.checkpoint import Checkpoint
from core.domain.network import VesselNetwork
from core.domain.run import Run, RunConfig
from core.domain.segment import VesselSegment
from core.domain.stack import Stack, VoxelSize
from core.utils.errors import InputError
from core.utils.version import get_program_version


@dataclass(frozen=True, eq=False)
class Project:
    """Immutable: each operation returns a new project, which shares the image and all that is unchanged."""

    stack: Stack
    network: VesselNetwork = field(default_factory=VesselNetwork)
    runs: Mapping[int, Run] = field(default_factory=dict)
    """By id: those that a segment refers to. A project without segments may have one, see `with_preset`."""
    checkpoints: Mapping[str, Checkpoint] = field(default_factory=dict)
    """By `Checkpoint.sha256`: those that a run refers to."""
    annotations: tuple[ContourAnnotation, ...] = ()

    @property
    def segments(self) -> tuple[VesselSegment, ...]:
        """In order of their ids."""
        return tuple(self.network.segments.values())

    @property
    def latest_config(self) -> RunConfig:
        """That of the most recent run, or the default if there is none."""
        return self.get_run_config(max(self.runs)) if self.runs else RunConfig()

    def get_segment(self, segment_id: int) -> VesselSegment:
        return self.network.segments[segment_id]

    def get_run_config(self, run_id: int) -> RunConfig:
        """Return the inputs that repeat the run `run_id`."""
        run = self.runs[run_id]
        checkpoint = self.checkpoints[run.checkpoint_sha256] if run.checkpoint_sha256 else None
        return RunConfig(run.settings, run.channels, checkpoint)

    def with_search_result(self, segment_id: int, segment: VesselSegment, config: RunConfig) -> Self:
        """Record a run of `config`, and store the `segment` that it found as `segment_id`.

        A segment that already has that id is replaced, and passes on its name. Raises `InputError` if `segment` is
        the same vessel as a segment with another id.
        """
        for other in self.segments:
            if other.id != segment_id and segment.overlaps_segment(other):
                raise InputError(
                    f"That is vessel {other.id}, which the project holds already. Put the seed in another."
                )
        if not config.settings.method_spec.has_calibrated_confidence:
            segment = replace(segment, pixel_um=None)
        previous = self.network.segments.get(segment_id, segment)
        project = self._with_run(config)
        segment = replace(segment, id=segment_id, name=previous.name, run_id=max(project.runs))
        return project._with_network(self.network.with_segment(segment))

    def with_segment(self, segment: VesselSegment) -> Self:
        """Replace the segment that has the id of `segment` by this edited version of it."""
        if segment.id not in self.network.segments:
            raise KeyError(segment.id)
        return replace(self, network=self.network.with_segment(segment))

    def without_segment(self, segment_id: int) -> Self:
        return self._with_network(self.network.without_segment(segment_id))

    def with_preset(self, config: RunConfig) -> Self:
        """Record `config` as the only run of a project without segments, so that its file can serve as a preset."""
        assert not self.segments
        return replace(self, runs={}, checkpoints={})._with_run(config)

    def with_calibration(self, voxel_size_um: VoxelSize, z_factor: float | None = None) -> Self:
        """Change the voxel size. Segments and annotations stay on the same voxels."""
        stack = self.stack.with_calibration(voxel_size_um, z_factor)
        if not (self.segments or self.annotations):
            return replace(self, stack=stack)
        factors_zyx = np.divide(stack.get_spacing_um(), self.stack.get_spacing_um())
        network = VesselNetwork.from_segments(segment.rescale_coordinates(factors_zyx) for segment in self.segments)
        annotations = tuple(annotation.rescale_coordinates(factors_zyx) for annotation in self.annotations)
        return replace(self, stack=stack, network=network, annotations=annotations)

    def check_same_stack(self, stack: Stack) -> None:
        """Raise `InputError` unless `stack` has the pixels and the voxel size of the project's stack."""
        has_same_spacing = stack.get_spacing_um() == self.stack.get_spacing_um()
        if not (has_same_spacing and np.array_equal(stack.image, self.stack.image, equal_nan=True)):
            raise InputError(f"The project holds {self.stack.name}, whose image or voxel size differs from this one.")

    def _with_run(self, config: RunConfig) -> Self:
        checkpoints = dict(self.checkpoints)
        sha256 = None
        if config.checkpoint:
            sha256 = config.checkpoint.sha256
            checkpoints[sha256] = config.checkpoint
        run = Run(config.settings, config.channels, sha256, get_program_version())
        run_id = max(self.runs, default=0) + 1
        return replace(self, runs={**self.runs, run_id: run}, checkpoints=checkpoints)

    def _with_network(self, network: VesselNetwork) -> Self:
        """Replace the network, and drop the runs and checkpoints that are no longer referred to."""
        runs = {segment.run_id: self.runs[segment.run_id] for segment in network.segments.values()}
        hashes = {run.checkpoint_sha256 for run in runs.values()}
        checkpoints = {sha256: checkpoint for sha256, checkpoint in self.checkpoints.items() if sha256 in hashes}
        return replace(self, network=network, runs=runs, checkpoints=checkpoints)
