"""Leave-one-subject-out cross-validation of every method (Essa, Jones and Xie 2019, section 4)."""

import hashlib
import json
import time
import zipfile
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from importlib.metadata import version
from pathlib import Path

import numpy as np

from core.domain.checkpoint import Checkpoint
from core.domain.methods import CNN_GRAPH_CUT, COUPLED_S_EXCESS, OPTIMAL_SURFACE_HMM, Method
from core.domain.run import RunConfig
from core.domain.settings import Settings
from core.io.atomic import write_atomically
from core.metrics.evaluation import score_sections
from core.segmentation.method import SearchRequest, create_method, ignore_sections
from core.segmentation.pipeline import find_segment
from core.segmentation.published.base import PublishedMethod, prepare_centerline
from core.training.labeled_stack import LabeledStack
from core.training.trainer import train_checkpoint
from core.utils.arrays import Floats, Ints, Pixels
from core.utils.errors import InputError, NoVesselError
from core.utils.progress import Progress, Stage, scale_progress
from core.validation.patch_accuracy import measure_patch_accuracy
from core.validation.variants import VARIANTS

_TRAINING_PROGRESS_RANGES = {COUPLED_S_EXCESS: (0, 0.4), OPTIMAL_SURFACE_HMM: (0.4, 0.45), CNN_GRAPH_CUT: (0.45, 0.7)}
"""The methods that each fold trains. A method's checkpoint holds every transition model, so it serves all variants."""
_CACHE_KEY_LENGTH = 16


@dataclass(frozen=True)
class StackResult:
    """The scores of `VARIANTS` on one stack, after training on the other subjects."""

    subject: str
    stack_name: str
    scores: Floats
    """(variant, labeled section, border, column), from `score_sections`."""
    plane_indices: Ints
    """(labeled section,)"""
    seconds_per_section: Floats
    """(variant,): the search time divided by the number of solved sections. NaN if the search found no vessel."""


@dataclass(frozen=True)
class StudyResult:
    stacks: list[StackResult]
    patch_accuracy_percent: Floats | None
    """(subject, patch length), if the patch sizes were compared."""


@dataclass(frozen=True)
class _Fold:
    """The stacks of one subject, and those of all the others."""

    training: list[LabeledStack]
    held_out: list[LabeledStack]


def run_study(
    labeled_stacks: Sequence[LabeledStack],
    subjects: Sequence[str],
    settings: Settings,
    output_directory: Path,
    progress: Progress,
    *,
    compares_patch_sizes: bool = False,
) -> StudyResult:
    """Hold out each subject in turn, train on the others, and score `VARIANTS` on its stacks.

    `subjects` names the subject of each of `labeled_stacks`. With `compares_patch_sizes`, each fold also runs
    `measure_patch_accuracy`. Each fold's results are cached in `output_directory`, and are reused while the data, the
    settings and the program's version stay the same.
    """
    image_hashes = [_hash_array(labeled.volume.image) for labeled in labeled_stacks]
    _validate_subjects(labeled_stacks, subjects, image_hashes)
    cache_key = _compute_cache_key(labeled_stacks, subjects, settings, image_hashes)
    distinct_subjects = list(dict.fromkeys(subjects))
    scoring_fraction = 0.5 if compares_patch_sizes else 1

    stack_results = []
    patch_accuracies = []
    for fold_index, subject in enumerate(distinct_subjects):
        fold = _create_fold(labeled_stacks, subjects, subject)
        fold_progress = _create_fold_progress(progress, fold_index, len(distinct_subjects))
        cache_path = output_directory / "folds" / f"{cache_key}-{fold_index + 1}.npz"
        scoring_progress = scale_progress(fold_progress, 0, scoring_fraction)
        arrays = _load_or_compute(cache_path, partial(_score_fold, fold, settings, scoring_progress))
        for index, labeled in enumerate(fold.held_out):
            result = StackResult(
                subject=subject,
                stack_name=labeled.stack.name,
                scores=arrays[f"scores{index}"],
                plane_indices=labeled.ground_truth.plane_indices,
                seconds_per_section=arrays[f"seconds{index}"],
            )
            stack_results.append(result)
        if compares_patch_sizes:
            patch_progress = scale_progress(fold_progress, scoring_fraction, 1)
            score_patches = partial(_score_patch_lengths, fold, settings, patch_progress)
            patch_arrays = _load_or_compute(cache_path.with_suffix(".patches.npz"), score_patches)
            patch_accuracies.append(patch_arrays["accuracy"])
    return StudyResult(stack_results, np.array(patch_accuracies) if compares_patch_sizes else None)


def _validate_subjects(
    labeled_stacks: Sequence[LabeledStack], subjects: Sequence[str], image_hashes: Sequence[str]
) -> None:
    if len(subjects) != len(labeled_stacks):
        raise InputError(f"There are {len(labeled_stacks)} pairs but {len(subjects)} subjects. Name one for each pair.")
    if len(set(subjects)) < 2:
        raise InputError("A study leaves one subject out at a time, so it needs at least two.")
    subjects_by_hash: dict[str, str] = {}
    for labeled, subject, image_hash in zip(labeled_stacks, subjects, image_hashes, strict=True):
        first_subject = subjects_by_hash.setdefault(image_hash, subject)
        if subject != first_subject:
            raise InputError(
                f"The image in {labeled.stack.name} is given for two subjects, so it would be tested on itself."
            )


def _create_fold(labeled_stacks: Sequence[LabeledStack], subjects: Sequence[str], held_out_subject: str) -> _Fold:
    pairs = list(zip(labeled_stacks, subjects, strict=True))
    return _Fold(
        training=[labeled for labeled, subject in pairs if subject != held_out_subject],
        held_out=[labeled for labeled, subject in pairs if subject == held_out_subject],
    )


def _create_fold_progress(progress: Progress, fold_index: int, fold_count: int) -> Progress:
    def report_progress(fraction: float, stage: Stage) -> None:
        progress((fold_index + fraction) / fold_count, f"Subject {fold_index + 1} of {fold_count}: {stage}")

    return report_progress


def _hash_array(array: Pixels) -> str:
    return hashlib.sha256(np.ascontiguousarray(array).data).hexdigest()


def _compute_cache_key(
    labeled_stacks: Sequence[LabeledStack], subjects: Sequence[str], settings: Settings, image_hashes: list[str]
) -> str:
    """Return a hash of all the inputs that determine a fold's results."""
    label_keys = [
        (_hash_array(labeled.ground_truth.labels), labeled.ground_truth.axis, labeled.stack.get_spacing_um())
        for labeled in labeled_stacks
    ]
    inputs = (version("vesselwall"), json.dumps(settings.to_dict()), subjects, image_hashes, label_keys)
    return hashlib.sha256(repr(inputs).encode()).hexdigest()[:_CACHE_KEY_LENGTH]


def _load_or_compute(path: Path, compute_arrays: Callable[[], dict[str, Floats]]) -> dict[str, Floats]:
    """Return the arrays in the file `path`. If it is missing or corrupt, compute them and write it."""
    with suppress(FileNotFoundError, zipfile.BadZipFile), np.load(path) as archive:
        return dict(archive)
    arrays = compute_arrays()
    with write_atomically(path) as temporary_path, temporary_path.open("wb") as file:
        np.savez(file, allow_pickle=False, **arrays)
    return arrays


def _score_patch_lengths(fold: _Fold, settings: Settings, progress: Progress) -> dict[str, Floats]:
    return {"accuracy": measure_patch_accuracy(fold.training, fold.held_out, settings, progress)}


def _score_fold(fold: _Fold, settings: Settings, progress: Progress) -> dict[str, Floats]:
    """Train every method, and return the results of `_score_variants` for each held-out stack."""
    checkpoints = {}
    for method, (start, end) in _TRAINING_PROGRESS_RANGES.items():
        method_settings = settings.with_method(method.name)
        checkpoints[method] = train_checkpoint(fold.training, method_settings, scale_progress(progress, start, end))

    arrays = {}
    stack_count = len(fold.held_out)
    for index, labeled in enumerate(fold.held_out):
        stack_progress = scale_progress(
            progress, 0.7 + 0.3 * index / stack_count, 0.7 + 0.3 * (index + 1) / stack_count
        )
        scores, seconds_per_section = _score_variants(labeled, checkpoints, settings, stack_progress)
        arrays[f"scores{index}"] = scores
        arrays[f"seconds{index}"] = seconds_per_section
    return arrays


def _score_variants(
    labeled: LabeledStack, checkpoints: Mapping[Method, Checkpoint], settings: Settings, progress: Progress
) -> tuple[Floats, Floats]:
    """Segment `labeled` with each of `VARIANTS`, and return the `scores` and `seconds_per_section` of `StackResult`.

    The published methods share one centerline. The time to prepare it is added to the time of each.
    """
    settings = labeled.add_seed_from_labels(settings)
    request = SearchRequest(labeled.stack, RunConfig(settings, labeled.channels))
    start_time_s = time.perf_counter()
    centerline = None
    with suppress(NoVesselError):
        centerline = prepare_centerline(request, scale_progress(progress, 0, 0.1))
    preparation_s = time.perf_counter() - start_time_s

    scores = []
    seconds_per_section = []
    variant_count = len(VARIANTS)
    for index, variant in enumerate(VARIANTS):
        variant_progress = scale_progress(
            progress, 0.1 + 0.9 * index / variant_count, 0.1 + 0.9 * (index + 1) / variant_count
        )
        config = RunConfig(variant.apply_to_settings(settings), labeled.channels, checkpoints.get(variant.method))
        start_time_s = time.perf_counter()
        implementation = create_method(variant.method)
        segment = None
        if not isinstance(implementation, PublishedMethod):
            with suppress(NoVesselError):
                segment = find_segment(labeled.stack, config, variant_progress)
        elif centerline:
            start_time_s -= preparation_s
            variant_request = replace(request, config=config)
            segment = implementation.solve_sections(variant_request, centerline, variant_progress, ignore_sections)
        elapsed_s = time.perf_counter() - start_time_s
        seconds_per_section.append(elapsed_s / len(segment) if segment else np.nan)
        scores.append(score_sections(segment, labeled.stack, labeled.ground_truth))
    return np.array(scores), np.array(seconds_per_section)
