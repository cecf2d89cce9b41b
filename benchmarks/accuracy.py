"""Accuracy of the default method on phantoms and on real walls: `python -m benchmarks.accuracy`.

The real data is read from the directory that VESSELWALL_DATA names.
"""

import argparse
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np

from benchmarks.datasets import get_data_directory, read_dataset_index
from benchmarks.markdown_table import print_header, print_row
from core.domain.run import RunConfig
from core.domain.stack import Stack
from core.io.stack_file import read_stack
from core.meshing.voxelization import voxelize_segments
from core.metrics.phantom_score import PhantomScore, compute_area_overlap, score_phantom
from core.segmentation.pipeline import find_segment
from core.synthetic.parameters import DyePattern, PhantomParameters, sample_phantom_parameters
from core.synthetic.phantom import make_phantom
from core.utils.errors import NoVesselError


def compute_dataset_overlaps(dataset_directory: Path, *, uses_seeds: bool) -> Iterator[tuple[float, float]]:
    """Yield the inner and outer area overlap of each stack of a data set. With `uses_seeds`, use the index's seeds."""
    for entry in read_dataset_index(dataset_directory):
        stack = read_stack(entry.stack_path)
        segment = find_segment(stack, RunConfig().with_seed(entry.seed_zyx if uses_seeds else None))
        predicted_labels = voxelize_segments([segment], stack.shape_zyx, stack.get_spacing_um())
        yield compute_area_overlap(predicted_labels, read_stack(entry.labels_path).image[0])


def _evaluate_phantom(parameters: PhantomParameters) -> PhantomScore | None:
    """Render and segment a phantom. Return None if no vessel is found."""
    phantom = make_phantom(parameters)
    # Among many similar tubes none is the most prominent, so a seed must select the vessel.
    seed_zyx = phantom.get_seed_voxel() if parameters.has_packed_neighbors else None
    stack = Stack(phantom.image[None], phantom.spacing_px, f"phantom {parameters.seed}")
    try:
        segment = find_segment(stack, RunConfig().with_seed(seed_zyx))
    except NoVesselError:
        return None
    return score_phantom(segment, phantom)


def _format_parameters(parameters: PhantomParameters) -> list[str]:
    return [
        str(parameters.seed),
        f"{parameters.radius_px:.0f}",
        f"{parameters.wall_px:.1f}",
        f"{parameters.z_step_px:.1f}",
        f"{parameters.photon_count:.0f}",
        f"{parameters.deep_transmission:.0%}",
        "no" if parameters.valve_position_radii is None else "yes",
    ]


def _print_phantom_accuracy(seeds: range, dye_pattern: DyePattern | None) -> None:
    """Print a row for each of `seeds`, and the mean errors. Without `dye_pattern`, each phantom has a random one."""
    print_header(
        "Seed", "Radius", "Wall", "z step", "Photons", "Deepest light", "Valve", "Length found", "Inner", "Outer"
    )
    errors_px = []
    for seed in seeds:
        parameters = sample_phantom_parameters(seed)
        if dye_pattern:
            parameters = replace(parameters, dye_pattern=dye_pattern)
        score = _evaluate_phantom(parameters)
        if score is None:
            print_row(*_format_parameters(parameters), "none", "", "")
            continue
        inner_px, outer_px = score.mean_error_px[[0, -1]]
        errors_px.append((inner_px, outer_px))
        print_row(*_format_parameters(parameters), f"{score.coverage:.0%}", f"{inner_px:.2f}", f"{outer_px:.2f}")
    mean_inner_px, mean_outer_px = np.mean(errors_px, 0)
    print(
        f"\nFound {len(errors_px)} of {len(seeds)}. Mean error {np.mean(errors_px):.3f} px "
        f"(inner {mean_inner_px:.3f}, outer {mean_outer_px:.3f}), median {np.median(np.mean(errors_px, 1)):.3f} px."
    )


def _print_dataset_accuracy(dataset_directory: Path, *, uses_seeds: bool) -> None:
    overlaps = list(compute_dataset_overlaps(dataset_directory, uses_seeds=uses_seeds))
    inner, outer = np.mean(overlaps, 0)
    print(f"{dataset_directory.name}, {len(overlaps)} stack(s): area overlap {inner:.1%} inner, {outer:.1%} outer")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--first-seed", type=int, default=0)
    parser.add_argument("--phantoms", type=int, default=20)
    parser.add_argument("--any-dye", action="store_true", help="include patchy, hooped and nuclear dye")
    arguments = parser.parse_args()
    seeds = range(arguments.first_seed, arguments.first_seed + arguments.phantoms)
    _print_phantom_accuracy(seeds, None if arguments.any_dye else DyePattern.EVEN)
    if data_directory := get_data_directory():
        _print_dataset_accuracy(data_directory / "femur", uses_seeds=False)
        _print_dataset_accuracy(data_directory / "myelin", uses_seeds=True)


if __name__ == "__main__":
    main()
