"""Fine-tuning the bundled checkpoint of the default method on labeled stacks."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import torch

from core.domain.checkpoint import Checkpoint
from core.domain.enums import Appearance
from core.domain.methods import CNN_GRAPH_CUT
from core.domain.settings import Settings
from core.geometry import contours
from core.imaging.diffusion import DIFFUSION_RADIUS_PX, diffuse_volume
from core.io.checkpoint_file import load_bundled_checkpoint
from core.nn.emission import CONTEXT_SECTION_COUNT
from core.nn.segmentation_networks import SegmentationNetworks
from core.segmentation.detection.detector_loading import load_detector
from core.synthetic.pose import Pose
from core.synthetic.tube import Tube
from core.training.augmentation import augment_image
from core.training.detector_fine_tuning import fine_tune_detector
from core.training.examples import concatenate_examples, sample_examples
from core.training.ground_truth_volume import GroundTruthVolume
from core.training.labeled_stack import LabeledRun, LabeledStack, collect_runs, has_bright_wall_majority
from core.training.optimization import TrainingSchedule, fit_border_networks
from core.training.ray_examples import RayExamples
from core.utils.parallel import map_parallel
from core.utils.progress import Progress, ignore_progress, scale_progress

FINE_TUNING_STEP_COUNT = 600
"""The default of `Settings.training_step_count`."""
_TUBE_ANGLE_COUNT = 256
_THICKNESS_POINT_STRIDE = 4
_SAMPLING_STAGE_NAME = "Drawing examples"


@dataclass(frozen=True, kw_only=True)
class FineTuningParameters:
    """The training set, the schedule, and the calibration of the thickness range."""

    rounds_per_step: float = 0.4
    """The rounds of `sample_examples` for each training step. They are divided evenly among the labeled sections."""
    max_variant_count: int = 12
    """The limit of the images of one run of sections: the original and its augmented copies."""
    max_augmented_voxel_count: int = 12_000_000
    """The limit of the total size of one run's augmented copies."""
    batch_size: int = 32
    """The number of examples in a step."""
    learning_rate_scale: float = 0.4
    """The learning rates, relative to those of pretraining."""
    thickness_percentiles: tuple[float, float] = (1, 99.9)
    """The percentiles of the labeled wall thickness from which its minimum and maximum are derived."""
    thickness_factors: tuple[float, float] = (0.5, 1.5)
    """The factors of those percentiles. They allow for walls that the few labels do not include."""


DEFAULT_FINE_TUNING_PARAMETERS = FineTuningParameters()


def fine_tune_networks(
    labeled_stacks: Sequence[LabeledStack],
    settings: Settings,
    progress: Progress,
    *,
    uses_diffusion: bool,
    parameters: FineTuningParameters = DEFAULT_FINE_TUNING_PARAMETERS,
) -> Checkpoint:
    """The `Trainer` of `CNN_GRAPH_CUT`. The checkpoint also records the labels' appearance and thickness range."""
    step_count = settings.training_step_count or FINE_TUNING_STEP_COUNT
    torch.manual_seed(0)
    # Diffusion is applied later, to the planes that `_create_ground_truth_volume` crops.
    runs = collect_runs(labeled_stacks, ignore_progress, uses_diffusion=False)
    appearance = Appearance.BRIGHT if has_bright_wall_majority(runs) else Appearance.DARK
    section_count = sum(len(run.borders) for run in runs)
    rounds_per_section = parameters.rounds_per_step * step_count / section_count

    truths = [_create_ground_truth_volume(run, appearance) for run in runs]

    def sample_run(run_index: int) -> list[RayExamples]:
        run = runs[run_index]
        truth = truths[run_index]
        if uses_diffusion:
            truth = replace(truth, volume=diffuse_volume(truth.volume))
        round_count = max(1, round(rounds_per_section * len(run.borders)))
        return _sample_augmented_examples(truth, round_count, np.random.default_rng(run_index), parameters)

    batches = []
    progress(0, _SAMPLING_STAGE_NAME)
    for completed_count, run_batches in enumerate(map_parallel(sample_run, range(len(runs))), 1):
        progress(0.2 * completed_count / len(runs), _SAMPLING_STAGE_NAME)
        batches += run_batches

    bundled = SegmentationNetworks.from_checkpoint(load_bundled_checkpoint(CNN_GRAPH_CUT))
    schedule = TrainingSchedule(
        step_count=step_count, batch_size=parameters.batch_size, learning_rate_scale=parameters.learning_rate_scale
    )
    examples = concatenate_examples(batches)
    detector = fine_tune_detector(load_detector(), truths, step_count, scale_progress(progress, 0.2, 0.35))
    fit_progress = scale_progress(progress, 0.35, 1)
    networks = fit_border_networks(bundled.emission, examples, schedule, fit_progress, bundled.transition)
    thickness_range_um = _estimate_thickness_range_um(labeled_stacks, parameters)
    checkpoint = replace(
        networks, appearance=appearance, thickness_um=thickness_range_um, error_calibration=bundled.error_calibration
    ).to_checkpoint()
    return replace(checkpoint, networks={**checkpoint.networks, "detector": detector.to_weights()})


def _create_ground_truth_volume(run: LabeledRun, appearance: Appearance) -> GroundTruthVolume:
    """Crop the planes of `run`, with the margin that the network and the diffusion read."""
    centerline = run.centerline
    positions_px = centerline.volume.positions[centerline.plane_indices]
    margin_px = CONTEXT_SECTION_COUNT * centerline.volume.spacing[0] + DIFFUSION_RADIUS_PX
    volume = centerline.volume.crop_planes(positions_px[0] - margin_px, positions_px[-1] + margin_px)

    angles = np.linspace(0, 2 * np.pi, _TUBE_ANGLE_COUNT, endpoint=False)
    radii_by_section = []
    for borders, center in zip(run.borders, centerline.centers, strict=True):
        radii_by_section.append([contours.interpolate_radii(border, center, angles) for border in borders])
    radii_px = np.array(radii_by_section).swapaxes(0, 1)
    tube = Tube(positions_px, centerline.centers, radii_px, dye=np.ones((len(positions_px), _TUBE_ANGLE_COUNT)))
    return GroundTruthVolume(volume, tube, Pose.from_axis(volume.axis), appearance.has_bright_lumen)


def _sample_augmented_examples(
    truth: GroundTruthVolume, round_count: int, rng: np.random.Generator, parameters: FineTuningParameters
) -> list[RayExamples]:
    """Divide `round_count` among `truth` and augmented copies of it, which prevent overfitting to a few sections."""
    image = truth.volume.image
    radius_px = float(truth.tube.radii[0].mean())
    max_variant_count = min(round_count, parameters.max_variant_count)
    copy_count = min(max_variant_count - 1, parameters.max_augmented_voxel_count // image.size)
    variants = [truth]
    for _ in range(copy_count):
        augmented_volume = replace(truth.volume, image=augment_image(image, radius_px, rng))
        variants.append(replace(truth, volume=augmented_volume))
    rounds_per_variant = max(1, round(round_count / len(variants)))
    return [sample_examples(variant, rng, rounds_per_variant) for variant in variants]


def _estimate_thickness_range_um(
    labeled_stacks: Sequence[LabeledStack], parameters: FineTuningParameters
) -> tuple[float, float]:
    """Return the minimum and maximum wall thickness that a search with the fine-tuned checkpoint allows by default."""
    thicknesses_um = []
    for labeled in labeled_stacks:
        for inner, outer in labeled.ground_truth.borders:
            thicknesses_px = contours.compute_distance_to_contour(outer[::_THICKNESS_POINT_STRIDE], inner)
            thicknesses_um.append(thicknesses_px * labeled.stack.pixel_um)
    lower_um, upper_um = np.percentile(np.concatenate(thicknesses_um), parameters.thickness_percentiles).tolist()
    lower_factor, upper_factor = parameters.thickness_factors
    return lower_factor * lower_um, upper_factor * upper_um
