"""The accuracy of the inner border's patch CNN at each patch length (Essa, Jones and Xie 2019, Table 2)."""

from collections.abc import Sequence

import numpy as np

from core.domain.run import RunConfig
from core.domain.settings import PATCH_LENGTHS, Settings
from core.nn.patch_cnn import PatchCNN
from core.training.coupled_s_excess import (
    DEFAULT_COUPLED_S_EXCESS_PARAMETERS,
    collect_training_sections,
    sample_border_strips,
)
from core.training.labeled_stack import LabeledStack, collect_runs
from core.training.patch_classifier import create_patch_sampler, train_patch_cnn
from core.utils.arrays import Floats
from core.utils.progress import Progress, scale_progress

_INNER_BORDER = 0
_TEST_BATCH_COUNT = 20
_TEST_BATCH_SIZE = 100


def measure_patch_accuracy(
    training: Sequence[LabeledStack], held_out: Sequence[LabeledStack], settings: Settings, progress: Progress
) -> Floats:
    """Train a network on `training` for each of `PATCH_LENGTHS`, and return their accuracies in percent.

    Half of the test patches from `held_out` lie on the border.
    """
    state_count = settings.state_count or DEFAULT_COUPLED_S_EXCESS_PARAMETERS.state_count
    step_count = settings.training_step_count or DEFAULT_COUPLED_S_EXCESS_PARAMETERS.step_count
    uses_diffusion = RunConfig(settings).uses_diffusion
    preparation_progress = scale_progress(progress, 0, 0)
    training_runs = collect_runs(training, preparation_progress, uses_diffusion=uses_diffusion)
    training_sections = collect_training_sections(training_runs, settings)
    test_runs = collect_runs(held_out, preparation_progress, uses_diffusion=uses_diffusion)
    test_sections = collect_training_sections(test_runs, settings)

    accuracies = []
    for index, patch_length in enumerate(PATCH_LENGTHS):
        length_progress = scale_progress(progress, index / len(PATCH_LENGTHS), (index + 1) / len(PATCH_LENGTHS))
        strips = sample_border_strips(training_sections, _INNER_BORDER, state_count, patch_length)
        network = train_patch_cnn(strips, patch_length, step_count, length_progress)
        strips = sample_border_strips(test_sections, _INNER_BORDER, state_count, patch_length)
        accuracies.append(_compute_accuracy(network, strips))
    return 100 * np.array(accuracies)


def _compute_accuracy(network: PatchCNN, strips: Floats) -> float:
    """Return the fraction of random patches from `strips` that `network` classifies correctly."""
    sample_patches = create_patch_sampler(strips, network.length, np.random.default_rng(0))
    is_correct = []
    for _ in range(_TEST_BATCH_COUNT):
        patches, classes = sample_patches(_TEST_BATCH_SIZE)
        is_correct.append((network(patches).argmax(1) == classes).numpy())
    return float(np.mean(is_correct))
