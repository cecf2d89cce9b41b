"""Times the commands, a batch, the window, the published method and a baseline: `python -m benchmarks.speed`.

Each measurement runs in a separate process. The window needs a display, and the baseline needs `uv` on the PATH.
"""

import argparse
import json
import os
import statistics
import sys
import tempfile
import time
from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from benchmarks.markdown_table import print_table
from benchmarks.process_profile import ProcessProfile, profile_command, profile_vesselwall
from benchmarks.speed_phantoms import SpeedPhantom, write_speed_phantom
from core.export.registry import EXPORT_FORMATS

_LARGE_CUBES = (SpeedPhantom.LARGE_CUBE, SpeedPhantom.LARGE_CUBE_ALONG_Z)
_WINDOW_PHANTOMS = (SpeedPhantom.LARGE_CUBE, SpeedPhantom.SMALL_CUBE, SpeedPhantom.WIDE_FIELD, SpeedPhantom.LONG_VESSEL)
_EXPORT_FORMAT_NAMES = ("stl", "labels", "csv", "xlsx", "report")
_BATCH_STACK_COUNT = 8


@dataclass(frozen=True)
class _BenchmarkConfig:
    phantom_directory: Path
    output_directory: Path
    seed: int
    repeat_count: int
    """The number of runs of `segment` on each large cube. The median is reported."""

    def prepare_stack(self, name: SpeedPhantom, seed_offset: int = 0) -> Path:
        """Return the path of a phantom, which is rendered on its first use."""
        return write_speed_phantom(name, self.seed + seed_offset, self.phantom_directory)


def _benchmark_baseline(config: _BenchmarkConfig) -> None:
    script_path = Path(__file__).with_name("slgbuilder_baseline.py")
    for name in _LARGE_CUBES:
        profile = profile_command("uv", "run", "--quiet", "--script", script_path, config.prepare_stack(name))
        result = json.loads(profile.stdout)
        print(
            f"The peer on {name}: {result['duration_s']:.3g} s, {profile.peak_memory_gb:.2f} GB, "
            f"{result['error_px']:.2f} px off"
        )


def _profile_median_run(repeat_count: int, *arguments: object) -> ProcessProfile:
    profiles = [profile_vesselwall(*arguments) for _ in range(repeat_count)]
    profiles.sort(key=lambda profile: profile.duration_s)
    return profiles[repeat_count // 2]


def _benchmark_commands(config: _BenchmarkConfig) -> None:
    cells: dict[str, dict[str, str]] = defaultdict(dict)
    for name in SpeedPhantom:
        stack_path = config.prepare_stack(name)
        output_directory = Path(tempfile.mkdtemp(dir=config.output_directory))
        project_path = output_directory / "project.h5"
        cells["`--help`"][name] = str(profile_vesselwall("--help"))
        cells["`info`"][name] = str(profile_vesselwall("info", stack_path))
        repeat_count = config.repeat_count if name in _LARGE_CUBES else 1
        profile = _profile_median_run(repeat_count, "segment", stack_path, "-o", project_path, "--overwrite")
        cells["`segment`"][name] = str(profile)
        if name is SpeedPhantom.LARGE_CUBE_ALONG_Z:
            continue
        for format_name in _EXPORT_FORMAT_NAMES:
            target_path = output_directory / f"export{EXPORT_FORMATS[format_name].file_suffix}"
            profile = profile_vesselwall("export", project_path, f"--{format_name}", target_path)
            cells[f"`export --{format_name}`"][name] = str(profile)
    print_table("Command, with start-up", cells)


def _format_duration(duration_s: float) -> str:
    return f"{duration_s:.3g} s" if duration_s > 0.3 else f"{1000 * duration_s:.0f} ms"


def _benchmark_window(config: _BenchmarkConfig) -> None:
    cells: dict[str, dict[str, str]] = defaultdict(dict)
    for name in _WINDOW_PHANTOMS:
        arguments: list[object] = [config.prepare_stack(name)]
        if name is SpeedPhantom.LARGE_CUBE:
            arguments.append("--train")
        profile = profile_command(sys.executable, "-m", "benchmarks.window", *arguments, "--start-time", time.time())
        records = [json.loads(line) for line in profile.stdout.splitlines()]
        for record in records:
            cells[record["operation"]][name] = _format_duration(record["duration_s"])
        max_stall_s = max(record["max_stall_s"] for record in records)
        cells["Longest stall"][name] = f"{1000 * max_stall_s:.0f} ms"
        cells["Peak memory of all processes"][name] = f"{profile.peak_memory_gb:.2f} GB"
    print_table("Window", cells)


def _benchmark_batch(config: _BenchmarkConfig) -> None:
    stack_paths = [config.prepare_stack(SpeedPhantom.SMALL_CUBE, offset) for offset in range(_BATCH_STACK_COUNT)]
    output_directory = Path(tempfile.mkdtemp(dir=config.output_directory))
    mean_segment_s = statistics.fmean(
        profile_vesselwall("segment", path, "-o", output_directory / f"{path.stem}.h5").duration_s
        for path in stack_paths[:2]
    )
    batch_arguments = ("batch", *stack_paths, "-o", output_directory / "batch")
    first_run = profile_vesselwall(*batch_arguments)
    repeated_run = profile_vesselwall(*batch_arguments)
    print(
        f"\nA batch of {_BATCH_STACK_COUNT} {SpeedPhantom.SMALL_CUBE} stacks: {first_run}, "
        f"with {first_run.busy_core_count:.1f} cores busy. Run again: {repeated_run}."
    )
    print(f"{_BATCH_STACK_COUNT} times `segment`: {_BATCH_STACK_COUNT * mean_segment_s:.3g} s.")


def _benchmark_published_method(config: _BenchmarkConfig) -> None:
    stack_path = config.prepare_stack(SpeedPhantom.LARGE_CUBE)
    result = json.loads(profile_command(sys.executable, "-m", "benchmarks.published_method", stack_path).stdout)
    print(f"\nDiffusion of {SpeedPhantom.LARGE_CUBE}: {result['diffusion_s']:.3g} s.")
    print(f"A section by the paper's method: {result['section_s']:.3g} s.")
    print(
        f"In its literal form: {result['unoptimized_section_s']:.3g} s, "
        f"with borders {result['max_difference_px']:.2g} px apart."
    )


_BENCHMARKS: dict[str, Callable[[_BenchmarkConfig], None]] = {
    "peer": _benchmark_baseline,
    "commands": _benchmark_commands,
    "window": _benchmark_window,
    "batch": _benchmark_batch,
    "published": _benchmark_published_method,
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seed", type=int, default=12, help="the random seed of the phantoms")
    parser.add_argument("--repeats", type=int, default=3, help="the number of runs of `segment` on 512³, for a median")
    parser.add_argument("--only", nargs="+", choices=_BENCHMARKS, default=list(_BENCHMARKS))
    parser.add_argument("--keep", type=Path, help="a directory that caches the phantoms between runs")
    arguments = parser.parse_args()
    print(f"On {os.process_cpu_count()} cores")
    with tempfile.TemporaryDirectory() as temporary_directory:
        output_directory = Path(temporary_directory)
        phantom_directory = arguments.keep or output_directory
        config = _BenchmarkConfig(phantom_directory, output_directory, arguments.seed, arguments.repeats)
        for name in arguments.only:
            _BENCHMARKS[name](config)


if __name__ == "__main__":
    main()
