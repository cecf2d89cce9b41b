"""The default method on real fluorescence, and on stacks with no vessel: `python -m benchmarks.real_tissue`.

The real data is read from the directory that VESSELWALL_DATA names.
"""

import argparse
import time
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from scipy import ndimage

from benchmarks.datasets import DatasetEntry, get_data_directory, read_dataset_index
from benchmarks.markdown_table import print_header, print_row
from benchmarks.vessel_free_stacks import VESSEL_FREE_RENDERERS, render_vessel_free_stack
from benchmarks.vessel_overlay import write_overlay
from core.domain.labels import LUMEN
from core.domain.run import RunConfig
from core.domain.segment import VesselSegment
from core.domain.stack import Stack
from core.io.stack_file import read_stack
from core.measurement.end_extension import get_solid_extension
from core.measurement.sections import compute_centerline, get_low_confidence_mask, measure_sections
from core.measurement.summary import measure_length_um
from core.meshing.voxelization import voxelize_segments
from core.segmentation.cnn_graph_cut import preload_model
from core.segmentation.pipeline import find_segment
from core.utils.arrays import Bools, Pixels, Triple
from core.utils.errors import NoVesselError

_DATASET_NAMES = ("two-photon", "fluorescence")
_TUBULE_NAME = "kidney-tubule"
_TUBULE_PLANES = slice(30, 60)
"""The planes in which the tubule's lumen is compared with its reference."""
_RESULT_COLUMNS = ("Appearance", "Length (µm)", "Diameter (µm)", "Doubtful", "Time (s)")


@dataclass(frozen=True)
class _SearchResult:
    stack: Stack
    segment: VesselSegment | None
    """None if the search refused the stack."""
    duration_s: float


def measure_centerline_in_mask(segment: VesselSegment, mask: Pixels, spacing_um: Triple) -> float:
    """Return the fraction of the centerline's length whose nearest voxel is nonzero in the (z, y, x) `mask`."""
    centers_um, steps_um = compute_centerline(segment)
    voxels = np.rint(centers_um / spacing_um).astype(int).clip(0, np.subtract(mask.shape, 1))
    return float(np.average(mask[*voxels.T] > 0, weights=np.linalg.norm(steps_um, axis=1)))


def threshold_dark_lumen(image: Pixels, seed_zyx: Triple) -> Bools:
    """Return the (z, y, x) mask of the dark connected component of `image` that contains `seed_zyx`.

    After a Gaussian of 1 px, a voxel is dark below (the seed's value + the 90th percentile of the seed's plane) / 2.4.
    """
    seed = tuple(map(round, seed_zyx))
    smoothed = ndimage.gaussian_filter(image.astype(np.float32), 1)
    threshold = (smoothed[seed] + np.percentile(smoothed[seed[0]], 90)) / 2.4
    components, _ = ndimage.label(smoothed < threshold)
    return components == components[seed]


def measure_tubule_overlap(segment: VesselSegment, stack: Stack, seed_zyx: Triple) -> float:
    """Return the intersection over union of the lumen of `segment` and the dark lumen at `seed_zyx`."""
    labels = voxelize_segments([segment], stack.shape_zyx, stack.get_spacing_um())
    lumen_mask = labels[_TUBULE_PLANES] == LUMEN
    reference_mask = threshold_dark_lumen(stack.image[0], seed_zyx)[_TUBULE_PLANES]
    return float((lumen_mask & reference_mask).sum() / (lumen_mask | reference_mask).sum())


def _run_search(stack: Stack, seed_zyx: Triple | None) -> _SearchResult:
    start_s = time.perf_counter()
    try:
        segment = find_segment(stack, RunConfig().with_seed(seed_zyx))
    except NoVesselError:
        segment = None
    return _SearchResult(stack, segment, time.perf_counter() - start_s)


def _format_result(result: _SearchResult) -> list[str]:
    """Return the cells of `_RESULT_COLUMNS`."""
    segment = result.segment
    if segment is None:
        return ["refused", "", "", "", f"{result.duration_s:.1f}"]
    diameters_um = measure_sections(segment)["inner_diameter_um"]
    diameters_um = diameters_um[np.isfinite(diameters_um)]
    return [
        segment.appearance.label,
        f"{measure_length_um(segment, get_solid_extension(segment, result.stack)):.0f}",
        f"{np.median(diameters_um):.1f}" if diameters_um.size else "",
        f"{get_low_confidence_mask(segment).mean():.0%}",
        f"{result.duration_s:.1f}",
    ]


def _format_scores(result: _SearchResult, entry: DatasetEntry) -> list[str]:
    """Return the cells for the centerline in the mask and for the lumen's overlap. Each is empty with no reference."""
    in_mask_cell = ""
    overlap_cell = ""
    if result.segment and entry.labels_path.is_file():
        mask = read_stack(entry.labels_path).image[0]
        in_mask_cell = f"{measure_centerline_in_mask(result.segment, mask, result.stack.get_spacing_um()):.0%}"
    if result.segment and entry.seed_zyx and entry.stack_path.stem == _TUBULE_NAME:
        overlap_cell = f"{measure_tubule_overlap(result.segment, result.stack, entry.seed_zyx):.0%}"
    return [in_mask_cell, overlap_cell]


def _save_overlay(overlay_directory: Path | None, name: str, result: _SearchResult) -> None:
    if overlay_directory is None:
        return
    cells = zip(_RESULT_COLUMNS, _format_result(result), strict=True)
    title = "; ".join([name, *(f"{column}: {cell}" for column, cell in cells if cell)])
    overlay_directory.mkdir(parents=True, exist_ok=True)
    write_overlay(overlay_directory / f"{name}.png", result.stack, result.segment, title)


def _print_real_stacks(entries: list[DatasetEntry], overlay_directory: Path | None, *, uses_seeds: bool) -> None:
    """Print a row for each of `entries`. With `uses_seeds`, an entry that has a seed is searched from it."""
    print_header("Stack", "Seed", *_RESULT_COLUMNS, "Centerline in mask", "Lumen overlap")
    for entry in entries:
        name = entry.stack_path.stem
        seed_zyx = entry.seed_zyx if uses_seeds else None
        result = _run_search(read_stack(entry.stack_path), seed_zyx)
        seed_cell = ",".join(f"{index:g}" for index in seed_zyx) if seed_zyx else "none"
        print_row(name, seed_cell, *_format_result(result), *_format_scores(result, entry))
        _save_overlay(overlay_directory, f"{name}-seeded" if seed_zyx else name, result)
    print()


def _print_refusals(names: list[str], overlay_directory: Path | None) -> None:
    print_header("Stack with no vessel", *_RESULT_COLUMNS)
    refused_count = 0
    for name in names:
        result = _run_search(render_vessel_free_stack(name), None)
        refused_count += result.segment is None
        print_row(name, *_format_result(result))
        _save_overlay(overlay_directory, name, result)
    print(f"\nRefused {refused_count} of {len(names)}.")


def _list_real_stacks() -> list[DatasetEntry]:
    data_directory = get_data_directory()
    if data_directory is None:
        print("VESSELWALL_DATA is not set, so the real stacks are skipped.\n")
        return []
    return [entry for name in _DATASET_NAMES for entry in read_dataset_index(data_directory / name)]


def main() -> None:
    entries = _list_real_stacks()
    all_names = [*(entry.stack_path.stem for entry in entries), *VESSEL_FREE_RENDERERS]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeded", action="store_true", help="search from the seed in index.csv, where it has one")
    parser.add_argument("--overlays", type=Path, metavar="DIRECTORY", help="write a PNG file of each result there")
    parser.add_argument(
        "--only", nargs="+", choices=all_names, default=all_names, metavar="NAME", help="any of: %(choices)s"
    )
    arguments = parser.parse_args()

    preload_model()
    if selected_entries := [entry for entry in entries if entry.stack_path.stem in arguments.only]:
        _print_real_stacks(selected_entries, arguments.overlays, uses_seeds=arguments.seeded)
    if selected_names := [name for name in VESSEL_FREE_RENDERERS if name in arguments.only]:
        _print_refusals(selected_names, arguments.overlays)


if __name__ == "__main__":
    main()
