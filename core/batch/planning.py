"""Expanding the files and directories that the user names into a list of stacks."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from math import inf
from pathlib import Path

from core.batch.fingerprints import compute_source_signature
from core.batch.item import BatchItem
from core.batch.output_directory import BatchOutputDirectory
from core.batch.stack_discovery import iter_stack_paths
from core.domain.stack import StackSource, resolve_index
from core.io.stack_file import count_series, describe_stack
from core.utils.errors import InputError, ParameterError
from core.utils.progress import Progress, ignore_progress


@dataclass(frozen=True)
class BatchInputs:
    """Which stacks a batch consists of."""

    paths: Sequence[Path]
    """Files, and directories to search."""
    series: int | None = None
    """The series to read from each file, from 1. None selects all."""
    time: int | None = None
    """The time point to read from each series, from 1. None selects all."""
    axes: str | None = None
    """See `StackSource.axes`."""
    is_single_sequence: bool = False
    """Whether all stacks form one time or pressure series. Otherwise only the time points within a file do."""
    interval_s: float | None = None
    """The time between two steps of a sequence. It overrides the one that a file records."""


def plan_batch(
    inputs: BatchInputs, output_directory: BatchOutputDirectory, progress: Progress = ignore_progress
) -> list[BatchItem]:
    """Return an item per series and time point in `inputs`, other than those in `output_directory`.

    A stack that cannot be read yields an item with an `error_message`.
    """
    if inputs.interval_s is not None and not 0 < inputs.interval_s < inf:
        raise ParameterError("interval_s", inputs.interval_s, "must be a positive number of seconds")
    paths = _list_unique_stack_paths(inputs.paths, output_directory)
    items = []
    listed_paths: set[Path] = set()
    for index, path in enumerate(paths):
        progress(index / len(paths), "Listing the stacks")
        # Each file of a multi-file set opens as the whole set.
        if path.resolve() in listed_paths:
            continue
        file_items = list(_iter_file_items(path, inputs))
        file_paths = {file_path for item in file_items if item.info for file_path in item.info.file_paths}
        listed_paths.update(file_path.resolve() for file_path in file_paths)
        selects_all = inputs.series is None and inputs.time is None
        is_whole_file_listed = selects_all and not any(item.error_message for item in file_items)
        signature = compute_source_signature(StackSource(path, axes=inputs.axes), sorted(file_paths))
        items += [
            replace(item, source_signature=signature, is_whole_file_listed=is_whole_file_listed) for item in file_items
        ]
    if not inputs.is_single_sequence:
        return items
    return [
        replace(
            item,
            sequence_name=items[0].name,
            step=index + 1,
            time_s=_get_time_s(index, inputs.interval_s),
            is_in_single_sequence=True,
        )
        for index, item in enumerate(items)
    ]


def _list_unique_stack_paths(input_paths: Sequence[Path], output_directory: BatchOutputDirectory) -> list[Path]:
    paths_by_target = {}
    for input_path in input_paths:
        for path in iter_stack_paths(input_path.absolute(), output_directory):
            paths_by_target[path.resolve()] = path
    return list(paths_by_target.values())


def _iter_file_items(path: Path, inputs: BatchInputs) -> Iterator[BatchItem]:
    """Yield an item per selected series and time point. A series that cannot be read does not affect the others."""
    stem = re.sub(r"\.ome$", "", path.stem, flags=re.IGNORECASE).lstrip(".") or "stack"
    try:
        series_count = count_series(path)
    except InputError as error:
        yield BatchItem(stem, StackSource(path), error_message=str(error))
        return
    series_numbers = range(1, series_count + 1) if inputs.series is None else [inputs.series]
    for series in series_numbers:
        is_only_series = series == 1 and series_count <= 1
        source = StackSource(path, None if is_only_series else series, axes=inputs.axes)
        name = f"{stem}-s{series}" if series_count > 1 else stem
        try:
            yield from _iter_series_items(name, source, inputs)
        except InputError as error:
            yield BatchItem(name, source, error_message=str(error))


def _iter_series_items(name: str, source: StackSource, inputs: BatchInputs) -> Iterator[BatchItem]:
    """Yield an item per selected time point of `source`. Raises `InputError` if it lacks `inputs.time`."""
    info = describe_stack(source)
    if inputs.time is not None:
        resolve_index(source.path.name, "time", info.timepoint_count, inputs.time)
    # Reading refuses a 2D movie, which is then one failure instead of one per frame.
    is_movie = info.shape_zyx[0] == 1 and not source.axes
    if info.timepoint_count == 1 or is_movie:
        yield BatchItem(name, source, info)
        return
    recorded_times_s = () if inputs.interval_s else info.timestamps_s
    time_numbers = range(1, info.timepoint_count + 1) if inputs.time is None else [inputs.time]
    for time in time_numbers:
        yield BatchItem(
            f"{name}-t{time}",
            replace(source, time=time),
            info,
            sequence_name=name,
            step=time,
            time_s=recorded_times_s[time - 1] if recorded_times_s else _get_time_s(time - 1, inputs.interval_s),
        )


def _get_time_s(step_index: int, interval_s: float | None) -> float | None:
    return None if interval_s is None else step_index * interval_s
