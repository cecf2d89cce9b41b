"""Training that also measures its gain, on labels that are held out."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from math import isnan, nan

import numpy as np

from core.domain.annotations import ContourAnnotation
from core.domain.checkpoint import Checkpoint
from core.domain.run import RunConfig
from core.domain.settings import Settings
from core.domain.stack import Stack
from core.metrics.evaluation import SCORE_COLUMNS, score_sections
from core.segmentation.pipeline import find_segment
from core.training.annotation_dataset import extract_labeled_stacks
from core.training.fine_tuning import FINE_TUNING_STEP_COUNT
from core.training.labeled_stack import LabeledStack
from core.training.trainer import train_checkpoint
from core.utils.errors import NoVesselError
from core.utils.formatting import format_count
from core.utils.progress import Progress, scale_progress


@dataclass(frozen=True)
class HoldOutParameters:
    fold_count: int = 5
    """One stack or section in this many is held out."""
    trial_step_divisor: int = 4
    """The trial run takes the full run's steps divided by this."""
    min_trial_step_count: int = 10
    annotation_step_count: int = 200
    """The default length of fine-tuning on annotations, which are few."""


_PARAMETERS = HoldOutParameters()


@dataclass(frozen=True)
class _Score:
    error_px: float
    """NaN if no border was found."""
    overlap_percent: float

    def __str__(self) -> str:
        error = "no border" if isnan(self.error_px) else f"an error of {self.error_px:.2f} px"
        return f"{error} with {self.overlap_percent:.1f}% overlap"


def train_on_annotations(
    stack: Stack, config: RunConfig, annotations: Sequence[ContourAnnotation], progress: Progress
) -> Checkpoint:
    """Run `train_and_validate` on the sections of `stack` that the user has outlined or accepted."""
    settings = config.settings
    if settings.method_spec.bundled_checkpoint and not settings.training_step_count:
        settings = replace(settings, training_step_count=_PARAMETERS.annotation_step_count)
    return train_and_validate(extract_labeled_stacks(stack, config.channels, annotations), settings, progress)


def train_and_validate(examples: Sequence[LabeledStack], settings: Settings, progress: Progress) -> Checkpoint:
    """Train on all `examples`.

    If the method has a bundled checkpoint, a short trial run on a part of the examples is first compared with it on
    the rest. The result's `metrics` and `description` hold that comparison.
    """
    if not settings.method_spec.bundled_checkpoint:
        return train_checkpoint(examples, settings, progress)
    training, held_out = split_examples(examples)
    if not held_out:
        checkpoint = train_checkpoint(examples, settings, progress)
        return replace(checkpoint, description=f"{checkpoint.description}. One section leaves none to check it on")

    step_count = settings.training_step_count or FINE_TUNING_STEP_COUNT
    trial_step_count = max(_PARAMETERS.min_trial_step_count, step_count // _PARAMETERS.trial_step_divisor)
    trial_settings = replace(settings, training_step_count=trial_step_count)
    trial = train_checkpoint(training, trial_settings, scale_progress(progress, 0, 0.2))
    before = _score_checkpoint(None, held_out, settings, scale_progress(progress, 0.2, 0.25))
    after = _score_checkpoint(trial, held_out, settings, scale_progress(progress, 0.25, 0.3))
    checkpoint = train_checkpoint(examples, settings, scale_progress(progress, 0.3, 1))

    section_count = sum(map(_count_sections, held_out))
    metrics = {
        "held_out_sections": section_count,
        "bundled_error_px": before.error_px,
        "bundled_overlap_percent": before.overlap_percent,
        "trial_error_px": after.error_px,
        "trial_overlap_percent": after.overlap_percent,
    }
    description = (
        f"{checkpoint.description}. In a short trial run, {format_count(section_count, 'held-out section')} "
        f"had {before} before training, and {after} after"
    )
    return replace(checkpoint, metrics=metrics, description=description)


def split_examples(examples: Sequence[LabeledStack]) -> tuple[list[LabeledStack], list[LabeledStack]]:
    """Return the training and the held-out examples.

    The last stacks are held out or, with few stacks, the last sections of the longest. A contiguous block is used
    because neighboring sections are nearly identical.
    """
    fold_count = _PARAMETERS.fold_count
    if len(examples) >= fold_count:
        training_count = len(examples) - len(examples) // fold_count
        return list(examples[:training_count]), list(examples[training_count:])
    *others, longest = sorted(examples, key=_count_sections)
    section_count = _count_sections(longest)
    if section_count == 1:
        return (others, [longest]) if others else ([longest], [])
    training_count = section_count - max(1, section_count // fold_count)
    training = [*others, longest.select_sections(slice(training_count))]
    return training, [longest.select_sections(slice(training_count, None))]


def _count_sections(example: LabeledStack) -> int:
    return len(example.ground_truth.plane_indices)


def _score_checkpoint(
    checkpoint: Checkpoint | None, examples: list[LabeledStack], settings: Settings, progress: Progress
) -> _Score:
    """Segment `examples` with `checkpoint`, or with the bundled one if it is None, and average the scores."""
    example_scores = []
    for index, example in enumerate(examples):
        config = RunConfig(example.add_seed_from_labels(settings), example.channels, checkpoint)
        example_progress = scale_progress(progress, index / len(examples), (index + 1) / len(examples))
        segment = None
        with suppress(NoVesselError):
            segment = find_segment(example.stack, config, example_progress)
        example_scores.append(score_sections(segment, example.stack, example.ground_truth))
    scores = np.concatenate(example_scores)
    errors_px = scores[..., SCORE_COLUMNS.index("amd_px")]
    overlaps_percent = scores[..., SCORE_COLUMNS.index("area_overlap_percent")]
    error_px = float(np.nanmean(errors_px)) if np.isfinite(errors_px).any() else nan
    return _Score(error_px, float(np.nan_to_num(overlaps_percent).mean()))
