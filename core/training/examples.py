"""Rounds of the emission network's examples from a volume with ground truth."""

from collections.abc import Sequence
from dataclasses import dataclass
from math import ceil

import numpy as np
import torch

from core.training.ground_truth_volume import GroundTruthVolume
from core.training.ray_examples import RayExamples, sample_refinement_examples, sample_wide_examples


@dataclass(frozen=True, kw_only=True)
class ExampleSamplingParameters:
    """The composition of one round of examples."""

    refinement_example_count: int = 7
    """The number of windows for the coarse and the final pass."""
    wide_example_count: int = 3
    """The number of windows for the wide pass."""


DEFAULT_EXAMPLE_SAMPLING_PARAMETERS = ExampleSamplingParameters()


def sample_examples(
    truth: GroundTruthVolume,
    rng: np.random.Generator,
    round_count: float,
    parameters: ExampleSamplingParameters = DEFAULT_EXAMPLE_SAMPLING_PARAMETERS,
) -> RayExamples:
    """Return `round_count` rounds of examples from `truth`. The count of each kind is rounded up."""
    refinement_count = ceil(parameters.refinement_example_count * round_count)
    wide_count = ceil(parameters.wide_example_count * round_count)
    batches = [sample_refinement_examples(truth, rng) for _ in range(refinement_count)]
    batches += [sample_wide_examples(truth, rng) for _ in range(wide_count)]
    return concatenate_examples(batches)


def concatenate_examples(batches: Sequence[RayExamples]) -> RayExamples:
    """Concatenate `batches`, which must not be empty, along the example axis."""
    return RayExamples(*(torch.cat(tensors) for tensors in zip(*batches, strict=True)))
