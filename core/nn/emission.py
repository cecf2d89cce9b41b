"""The emission network: from the image along the search rays to a cost for each border, ray and state.

The constants in this module define the network's input. Changing one invalidates every trained checkpoint.
"""

from dataclasses import dataclass
from functools import cache
from typing import NamedTuple, Self

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import pad

from core.geometry import contours
from core.imaging.search_rays import STATE_COUNT, SearchRays, get_in_stack_mask, sample_rays
from core.imaging.volume import VolumeView
from core.nn.unet import UNet
from core.utils.arrays import Bools, Floats, Ints

CONTEXT_SECTION_COUNT = 6
"""The network reads this many sections on either side."""
_POOLED_SECTION_OFFSETS = ((-6, -5, -4, -3), (-2, -1), (0,), (1, 2), (3, 4, 5, 6))
"""Each image channel is the mean of the sections at these offsets."""
_RAY_FEATURE_COUNT = 11
_CONTRAST_SIGMA_RAYS = 2.5
"""The mean and the contrast are local to about this many rays around the wall."""
_SINGLE_SECTION_PITCH_FEATURE = 3
"""It lies outside the range that the feature has if there are neighboring sections."""
_SHAPE_SIGMAS_RAD = (2, 0.25)
"""Smoothing with the first turns the guide into an ellipse. The second removes only its bumps."""
_PADDING_RAY_COUNT = 8
"""The wall is closed, so this many rays are repeated beyond the first and the last."""
_BATCH_SIZE = 4
"""So many sections stay in the processor's cache on their way through the network."""


@dataclass(frozen=True)
class RayFeatures:
    """The network's input, which does not depend on the stack's intensity scale."""

    image: Tensor
    """(section, channel, ray, state): the five pooled images, then a channel that is 1 outside the stack."""
    ray_features: Tensor
    """(section, feature, ray): each ray's contrast, direction and sampling, and the guide's shape there."""

    @classmethod
    def from_volume(cls, volume: VolumeView, rays: SearchRays, target_indices: Ints, *, negate: bool) -> Self:
        """Sample `volume` for the sections of `rays` at `target_indices`. The other sections serve as context.

        `negate` inverts the image. It is set for a lumen that is brighter than its wall, so that all look alike.
        """
        intensities = sample_rays(volume, rays)
        if negate:
            intensities = -intensities
        image, relative_contrast = _normalize_contrast(_pool_sections(intensities, target_indices))
        target_rays = rays[target_indices]
        is_outside_stack = torch.from_numpy(~get_in_stack_mask(volume, target_rays)[:, None])

        directions_zyx = target_rays.frames.to_stack_vectors(target_rays.direction)
        voxel_size_along_ray_px = np.linalg.norm(directions_zyx * volume.spacing_zyx, axis=-1)
        has_neighbors = len(intensities) > 1
        features = np.broadcast_arrays(
            relative_contrast.log().numpy().clip(-5, 5),
            # How closely the ray and the vessel run along z, where the blur is greatest.
            directions_zyx[..., 0] ** 2 * 2,
            target_rays.frames.normal[:, :1] ** 2,
            # The sampling distances, relative to the distance between states.
            np.log(voxel_size_along_ray_px / rays.step_px),
            np.log(rays.step_px),
            np.log(rays.ray_spacing_px / rays.step_px),
            np.log(rays.frames.pitch / rays.step_px).clip(-2, 2) if has_neighbors else _SINGLE_SECTION_PITCH_FEATURE,
            float(negate),
            *_compute_shape_features(target_rays),
        )
        return cls(torch.cat([image, is_outside_stack], 1), torch.tensor(np.stack(features, 1), dtype=torch.float32))

    def stack_channels(self) -> Tensor:
        """Return (section, channel, ray, state): the image, the ray features, and each state's position on its ray."""
        ray_features = self.ray_features[..., None].expand(-1, -1, -1, STATE_COUNT)
        position = torch.linspace(-1.5, 1.5, STATE_COUNT, device=self.image.device).expand_as(self.image[:, :1])
        return torch.cat([self.image, ray_features, position], 1)


def _pool_sections(intensities: Tensor, target_indices: Ints) -> Tensor:
    """Average (section, ray, state) `intensities` to (target, channel, ray, state). The end sections are repeated."""
    section_count = len(intensities)
    weights = torch.zeros(len(target_indices), len(_POOLED_SECTION_OFFSETS), section_count)
    targets = np.arange(len(target_indices))
    for channel, offsets in enumerate(_POOLED_SECTION_OFFSETS):
        for offset in offsets:
            sections = (target_indices + offset).clip(0, section_count - 1)
            weights.numpy()[targets, channel, sections] += 1 / len(offsets)
    # Without its mean, the image keeps its precision whatever the detector's offset.
    return torch.tensordot(weights, intensities - intensities.mean(), 1)


def _normalize_contrast(image: Tensor) -> tuple[Tensor, Tensor]:
    """Return the (section, channel, ray, state) `image` with a local mean of 0 and a local contrast of 1.

    A wall that fades with depth would otherwise be lost. Also return the (section, ray) contrast, relative to the
    section's. `image` is overwritten.
    """
    blur_matrix = _build_circular_blur_matrix(image.shape[2])
    image -= (image.mean((1, 3)) @ blur_matrix)[:, None, :, None]
    variance = image.square().mean((1, 3)) @ blur_matrix
    section_variance = variance.mean(1, keepdim=True) + torch.finfo(torch.float32).tiny
    contrast = (variance + 1e-4 * section_variance).sqrt().clamp(min=1e-18)
    return image / contrast[:, None, :, None], contrast / section_variance.sqrt()


def _compute_shape_features(rays: SearchRays) -> list[Floats]:
    """Return how far the guide lies outside a circle, an ellipse and a smoothed copy of itself, each (section, ray).

    The rays straighten the guide, so without these the network could not prefer a round wall.
    """
    guide = rays.midpoints - rays.midpoints.mean(1, keepdims=True)
    radii_px: Floats = abs(guide).mean(1, keepdims=True)
    features = [3 * (abs(guide) / radii_px - 1)]
    for sigma_rad in _SHAPE_SIGMAS_RAD:
        deviations_px = ((guide - contours.smooth_contour(guide, sigma_rad)) * rays.direction.conj()).real
        features.append(np.arcsinh(deviations_px / rays.step_px / 2))
    return features


@cache
def _build_circular_blur_matrix(ray_count: int) -> Tensor:
    indices = torch.arange(ray_count)
    distances = (indices[:, None] - indices + ray_count // 2) % ray_count - ray_count // 2
    return torch.softmax(-((distances / _CONTRAST_SIGMA_RAYS) ** 2) / 2, 0)


@dataclass(frozen=True)
class Emissions:
    """The network's output."""

    cost: Floats
    """(section, border, ray, state): the negative logarithm of the probability."""
    wall_probability: Floats
    """(section, ray): the probability that the ray crosses a vessel's wall, stained or not."""
    stain_probability: Floats
    """(section, ray): the probability that the wall shows there."""
    resolved_probability: Floats
    """(section, ray): the probability that the wall is thicker there than the blur is wide."""
    branch_probability: Floats
    """(section, ray): the probability that the ray passes through the opening of a side branch."""
    in_stack_mask: Bools
    """(section, ray, state): which states lie in the stack."""
    error_states: Floats | None
    """(section, border, ray): the expected absolute error of the decoded state. Releases up to 0.2 predict none."""


class NetworkOutput(NamedTuple):
    """The output channels of the emission network, by their meaning."""

    log_probability: Tensor
    """(section, border, ray, state)"""
    ray_logits: Tensor
    """(section, 4, ray): the logits of the four probabilities of `Emissions`, in the order of its fields."""
    log_error: Tensor | None
    """(section, border, ray): the logarithm of `Emissions.error_states`."""


def create_emission_network() -> UNet:
    """Return an untrained network from `RayFeatures.stack_channels` to the input of `split_output`."""
    # The two single channels are the stack's extent and the position along the ray.
    input_channel_count = len(_POOLED_SECTION_OFFSETS) + 1 + _RAY_FEATURE_COUNT + 1
    return UNet(input_channel_count, (16, 32, 64, 96), 8, depth=5, summary=True)


def split_output(output: Tensor) -> NetworkOutput:
    """Split the network's (section, channel, ray, state) `output`, which has 8 channels, or 6 without the error."""
    output = output.contiguous()
    log_probability = output[:, :2].log_softmax(-1)
    log_error = None
    if output.shape[1] > 6:
        # The error is read at the states where the border is likely.
        log_error = (output[:, 6:] * log_probability.detach().exp()).sum(-1)
    return NetworkOutput(log_probability, output[:, 2:6].mean(-1), log_error)


def predict_emissions(network: UNet, features: RayFeatures) -> Emissions:
    """Run `network` on every section of `features`."""
    padding = _PADDING_RAY_COUNT
    image_batches = pad(features.image, (0, 0, padding, padding), "circular").split(_BATCH_SIZE)
    feature_batches = pad(features.ray_features, (padding, padding), "circular").split(_BATCH_SIZE)
    outputs = []
    for image, ray_features in zip(image_batches, feature_batches, strict=True):
        output = network(RayFeatures(image, ray_features).stack_channels())
        outputs.append(output[:, :, padding:-padding])
    log_probability, logits, log_error = split_output(torch.cat(outputs))
    wall, stain, resolved, branch = logits.sigmoid().numpy().swapaxes(0, 1)
    in_stack_mask = features.image[:, -1].numpy() == 0
    error_states = None if log_error is None else log_error.exp().clamp(max=STATE_COUNT).numpy()
    return Emissions(-log_probability.numpy(), wall, stain, resolved, branch, in_stack_mask, error_states)
