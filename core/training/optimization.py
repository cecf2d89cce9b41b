"""The training loop of the default method, which pretraining and fine-tuning share."""

from collections.abc import Callable
from dataclasses import dataclass
from time import monotonic

import numpy as np
import torch
from torch import Tensor, nn

from core.nn.emission import RayFeatures, predict_emissions
from core.nn.segmentation_networks import SegmentationNetworks
from core.nn.unet import UNet
from core.training.devices import Adam, train_with_cpu_fallback
from core.training.losses import compute_emission_loss
from core.training.muon import create_muon_batches
from core.training.ray_examples import RayExamples
from core.utils.arrays import Floats
from core.utils.errors import InputError
from core.utils.progress import Progress, TrainingStage

_INFERENCE_BATCH_SIZE = 50
_PROGRESS_INTERVAL_STEPS = 5
"""Reading the loss synchronizes with the GPU, so it is not reported at every step."""
_MIN_LOSS_SMOOTHING_WEIGHT = 0.01
"""The reported loss is the mean of all steps, until the latest step's weight has fallen to this value."""


@dataclass(frozen=True, kw_only=True)
class OptimizerParameters:
    """The hyperparameters that do not depend on the length of a training run."""

    learning_rate_scale: float = 1
    """The factor of both learning rates."""
    muon_learning_rate: float = 0.012
    """The base learning rate of the hidden layers' weights."""
    adam_learning_rate: float = 2e-3
    """The base learning rate of the biases and the output layer."""
    warmup_step_count: int = 50
    """The length of the linear warmup. It ends early if it meets the linear decay to zero."""
    max_gradient_norm: float = 2
    """The norm to which the gradient of all parameters is clipped."""


DEFAULT_OPTIMIZER_PARAMETERS = OptimizerParameters()


@dataclass(frozen=True, kw_only=True)
class TrainingSchedule(OptimizerParameters):
    """A training run with a fixed number of steps."""

    step_count: int
    """The number of steps."""
    batch_size: int
    """The number of examples in a step."""
    max_transition_example_count: int = 2000
    """The transition model is trained on one example for each step, up to this limit."""

    def compute_rate_factor(self, step: int) -> float:
        """Return the `rate_factor` of `NetworkOptimizer.apply_step` at the zero-based `step`."""
        return min((step + 1) / self.warmup_step_count, 1 - step / self.step_count)


class NetworkOptimizer:
    """Muon for the convolution weights outside modules whose name contains "head", and Adam for other parameters.

    Move `network` to its device and memory format first. Only parameters with `requires_grad` are trained. The
    optimizer owns their gradients, so do not call `zero_grad`. `schedule` may be a `TrainingSchedule`.
    """

    def __init__(self, network: nn.Module, schedule: OptimizerParameters = DEFAULT_OPTIMIZER_PARAMETERS) -> None:
        self._schedule = schedule
        muon_weights: list[Tensor] = []
        adam_parameters: list[Tensor] = []
        for name, parameter in network.named_parameters():
            if parameter.requires_grad:
                is_hidden_weight = parameter.ndim >= 4 and name.endswith("weight") and "head" not in name
                (muon_weights if is_hidden_weight else adam_parameters).append(parameter)
        self._gradient = _allocate_gradients(muon_weights + adam_parameters)
        self._muon_batches = create_muon_batches(muon_weights)
        self._adam = Adam(adam_parameters)

    def apply_step(self, loss: Tensor, rate_factor: float) -> None:
        """Backpropagate the scalar `loss`, clip the gradient and update the network, without synchronizing the GPU.

        `rate_factor` multiplies the schedule's learning rates and its `learning_rate_scale`. If the loss or the
        gradient is not finite, the gradient counts as zero.
        """
        schedule = self._schedule
        self._gradient.zero_()
        loss.backward()
        norm = self._gradient.norm()
        clip_factor = (schedule.max_gradient_norm / norm).clamp(max=1)
        self._gradient.mul_(clip_factor).masked_fill_(~(norm + loss.detach()).isfinite(), 0)

        rate_factor *= schedule.learning_rate_scale
        for muon in self._muon_batches:
            muon.apply_step(schedule.muon_learning_rate * rate_factor)
        self._adam.param_groups[0]["lr"] = schedule.adam_learning_rate * rate_factor
        self._adam.step()


def _allocate_gradients(parameters: list[Tensor]) -> Tensor:
    """Make the gradients of `parameters` views of one vector, which a single kernel can process, and return it."""
    sizes = [parameter.numel() for parameter in parameters]
    gradient = parameters[0].new_zeros(sum(sizes))
    for parameter, chunk in zip(parameters, gradient.split(sizes), strict=True):
        parameter.grad = chunk.as_strided(parameter.shape, parameter.stride())
    return gradient


def train_for_duration(
    network: nn.Module,
    compute_batch_loss: Callable[[], Tensor],
    duration_s: float,
    on_checkpoint: Callable[[], None],
    schedule: OptimizerParameters = DEFAULT_OPTIMIZER_PARAMETERS,
    *,
    rate_factors: tuple[float, float] = (1, 0),
    log_interval_s: float = 20,
    checkpoint_interval_s: float = 60,
) -> int:
    """Train `network` in place for `duration_s` from now, print its mean loss at intervals, and return the step count.

    `network` must be on its device, with `requires_grad` set. `compute_batch_loss` draws a batch and returns its scalar
    loss. `on_checkpoint` is called every `checkpoint_interval_s` and at the end. It must leave `network` on its device,
    so save a copy. After the warmup, the learning rates fall linearly with time from the first of `rate_factors` to the
    second: resumed runs continue one schedule with (1, 0.5) and (0.5, 0). A step whose loss is not finite is counted
    in the log, and its gradient is discarded.
    """
    start_time_s = monotonic()
    optimizer = NetworkOptimizer(network, schedule)
    first_factor, last_factor = rate_factors
    next_log_s = log_interval_s
    next_checkpoint_s = checkpoint_interval_s
    losses = []
    step_count = 0
    elapsed_s = 0.0
    while elapsed_s < duration_s:
        step_count += 1
        warmup_factor = min(1, step_count / schedule.warmup_step_count)
        decay_factor = first_factor + (last_factor - first_factor) * elapsed_s / duration_s
        loss = compute_batch_loss()
        optimizer.apply_step(loss, warmup_factor * decay_factor)
        losses.append(loss.detach())

        elapsed_s = monotonic() - start_time_s
        if elapsed_s >= min(next_log_s, duration_s):
            _print_losses(torch.stack(losses).float().cpu(), step_count, elapsed_s)
            losses.clear()
            next_log_s = elapsed_s + log_interval_s
        if next_checkpoint_s <= elapsed_s < duration_s:
            on_checkpoint()
            next_checkpoint_s = elapsed_s + checkpoint_interval_s
    on_checkpoint()
    return step_count


def _print_losses(losses: Tensor, step_count: int, elapsed_s: float) -> None:
    is_finite = losses.isfinite()
    line = f"{elapsed_s:.0f} s, step {step_count}: loss {losses[is_finite].mean():.4f}"
    if not is_finite.all():
        line += f" (not finite in {int((~is_finite).sum())} of {len(losses)} steps)"
    print(line, flush=True)


def fit_border_networks(
    emission_network: UNet,
    ray_examples: RayExamples,
    schedule: TrainingSchedule,
    progress: Progress,
    default_transition: Floats | None = None,
) -> SegmentationNetworks:
    """Train a copy of `emission_network` on `ray_examples`, and then the transition model on its emissions.

    That needs an example in which both borders cross every ray. If there is none, `default_transition` is kept.
    """

    def compute_batch_loss(network: UNet, device: str) -> Tensor:
        indices = torch.randint(len(ray_examples.image), (schedule.batch_size,))
        return compute_emission_loss(network, RayExamples(*(tensor[indices].to(device) for tensor in ray_examples)))

    emission_network = fit_network(emission_network, compute_batch_loss, schedule, "Learning the borders", progress)
    complete_indices = ray_examples.states.isfinite().flatten(1).all(1).nonzero()[:, 0]
    if len(complete_indices):
        transition = fit_transitions(emission_network, ray_examples, complete_indices, schedule)
    elif default_transition is not None:
        transition = default_transition
    else:
        raise InputError("No training example has both borders on every ray, so the transitions cannot be trained.")
    return SegmentationNetworks(emission_network, transition)


def fit_network[N: nn.Module](
    network: N,
    compute_batch_loss: Callable[[N, str], Tensor],
    schedule: TrainingSchedule,
    stage_name: str,
    progress: Progress,
) -> N:
    """Return a trained copy of `network`. `compute_batch_loss` draws a batch for the copy and its device."""

    def train_network(trained: N, device: str) -> None:
        optimizer = NetworkOptimizer(trained, schedule)
        smoothed_loss = torch.zeros((), device=device)
        for step in range(schedule.step_count):
            loss = compute_batch_loss(trained, device)
            optimizer.apply_step(loss, schedule.compute_rate_factor(step))
            smoothed_loss = smoothed_loss.lerp(loss.detach(), max(_MIN_LOSS_SMOOTHING_WEIGHT, 1 / (step + 1)))
            if step % _PROGRESS_INTERVAL_STEPS == 0:
                progress(step / schedule.step_count, TrainingStage(stage_name, float(smoothed_loss)))

    return train_with_cpu_fallback(network, train_network)


def fit_transitions(
    emission_network: UNet, examples: RayExamples, complete_indices: Tensor, schedule: TrainingSchedule
) -> Floats:
    """Return (border, state, state) arc weights, from the first of the `examples` at `complete_indices`."""
    # Pretraining also runs on GPU machines that lack PyMaxflow.
    from core.training.transitions import train_pooled_s_excess

    example_count = min(schedule.step_count, schedule.max_transition_example_count)
    indices = complete_indices[:example_count]
    batch_costs = []
    for batch_indices in indices.split(_INFERENCE_BATCH_SIZE):
        features = RayFeatures(examples.image[batch_indices].float(), examples.ray_features[batch_indices].float())
        batch_costs.append(predict_emissions(emission_network, features).cost)
    costs_by_border = np.concatenate(batch_costs).swapaxes(0, 1)
    rng = np.random.default_rng(0)
    return np.stack([train_pooled_s_excess(costs, rng) for costs in costs_by_border])
