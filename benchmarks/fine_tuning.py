"""Cross-validated accuracy on real walls, before and after fine-tuning: `python -m benchmarks.fine_tuning`.

The data is read from the directory that VESSELWALL_DATA names.
"""

import argparse
import re
import tempfile
from pathlib import Path
from typing import NamedTuple

import numpy as np

from benchmarks.datasets import get_data_directory, read_dataset_index
from benchmarks.process_profile import profile_vesselwall
from core.domain.channels import ChannelSelection
from core.domain.checkpoint import Checkpoint
from core.domain.ground_truth import GroundTruthContours
from core.domain.labels import WALL
from core.domain.run import RunConfig
from core.domain.settings import Settings
from core.io.stack_file import read_stack
from core.meshing.voxelization import voxelize_segments
from core.metrics.phantom_score import compute_area_overlap
from core.segmentation.pipeline import find_segment
from core.training.labeled_stack import LabeledStack
from core.training.trainer import train_checkpoint
from core.utils.errors import NoVesselError


class _Scores(NamedTuple):
    inner_overlap: float
    outer_overlap: float
    wall_dice: float


def _load_labeled_stacks(dataset_directory: Path) -> list[LabeledStack]:
    labeled_stacks = []
    for entry in read_dataset_index(dataset_directory):
        stack = read_stack(entry.stack_path)
        ground_truth = GroundTruthContours.from_labels(read_stack(entry.labels_path), stack, "z")
        labeled_stacks.append(LabeledStack(stack, ChannelSelection(), ground_truth))
    return labeled_stacks


def _split_into_folds(labeled_stacks: list[LabeledStack], fold_count: int) -> list[list[LabeledStack]]:
    """Assign the subjects to folds in round-robin order, or the labeled sections if there is only one stack.

    A stack's subject is the part of its name before the first hyphen or underscore.
    """
    if len(labeled_stacks) == 1:
        [labeled] = labeled_stacks
        return [[labeled.select_sections(slice(index, None, fold_count))] for index in range(fold_count)]
    subjects = [re.split("[-_]", labeled.stack.name)[0] for labeled in labeled_stacks]
    sorted_subjects = sorted(set(subjects))
    folds: list[list[LabeledStack]] = [[] for _ in range(fold_count)]
    for labeled, subject in zip(labeled_stacks, subjects, strict=True):
        folds[sorted_subjects.index(subject) % fold_count].append(labeled)
    return folds


def _score_checkpoint(labeled: LabeledStack, checkpoint: Checkpoint | None) -> _Scores:
    """Segment with `checkpoint` (None is the bundled one), and score the labeled sections. No vessel scores 0."""
    stack = labeled.stack
    config = RunConfig(labeled.add_seed_from_labels(Settings()), labeled.channels, checkpoint)
    try:
        segment = find_segment(stack, config)
    except NoVesselError:
        return _Scores(0, 0, 0)
    plane_indices = labeled.ground_truth.plane_indices
    predicted_labels = voxelize_segments([segment], stack.shape_zyx, stack.get_spacing_um())[plane_indices]
    true_labels = labeled.ground_truth.labels[plane_indices]
    predicted_wall = predicted_labels == WALL
    true_wall = true_labels == WALL
    wall_dice = 2 * (predicted_wall & true_wall).sum() / (predicted_wall.sum() + true_wall.sum())
    return _Scores(*compute_area_overlap(predicted_labels, true_labels), wall_dice)


def _format_mean_percentages(scores: list[_Scores]) -> str:
    return ", ".join(f"{100 * mean:.1f}" for mean in np.mean(scores, 0))


def _print_cross_validation(dataset_directory: Path, fold_count: int) -> None:
    folds = _split_into_folds(_load_labeled_stacks(dataset_directory), fold_count)
    bundled_scores = []
    fine_tuned_scores = []
    for test_fold in folds:
        training_stacks = [labeled for fold in folds if fold is not test_fold for labeled in fold]
        checkpoint = train_checkpoint(training_stacks, Settings())
        bundled_scores += [_score_checkpoint(labeled, None) for labeled in test_fold]
        fine_tuned_scores += [_score_checkpoint(labeled, checkpoint) for labeled in test_fold]
    print(
        f"{dataset_directory.name}: {_format_mean_percentages(bundled_scores)} bundled; "
        f"{_format_mean_percentages(fine_tuned_scores)} fine-tuned",
        flush=True,
    )


def _print_training_time(dataset_directory: Path) -> None:
    pair_arguments: list[object] = []
    for entry in read_dataset_index(dataset_directory):
        pair_arguments += ["--pair", entry.stack_path, entry.labels_path]
    with tempfile.TemporaryDirectory() as output_directory:
        profile = profile_vesselwall("train", *pair_arguments, "-o", Path(output_directory, "model.h5"))
    print(f"{dataset_directory.name}: {profile}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("datasets", nargs="*", default=["myelin", "heart", "ivus"])
    parser.add_argument("--folds", type=int, default=2)
    parser.add_argument("--time", action="store_true", help="instead, time `vesselwall train` on each whole data set")
    arguments = parser.parse_args()
    data_directory = get_data_directory()
    if not data_directory:
        parser.error("the environment variable VESSELWALL_DATA is not set")
    for name in arguments.datasets:
        if arguments.time:
            _print_training_time(data_directory / name)
        else:
            _print_cross_validation(data_directory / name, arguments.folds)


if __name__ == "__main__":
    main()
