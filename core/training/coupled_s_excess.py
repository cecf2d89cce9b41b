"""Training the method of Essa, Jones and Xie 2019: a patch CNN for each border, then the transition models."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.ndimage import gaussian_filter1d

from core.domain.checkpoint import Checkpoint
from core.domain.methods import COUPLED_S_EXCESS
from core.domain.segment import BORDER_POINT_COUNT
from core.domain.settings import Settings
from core.imaging.polar_transform import PolarTransform, sample_polar_image
from core.nn.patch_cnn import LineClassifier, get_strip_offsets
from core.segmentation.published.coupled_s_excess import BORDER_NAMES, compute_patch_costs, compute_polar_image
from core.training.labeled_stack import LabeledRun, LabeledStack, collect_runs, list_sections
from core.training.patch_classifier import train_patch_cnn
from core.training.transitions import DEFAULT_TRANSITION_PARAMETERS, TRANSITION_STAGE_NAME, train_chains
from core.utils.arrays import Floats, subsample_uniformly
from core.utils.progress import Progress, scale_progress


@dataclass(frozen=True, kw_only=True)
class CoupledSExcessTrainingParameters:
    """The size of the training set, and the simulated tracking error."""

    state_count: int = 101
    """The default of `Settings.state_count`."""
    step_count: int = 300
    """The default of `Settings.training_step_count`."""
    max_section_count: int = 200
    """The limit of the sections that the patch CNNs are trained on."""
    target_strip_count: int = 6000
    """The number of strips for each border, which is divided among the sections."""
    min_section_strip_count: int = 42
    """The minimum number of strips from each section. The maximum is one for each border point."""
    tracking_error_px: float = 2
    """The standard deviation of the error that is added to the previous section's true borders."""
    tracking_error_sigma_points: float = BORDER_POINT_COUNT / 20
    """The standard deviation of the blur that correlates that error along the border."""


DEFAULT_COUPLED_S_EXCESS_PARAMETERS = CoupledSExcessTrainingParameters()


@dataclass(frozen=True)
class TrainingSection:
    """A labeled section in polar coordinates."""

    transform: PolarTransform
    image: Floats
    """(row, column)"""
    rows: Floats
    """(border, point): the true borders, as rows of `image`."""
    previous_rows: Floats
    """(border, point): the true borders of the previous section, or of this one if that has no labels."""


def train_coupled_s_excess(
    labeled_stacks: Sequence[LabeledStack],
    settings: Settings,
    progress: Progress,
    *,
    uses_diffusion: bool,
    parameters: CoupledSExcessTrainingParameters = DEFAULT_COUPLED_S_EXCESS_PARAMETERS,
) -> Checkpoint:
    """The `Trainer` of `COUPLED_S_EXCESS`. The checkpoint holds the chains of every `TransitionTrainer`."""
    state_count = settings.state_count or parameters.state_count
    step_count = settings.training_step_count or parameters.step_count
    runs = collect_runs(labeled_stacks, scale_progress(progress, 0, 0.1), uses_diffusion=uses_diffusion)
    sections = collect_training_sections(runs, settings, parameters)

    network_weights = {}
    classifiers = []
    for border, name in enumerate(BORDER_NAMES):
        border_progress = scale_progress(progress, 0.1 + 0.35 * border, 0.45 + 0.35 * border)
        strips = sample_border_strips(sections, border, state_count, settings.patch_length, parameters)
        network = train_patch_cnn(strips, settings.patch_length, step_count, border_progress)
        # The strips are large, so they are released before the next border's are sampled.
        del strips
        classifiers.append(LineClassifier(network, state_count))
        network_weights[name] = network.to_weights()

    rng = np.random.default_rng(0)
    costs = []
    for section in subsample_uniformly(sections, DEFAULT_TRANSITION_PARAMETERS.max_section_count):
        progress(0.8, TRANSITION_STAGE_NAME)
        guide_rows = _add_tracking_error(section.previous_rows, rng, parameters)
        lines = section.transform.create_normal_lines(guide_rows, settings.rbf_center_count)
        costs.append(compute_patch_costs(classifiers, section.image, lines))
    arrays = train_chains(np.stack(costs), scale_progress(progress, 0.85, 1))
    return Checkpoint(method=COUPLED_S_EXCESS.name, networks=network_weights, arrays=arrays)


def collect_training_sections(
    runs: Sequence[LabeledRun],
    settings: Settings,
    parameters: CoupledSExcessTrainingParameters = DEFAULT_COUPLED_S_EXCESS_PARAMETERS,
) -> list[TrainingSection]:
    """Transform evenly spaced sections of `runs` into the polar coordinates that `settings` define."""
    training_sections = []
    for run, section in subsample_uniformly(list_sections(runs), parameters.max_section_count):
        transform, image = compute_polar_image(run.centerline, section, settings)
        previous_section = max(section - 1, 0)
        # Tracking propagates a border in polar coordinates, so the border moves with the center.
        centers = run.centerline.centers
        previous_borders = run.borders[previous_section] - centers[previous_section] + centers[section]
        rows = np.stack([transform.to_border_rows(border) for border in run.borders[section]])
        previous_rows = np.stack([transform.to_border_rows(border) for border in previous_borders])
        training_sections.append(TrainingSection(transform, image, rows, previous_rows))
    return training_sections


def sample_border_strips(
    sections: Sequence[TrainingSection],
    border: int,
    state_count: int,
    patch_length: int,
    parameters: CoupledSExcessTrainingParameters = DEFAULT_COUPLED_S_EXCESS_PARAMETERS,
) -> Floats:
    """Return (strip, along, across) strips of `sections` whose middle state lies on the true `border`.

    `border` is 0 for the inner border, and 1 for the outer.
    """
    line_count = max(parameters.min_section_strip_count, parameters.target_strip_count // len(sections))
    line_count = min(line_count, BORDER_POINT_COUNT)
    offsets = get_strip_offsets(state_count, patch_length)
    strips_by_section = []
    for section in sections:
        lines = section.transform.create_normal_lines(section.rows[[border]], line_count)
        [points] = lines.get_points(offsets)
        strips_by_section.append(sample_polar_image(section.image, points))
    return np.concatenate(strips_by_section)


def _add_tracking_error(rows: Floats, rng: np.random.Generator, parameters: CoupledSExcessTrainingParameters) -> Floats:
    """Add smooth noise to (border, point) `rows`.

    During a search, the normal lines follow a decoded border and not a label. On exact lines, a chain would learn
    never to leave the middle state.
    """
    noise = gaussian_filter1d(rng.normal(size=rows.shape), parameters.tracking_error_sigma_points, mode="wrap")
    return rows + parameters.tracking_error_px * noise / noise.std()
