"""Pretraining of the emission network on a stream of phantoms. It needs only numpy, scipy and torch."""

from collections.abc import Callable
from copy import deepcopy
from dataclasses import dataclass, replace
from time import monotonic

import torch
from torch import Tensor

from core.domain.checkpoint import Checkpoint
from core.nn.emission import create_emission_network
from core.nn.unet import UNet
from core.training.example_stream import StreamParameters, open_example_stream
from core.training.losses import compute_emission_loss
from core.training.optimization import OptimizerParameters, train_for_duration
from core.training.ray_examples import RayExamples
from core.training.synthetic_dataset import FIRST_TRAINING_SEED, generate_ray_examples

_NEXT_SEED_KEY = "emission_next_seed"
_EXAMPLE_COUNT_KEY = "emission_example_count"


@dataclass(frozen=True, kw_only=True)
class BorderPretrainingParameters(OptimizerParameters):
    """One run. Another can resume from its checkpoint."""

    duration_s: float
    """The time from the start to the last checkpoint, which includes starting the workers."""
    device: str
    """The torch device of the network and the buffer."""
    batch_size: int
    """The number of examples in a step."""
    stream: StreamParameters
    """The workers and the buffer."""
    first_seed: int | None = None
    """The seed of the first phantom. By default, the first one that the initial network has not been trained on."""
    rate_factors: tuple[float, float] = (1, 0)
    """The factors of the learning rates at the start and at the end."""
    warmup_step_count: int = 200


def pretrain_borders(
    initial: Checkpoint, parameters: BorderPretrainingParameters, save: Callable[[Checkpoint], None], *, resume: bool
) -> None:
    """Train an emission network, and pass `initial` with that network to `save` every minute and at the end.

    With `resume`, training continues from the network in `initial`, which keeps its size. If that predicts no error,
    it gains those outputs.
    """
    deadline_s = monotonic() + parameters.duration_s
    torch.manual_seed(0)
    network = create_emission_network()
    history = {}
    if resume:
        network = UNet.from_weights(initial.networks["emission"]).with_output_count(network.head.out_channels)
        history = dict(initial.metrics)
    first_seed = parameters.first_seed or int(history.get(_NEXT_SEED_KEY, FIRST_TRAINING_SEED))
    torch.manual_seed(first_seed)

    with open_example_stream(generate_ray_examples, first_seed, parameters.device, parameters.stream) as stream:
        network.to(parameters.device).requires_grad_(True)

        def compute_batch_loss() -> Tensor:
            return compute_emission_loss(network, RayExamples(*stream.sample_batch(parameters.batch_size)))

        def save_network() -> None:
            weights = deepcopy(network).cpu().requires_grad_(False).to_weights()
            example_count = history.get(_EXAMPLE_COUNT_KEY, 0) + stream.sampled_count
            metrics = {**initial.metrics, _NEXT_SEED_KEY: stream.next_seed, _EXAMPLE_COUNT_KEY: example_count}
            networks = {**initial.networks, "emission": weights}
            save(replace(initial, networks=networks, metrics=metrics, description="Trained on synthetic phantoms"))
            print(f"Saved after {stream.sampled_count} examples, {stream.buffer.added_count} distinct.", flush=True)

        # The first batch waits for the workers, which must not count towards the decay of the learning rates.
        stream.sample_batch(parameters.batch_size)
        remaining_s = deadline_s - monotonic()
        train_for_duration(
            network, compute_batch_loss, remaining_s, save_network, parameters, rate_factors=parameters.rate_factors
        )
