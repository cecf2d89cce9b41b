"""Adapting the detector to labeled vessels."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import pad

from core.geometry.frames import normalize_vectors
from core.imaging.pyramid import Pyramid
from core.nn.detector import AXIS_STRIDE, STRIDE, Detector
from core.synthetic.sampling import Bounds, sample_log_uniform
from core.training.detector_examples import (
    DEFAULT_DETECTOR_LOSS_PARAMETERS,
    DetectorExamples,
    compute_axis_targets,
    compute_detector_loss,
)
from core.training.ground_truth_volume import GroundTruthVolume
from core.training.optimization import TrainingSchedule, fit_network
from core.utils.arrays import Floats, Ints
from core.utils.progress import Progress


@dataclass(frozen=True, kw_only=True)
class DetectorFineTuningParameters:
    steps_per_border_step: float = 0.25
    """The number of steps, relative to that of the emission network."""
    batch_size: int = 4
    learning_rate_scale: float = 0.25
    """The learning rates, relative to those of pretraining."""
    radius_cells: Bounds = (2, 11)
    """The radius of the lumen in an example."""
    side_cells: int = 3 * STRIDE
    """The height and width of an example. It is `STRIDE` long."""
    labeled_margin_radii: float = 0.4
    """Labels hold this far beyond the outer border. Further out, there may be other vessels, which have none."""


DEFAULT_DETECTOR_FINE_TUNING_PARAMETERS = DetectorFineTuningParameters()


def fine_tune_detector(
    detector: Detector,
    truths: Sequence[GroundTruthVolume],
    border_step_count: int,
    progress: Progress,
    parameters: DetectorFineTuningParameters = DEFAULT_DETECTOR_FINE_TUNING_PARAMETERS,
) -> Detector:
    """Return a copy of `detector` that has learned the labeled sections of `truths`, which are image planes."""
    rng = np.random.default_rng(0)
    pyramids = [Pyramid(replace(truth.volume, axis=0)) for truth in truths]
    axes = np.array([truth.volume.axis for truth in truths])

    def compute_batch_loss(network: Detector, device: str) -> Tensor:
        # The examples of a batch must have one shape, and therefore one axis.
        indices = rng.choice(np.flatnonzero(axes == rng.choice(axes)), parameters.batch_size).tolist()
        examples = [sample_labeled_example(truths[index], pyramids[index], rng, parameters) for index in indices]
        batch = DetectorExamples(*(torch.cat(tensors).to(device) for tensors in zip(*examples, strict=True)))
        return compute_detector_loss(network, batch)

    step_count = max(1, round(parameters.steps_per_border_step * border_step_count))
    schedule = TrainingSchedule(
        step_count=step_count,
        batch_size=parameters.batch_size,
        learning_rate_scale=parameters.learning_rate_scale,
        warmup_step_count=1 + step_count // 10,
    )
    return fit_network(detector, compute_batch_loss, schedule, "Learning the lumen", progress)


def sample_labeled_example(
    truth: GroundTruthVolume,
    pyramid: Pyramid,
    rng: np.random.Generator,
    parameters: DetectorFineTuningParameters = DEFAULT_DETECTOR_FINE_TUNING_PARAMETERS,
) -> DetectorExamples:
    """Return one example around a random labeled section of `truth`, at a random scale. `pyramid` is its volume's."""
    tube = truth.tube
    section = truth.sample_section_index(rng)
    radius_px = float(tube.radii[0, section].mean())
    level = pyramid.create_level(max(1, radius_px / sample_log_uniform(rng, *parameters.radius_cells)))
    shape = np.where(np.arange(3) == truth.volume.axis, STRIDE, parameters.side_cells)
    center = level.to_cell_coordinates(truth.compute_centers(tube.positions_px[section]))
    start = np.rint(center - shape * rng.uniform(0.3, 0.7, 3)).astype(int).clip(0, (level.shape - shape).clip(0))
    stop = np.minimum(start + shape, level.shape)
    padding = [side for size in (shape - (stop - start))[::-1].tolist() for side in (0, size)]
    image, valid = (pad(block, padding)[None, None] for block in pyramid.read_block(level, start, stop))

    def locate_cells(stride: int) -> tuple[Floats, Floats]:
        """Return the (z, y, x, 3) stack coordinates of a grid of `stride`, and their nearest labeled axial position."""
        cells: Ints = np.moveaxis(np.indices((shape // stride).tolist()), 0, -1)
        points_px = level.to_stack_coordinates(
            start + np.minimum(stride * cells + (stride - 1) / 2, stop - start - 0.5)
        )
        return points_px, points_px[..., truth.volume.axis].clip(*tube.positions_px[[0, -1]])

    points_px, positions_px = locate_cells(1)
    inner_distance_px, outer_distance_px = tube.compute_border_distances(*truth.pose.to_specimen(points_px))
    lumen = (0.5 - inner_distance_px / level.cell_px).clip(0, 1)
    axial_reach_px = max(level.spacing_px[truth.volume.axis], truth.volume.spacing[0]) / 2 + 1e-6
    is_labeled = abs(points_px[..., truth.volume.axis] - positions_px) <= axial_reach_px
    is_labeled &= outer_distance_px < parameters.labeled_margin_radii * radius_px + level.cell_px

    axis_channels = _compute_axis_channels(truth, *locate_cells(AXIS_STRIDE), level.spacing_px, level.cell_px)
    lumen, is_labeled = (torch.tensor(field[None, None], dtype=torch.float32) for field in (lumen, is_labeled))
    return DetectorExamples(image, valid, lumen, is_labeled, axis_channels)


def _compute_axis_channels(
    truth: GroundTruthVolume, points_px: Floats, positions_px: Floats, spacing_px: Floats, cell_px: float
) -> Tensor:
    """Return the targets at the (z, y, x, 3) `points_px`, from the sections at the (z, y, x) `positions_px`."""
    tube = truth.tube
    offsets_px = truth.compute_centers(positions_px) - points_px
    offsets_px[..., truth.volume.axis] = 0
    axis_distances_px = np.linalg.norm(offsets_px, axis=-1)
    inner_distance_px, _ = tube.compute_border_distances(*truth.pose.to_specimen(points_px))
    section_radii_px = np.sqrt(np.square(tube.radii).mean(-1))
    inner_radius_px, outer_radius_px = (np.interp(positions_px, tube.positions_px, radii) for radii in section_radii_px)
    # The centers of labeled sections are noisy, so the tangent is taken over a diameter.
    chords_px = truth.compute_centers(positions_px + inner_radius_px) - truth.compute_centers(
        positions_px - inner_radius_px
    )
    fields = {
        "offset": offsets_px / spacing_px,
        "tangent": normalize_vectors(chords_px),
        "relative_distance": axis_distances_px / (axis_distances_px - inner_distance_px).clip(1e-3),
        "radius": inner_radius_px / cell_px,
        "thickness": (outer_radius_px - inner_radius_px).clip(0) / cell_px,
        "has_bright_lumen": np.array(float(truth.has_bright_lumen)),
    }
    tensors = {name: torch.tensor(values[None], dtype=torch.float32) for name, values in fields.items()}
    return compute_axis_targets(**tensors, parameters=DEFAULT_DETECTOR_LOSS_PARAMETERS)
