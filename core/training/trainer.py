"""Training a checkpoint for any method."""

from collections.abc import Sequence
from dataclasses import replace
from pkgutil import resolve_name
from typing import Protocol

from core.domain.checkpoint import Checkpoint
from core.domain.run import RunConfig
from core.domain.settings import Settings
from core.training.labeled_stack import LabeledStack
from core.utils.errors import InputError
from core.utils.formatting import format_count
from core.utils.progress import Progress, ignore_progress


class Trainer(Protocol):
    """The function that `Method.trainer` names. With `uses_diffusion`, it diffuses the images first."""

    def __call__(
        self, examples: Sequence[LabeledStack], settings: Settings, progress: Progress, *, uses_diffusion: bool
    ) -> Checkpoint: ...


def train_checkpoint(
    examples: Sequence[LabeledStack], settings: Settings, progress: Progress = ignore_progress
) -> Checkpoint:
    """Train the method of `settings` on `examples`."""
    method = settings.method_spec
    if not method.trainer:
        raise InputError(f"The method {method.name} needs no model, so there is nothing to train.")
    train: Trainer = resolve_name(method.trainer)
    uses_diffusion = RunConfig(settings).uses_diffusion
    checkpoint = train(examples, settings, progress, uses_diffusion=uses_diffusion)

    section_count = sum(len(example.ground_truth.plane_indices) for example in examples)
    stack_count = len({(example.stack.name, example.stack.source) for example in examples})
    examples_text = f"{format_count(section_count, 'labelled section')} of {format_count(stack_count, 'stack')}"
    return replace(
        checkpoint,
        calibration={**checkpoint.calibration, "diffusion": uses_diffusion},
        description=f"Trained on {examples_text}",
        name="trained model",
    )
