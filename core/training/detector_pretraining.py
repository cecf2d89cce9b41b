"""Pretraining the detector on synthetic scenes."""

from collections.abc import Callable
from copy import deepcopy
from dataclasses import dataclass, replace

import numpy as np
import torch

from core.domain.checkpoint import Checkpoint
from core.nn.detector import Detector
from core.training.detector_examples import compute_detector_loss
from core.training.optimization import OptimizerParameters, train_for_duration
from core.training.scene_dataset import CPU_SCENE_DATASET_PARAMETERS, DEFAULT_SCENE_DATASET_PARAMETERS, SceneDataset

_OPTIMIZER_PARAMETERS = {
    "cpu": OptimizerParameters(muon_learning_rate=0.004, adam_learning_rate=3e-3),
    "cuda": OptimizerParameters(),
}
"""The small batches of a CPU need a lower learning rate."""
_DATASET_PARAMETERS = {"cpu": CPU_SCENE_DATASET_PARAMETERS, "cuda": DEFAULT_SCENE_DATASET_PARAMETERS}
_EXAMPLE_COUNT_KEY = "detector_example_count"


@dataclass(frozen=True, kw_only=True)
class DetectorPretrainingParameters:
    duration_s: float
    device: str
    batch_size: int
    rate_factors: tuple[float, float]
    """As in `train_for_duration`."""


def pretrain_detector(
    initial: Checkpoint, parameters: DetectorPretrainingParameters, save: Callable[[Checkpoint], None], *, resume: bool
) -> None:
    """Train a detector, and pass `initial` with it to `save` at intervals. With `resume`, continue its own."""
    example_count = int(initial.metrics.get(_EXAMPLE_COUNT_KEY, 0)) if resume else 0
    # Denormal gradients slow a CPU down.
    torch.set_flush_denormal(True)
    # A resumed run must not repeat the scenes of the earlier ones.
    torch.manual_seed(example_count)
    rng = np.random.default_rng(example_count)
    dataset = SceneDataset(parameters.batch_size, parameters.device, rng, _DATASET_PARAMETERS[parameters.device])
    network = Detector.from_weights(initial.networks["detector"]) if resume else Detector()
    network.to(parameters.device).requires_grad_(True)

    def compute_batch_loss() -> torch.Tensor:
        nonlocal example_count
        example_count += parameters.batch_size
        return compute_detector_loss(network, dataset.sample_batch())

    def save_network() -> None:
        networks = {**initial.networks, "detector": deepcopy(network).cpu().to_weights()}
        save(replace(initial, networks=networks, metrics={**initial.metrics, _EXAMPLE_COUNT_KEY: example_count}))

    schedule = _OPTIMIZER_PARAMETERS[parameters.device]
    train_for_duration(
        network, compute_batch_loss, parameters.duration_s, save_network, schedule, rate_factors=parameters.rate_factors
    )
