"""Sampling border and background patches, and training a `PatchCNN` on them."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import cross_entropy

from core.nn.network import use_reduced_precision
from core.nn.patch_cnn import BORDER_PRIOR, PatchCNN
from core.training.devices import Adam
from core.utils.arrays import Floats
from core.utils.progress import Progress, TrainingStage

type PatchSampler = Callable[[int], tuple[Tensor, Tensor]]
"""Returns the given number of (patch, along, across) patches, and their (patch,) classes: 1 is border, 0 background."""


@dataclass(frozen=True, kw_only=True)
class PatchTrainingParameters:
    """The sampling, augmentation and optimization of a patch CNN's training."""

    min_background_offset_px: int = 2
    """The minimum distance from the center of a background patch to the border."""
    max_hard_negative_offset_px: int = 10
    """Half of the background patches lie within this distance of the border, where they are hardest to classify."""
    max_log_scale: float = 0.55
    """The logarithm of the greatest factor by which a patch is scaled along its line."""
    log_gain_std: float = 0.3
    """The standard deviation of the logarithm of the factor that changes a patch's contrast."""
    max_noise_std: float = 0.04
    """The limit of the standard deviation of the noise that is added to a patch."""
    batch_size: int = 96
    """The number of patches in a step."""
    max_learning_rate: float = 1e-3
    """The peak of the one-cycle schedule."""
    warmup_fraction: float = 0.15
    """The fraction of the steps that precedes that peak."""


DEFAULT_PATCH_TRAINING_PARAMETERS = PatchTrainingParameters()


def create_patch_sampler(
    strips: Floats,
    patch_length: int,
    rng: np.random.Generator,
    *,
    has_random_scale: bool = False,
    parameters: PatchTrainingParameters = DEFAULT_PATCH_TRAINING_PARAMETERS,
) -> PatchSampler:
    """Return a sampler of patches from (strip, along, across) `strips`, whose middle state lies on the border.

    With `has_random_scale`, each patch is scaled along its line.
    """
    strip_count, strip_length = strips.shape[:2]
    # The network's input includes a margin of one pixel at each end.
    padded_length = patch_length + 2
    max_offset_px = (strip_length - padded_length) // 2
    max_hard_offset_px = min(parameters.max_hard_negative_offset_px, max_offset_px)

    def sample_patches(patch_count: int) -> tuple[Tensor, Tensor]:
        patch_indices = np.arange(patch_count)
        is_border = patch_indices < BORDER_PRIOR * patch_count
        is_hard_negative = patch_indices % 2 == 1
        max_distances_px = np.where(is_hard_negative, max_hard_offset_px, max_offset_px)
        distances_px = rng.integers(parameters.min_background_offset_px, max_distances_px + 1)
        signs = rng.choice([-1, 1], patch_count)
        center_offsets_px = np.where(is_border, 0, distances_px * signs)
        offsets_px = center_offsets_px[:, None] + np.arange(padded_length) - (padded_length - 1) / 2
        if has_random_scale:
            # Unless the two sides are scaled independently, the network locates a border by its distance to the other.
            log_scales = rng.uniform(-parameters.max_log_scale, parameters.max_log_scale, (2, patch_count, 1))
            inner_scales, outer_scales = np.exp(log_scales)
            offsets_px *= np.where(offsets_px < 0, inner_scales, outer_scales)
        rows = np.rint(offsets_px + (strip_length - 1) / 2).astype(int).clip(0, strip_length - 1)
        strip_indices = rng.integers(strip_count, size=patch_count)
        patches = strips[strip_indices[:, None], rows]
        return torch.from_numpy(patches), torch.from_numpy(is_border).long()

    return sample_patches


def train_patch_cnn(
    strips: Floats,
    patch_length: int,
    step_count: int,
    progress: Progress,
    parameters: PatchTrainingParameters = DEFAULT_PATCH_TRAINING_PARAMETERS,
) -> PatchCNN:
    """Train a new network on `strips`, which are as for `create_patch_sampler`. This reseeds torch's generator."""
    torch.manual_seed(0)
    network = PatchCNN(patch_length)
    rng = np.random.default_rng(0)
    sample_patches = create_patch_sampler(strips, patch_length, rng, has_random_scale=True, parameters=parameters)
    optimizer = Adam(network.parameters(), fused=True)
    scheduler = torch.optim.lr_scheduler.OneCycleLR(
        optimizer, parameters.max_learning_rate, total_steps=step_count, pct_start=parameters.warmup_fraction
    )
    for step in range(step_count):
        patches, classes = sample_patches(parameters.batch_size)
        # A mirror image of a wall is equally plausible.
        if step % 2 == 1:
            patches = patches.flip(2)
        patches = _augment_intensities(patches, parameters)
        optimizer.zero_grad()
        with use_reduced_precision(patches.device):
            loss = cross_entropy(network(patches), classes)
        loss.backward()
        optimizer.step()
        progress(step / step_count, TrainingStage("Training the patch network", loss.item()))
        scheduler.step()
    return network.requires_grad_(False)


def _augment_intensities(patches: Tensor, parameters: PatchTrainingParameters) -> Tensor:
    """Give each of `patches` a random contrast and noise level, in which specimens differ."""
    gains = torch.exp(parameters.log_gain_std * torch.randn(len(patches), 1, 1))
    noise_stds = parameters.max_noise_std * torch.rand(len(patches), 1, 1)
    return patches * gains + noise_stds * torch.randn_like(patches)
