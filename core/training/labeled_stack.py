"""A stack with ground truth, and its labeled sections in the form that the trainers read."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np
from scipy.ndimage import distance_transform_edt

from core.domain.channels import ChannelSelection
from core.domain.ground_truth import GroundTruthContours, extract_border_masks
from core.domain.settings import Settings
from core.domain.stack import Stack
from core.geometry import contours
from core.imaging.artifact_correction import correct_channels
from core.imaging.volume import VolumeView
from core.segmentation.published.axial_centerline import AxialCenterline
from core.utils.arrays import Ints, Points
from core.utils.progress import Progress, scale_progress


@dataclass(frozen=True)
class LabeledRun:
    """Labeled sections in consecutive image planes."""

    centerline: AxialCenterline
    borders: Points
    """(section, border, point) in px."""


@dataclass(frozen=True)
class LabeledStack:
    """The input of training and validation. Any number of the stack's planes may be labeled."""

    stack: Stack
    channels: ChannelSelection
    ground_truth: GroundTruthContours
    _runs_by_diffusion: dict[bool, list[LabeledRun]] = field(default_factory=dict)

    @cached_property
    def volume(self) -> VolumeView:
        """The corrected sum of `channels`, viewed along the axis of the labels."""
        [corrected] = correct_channels(self.stack, self.channels.merged)
        return VolumeView.from_stack(self.stack, corrected.image, self.ground_truth.axis)

    def select_sections(self, sections: slice) -> LabeledStack:
        """Keep only `sections` of the labeled sections. The image and the label volume stay whole."""
        truth = self.ground_truth
        selected_truth = replace(truth, plane_indices=truth.plane_indices[sections], borders=truth.borders[sections])
        return LabeledStack(self.stack, self.channels, selected_truth)

    def add_seed_from_labels(self, settings: Settings) -> Settings:
        """Return `settings` with the axis of the labels, and with the seed that a user would set.

        That is the voxel of the middle section's lumen that is farthest from the wall.
        """
        truth = self.ground_truth
        plane_index = int(truth.plane_indices[len(truth.plane_indices) // 2])
        lumen_mask, _ = extract_border_masks(truth.labels.take(plane_index, truth.axis))
        wall_distances_px = distance_transform_edt(lumen_mask, self.volume.spacing[1:])
        row_and_column = np.unravel_index(wall_distances_px.argmax(), wall_distances_px.shape)
        z, y, x = np.insert(row_and_column, truth.axis, plane_index).tolist()
        return replace(settings, axis="zyx"[truth.axis], seed_zyx=(z, y, x))

    def get_runs(self, progress: Progress, *, uses_diffusion: bool) -> list[LabeledRun]:
        """Split the labeled sections at every unlabeled plane. With `uses_diffusion`, each run has a diffused volume.

        The result is cached, because a study trains on each stack many times.
        """
        if uses_diffusion not in self._runs_by_diffusion:
            self._runs_by_diffusion[uses_diffusion] = self._create_runs(progress, uses_diffusion=uses_diffusion)
        return self._runs_by_diffusion[uses_diffusion]

    def _create_runs(self, progress: Progress, *, uses_diffusion: bool) -> list[LabeledRun]:
        plane_indices = self.ground_truth.plane_indices
        run_starts = np.flatnonzero(np.diff(plane_indices) > 1) + 1
        sections_by_run = np.split(np.arange(len(plane_indices)), run_starts)
        run_count = len(sections_by_run)
        runs = []
        for index, sections in enumerate(sections_by_run):
            centerline = self._create_centerline(sections)
            if uses_diffusion:
                centerline = centerline.diffuse(scale_progress(progress, index / run_count, (index + 1) / run_count))
            runs.append(LabeledRun(centerline, self.ground_truth.borders[sections]))
        return runs

    def _create_centerline(self, sections: Ints) -> AxialCenterline:
        borders = self.ground_truth.borders[sections]
        return AxialCenterline(
            self.volume,
            self.stack.pixel_um,
            plane_indices=self.ground_truth.plane_indices[sections],
            centers=contours.compute_centroid(borders[:, 0]),
            radii_px=contours.compute_equal_area_radius(borders).mean(1),
            start_section=0,
            has_bright_wall=self._has_bright_wall,
        )

    @cached_property
    def _has_bright_wall(self) -> bool:
        """Whether, in the middle section, the midwall is brighter than the lumen at half its radius."""
        section = len(self.ground_truth.plane_indices) // 2
        plane_index = int(self.ground_truth.plane_indices[section])
        inner, outer = self.ground_truth.borders[section]
        wall_intensities = self.volume.sample_plane(plane_index, (inner + outer) / 2)
        lumen_intensities = self.volume.sample_plane(plane_index, (inner + inner.mean()) / 2)
        return bool(wall_intensities.mean() > lumen_intensities.mean())


def collect_runs(
    labeled_stacks: Sequence[LabeledStack], progress: Progress, *, uses_diffusion: bool
) -> list[LabeledRun]:
    """Return the results of `LabeledStack.get_runs` for all `labeled_stacks`, in order."""
    fraction_per_stack = 1 / len(labeled_stacks)
    runs = []
    for index, labeled in enumerate(labeled_stacks):
        stack_progress = scale_progress(progress, index * fraction_per_stack, (index + 1) * fraction_per_stack)
        runs += labeled.get_runs(stack_progress, uses_diffusion=uses_diffusion)
    return runs


def list_sections(runs: Sequence[LabeledRun]) -> list[tuple[LabeledRun, int]]:
    """Return every section of `runs`, as its run and its index in that run."""
    return [(run, section) for run in runs for section in range(len(run.borders))]


def has_bright_wall_majority(runs: Sequence[LabeledRun]) -> bool:
    """Return whether the wall is brighter than the lumen in at least half of `runs`."""
    return bool(np.mean([run.centerline.has_bright_wall for run in runs]) >= 0.5)
