"""The loss of the emission network. It first mirrors its batch at random, with torch's generator."""

from dataclasses import dataclass
from math import log

import torch
from torch import Tensor
from torch.nn.functional import binary_cross_entropy_with_logits

from core.imaging.search_rays import STATE_COUNT
from core.nn.emission import RayFeatures, split_output
from core.nn.unet import UNet
from core.training.ray_examples import RayExamples


@dataclass(frozen=True, kw_only=True)
class LossParameters:
    """The shape and the weights of the loss terms."""

    target_sigma_states: float = 0.5
    """The standard deviation of the Gaussian target. Unlike a one-hot target, its mean keeps the fractional state."""
    max_bias_states: float = 2
    """The limit of the penalty on the distance from the mean predicted state to the true one."""
    error_weight: float = 0.2
    """The factor of the loss of the predicted error."""
    error_bounds_states: tuple[float, float] = (0.05, 8)
    """The range to which the true error is clipped, which bounds that loss and its gradient."""
    refinement_radius_states: int = 3
    """The true error is that of the mean state within this distance of the most probable one, as in decoding."""


DEFAULT_LOSS_PARAMETERS = LossParameters()


def compute_emission_loss(
    network: UNet, batch: RayExamples, parameters: LossParameters = DEFAULT_LOSS_PARAMETERS
) -> Tensor:
    """Return the scalar loss of the border positions, the per-ray probabilities and the predicted error."""
    batch = _mirror_ray_examples(batch)
    inputs = RayFeatures(batch.image, batch.ray_features).stack_channels().float()
    log_probability, ray_logits, log_error = split_output(network(inputs))
    loss = _compute_position_loss(log_probability, batch.states, parameters) + _compute_ray_loss(ray_logits, batch)
    if log_error is None:
        return loss
    error_loss = _compute_error_loss(log_error, log_probability.detach(), batch.states, parameters)
    return loss + parameters.error_weight * error_loss


def _sample_boolean() -> bool:
    return bool(torch.rand(1) < 0.5)


def _mirror_ray_examples(batch: RayExamples) -> RayExamples:
    """Reverse the order of the rays, and that of the sections, each with a probability of one half."""
    if _sample_boolean():
        batch = RayExamples(*(tensor.flip(2) for tensor in batch))
    if _sample_boolean():
        # The last channel is the mask of the stack's extent, and not a section.
        batch = batch._replace(image=torch.cat([batch.image[:, :-1].flip(1), batch.image[:, -1:]], 1))
    return batch


def _compute_position_loss(log_probability: Tensor, true_states: Tensor, parameters: LossParameters) -> Tensor:
    """Return the mean of the cross-entropy with a Gaussian target plus the absolute error of the mean state.

    `log_probability` is (example, border, ray, state). `true_states` is (example, border, ray); NaN contributes zero.
    """
    weights = true_states.isfinite().float()
    offsets = torch.arange(STATE_COUNT, device=true_states.device) - true_states.nan_to_num()[..., None]
    target = torch.softmax(-0.5 / parameters.target_sigma_states**2 * offsets.square(), -1)
    bias = (log_probability.exp() * offsets).sum(-1).abs().clamp(max=parameters.max_bias_states)
    log_likelihood = (target * log_probability).sum(-1)
    return ((bias - log_likelihood) * weights).mean()


def _compute_error_loss(
    log_error: Tensor, log_probability: Tensor, true_states: Tensor, parameters: LossParameters
) -> Tensor:
    """Return the negative log-likelihood of the decoded states' errors under Laplace distributions.

    It is least where the (example, border, ray) `log_error` is the logarithm of the mean absolute error.
    """
    states = torch.arange(STATE_COUNT, device=true_states.device)
    is_far = (states - log_probability.argmax(-1, keepdim=True)).abs() > parameters.refinement_radius_states
    decoded_states = (log_probability.masked_fill(is_far, -torch.inf).softmax(-1) * states).sum(-1)
    errors = (decoded_states - true_states.nan_to_num()).abs().clamp(*parameters.error_bounds_states)
    log_ratios = errors.log() - log_error
    # Beyond the ratio of the bounds, the exponential continues as its tangent, so that it cannot overflow.
    min_error, max_error = parameters.error_bounds_states
    bounded_log_ratios = log_ratios.clamp(max=log(max_error / min_error))
    ratios = bounded_log_ratios.exp() * (1 + log_ratios - bounded_log_ratios)
    return ((ratios + log_error) * true_states.isfinite()).mean()


def _compute_ray_loss(ray_logits: Tensor, batch: RayExamples) -> Tensor:
    """Return the cross-entropy of the (example, 4, ray) `ray_logits`. An unknown label contributes zero."""
    wall_targets = batch.states.isfinite().all(1, keepdim=True).float()
    # On a ray that crosses no wall, the product is 0 for a known label and stays NaN for an unknown one.
    targets = torch.cat([wall_targets, batch.auxiliary_labels * wall_targets], 1)
    return binary_cross_entropy_with_logits(ray_logits, targets.nan_to_num(), weight=targets.isfinite().float())
