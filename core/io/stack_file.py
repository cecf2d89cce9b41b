"""Reading a stack from a file of any registered format. Only the requested series, time point and region are read."""

from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, replace
from importlib import import_module
from pathlib import Path
from typing import Any

import numpy as np

from core.domain.stack import Stack, StackSource, VoxelSize, check_size, get_region_slices, resolve_index
from core.io.readers.series import ImageSeries, SeriesLoader
from core.io.stack_axes import check_is_not_2d_movie, count_channels, get_shape_zyx, resolve_axes
from core.io.stack_blocks import get_block_shape, read_block, read_thumbnail, split_into_slabs
from core.io.stack_colors import drop_redundant_samples
from core.io.stack_formats import (
    OME_ZARR_FORMAT,
    SLICES_FORMAT,
    STACK_FORMAT_BY_SUFFIX,
    TIFF_FORMAT,
    StackFormat,
)
from core.io.stack_metadata import normalize_metadata
from core.utils.arrays import Pixels
from core.utils.errors import InputError, VesselWallError
from core.utils.progress import Progress, ignore_progress

_PROMOTED_DTYPES = {"bool": "uint8", "float16": "float32"}


@dataclass(frozen=True)
class StackInfo:
    """The metadata of one series of a file."""

    shape_zyx: tuple[int, int, int]
    channel_count: int
    timepoint_count: int
    series_count: int
    """The number of series in the file."""
    voxel_size_um: VoxelSize
    name: str
    """The name of the series."""
    channel_names: tuple[str, ...]
    """One name per channel, with "" for an unnamed one. Empty if none has a name."""
    immersion_index: float | None
    """The refractive index of the objective's medium."""
    byte_count: int
    """The size in memory of one time point, with all channels."""
    timestamps_s: tuple[float, ...]
    """The recorded time of each time point, from the first. Empty if the file records none."""
    numerical_aperture: float | None
    is_z_descending: bool
    suggested_z_step_um: float | None
    file_paths: tuple[Path, ...]
    """If the series is stored in several files that can each be opened as it, all of those, sorted. Otherwise empty."""


def describe_stack(source: StackSource) -> StackInfo:
    """Return the metadata of `source.series`, or of the first series if that is None.

    Pixels are read only from a color picture, whose channel count depends on them.
    """
    if source.series is None:
        source = replace(source, series=1)
    with _open_file(source.path) as loaders:
        return _describe_series(_load_series(source, loaders), len(loaders))


def count_series(path: Path) -> int:
    """Return the number of series in `path`, including those that cannot be read."""
    with _open_file(path) as loaders:
        return len(loaders)


def is_zarr(directory: Path) -> bool:
    """Return whether `directory` has the metadata file of Zarr 2 or 3."""
    return any((directory / name).exists() for name in (".zgroup", "zarr.json"))


def list_series(
    source: StackSource, progress: Progress = ignore_progress
) -> list[tuple[StackInfo, Pixels] | InputError]:
    """Return, for each series of `source.path`, its metadata and a 2D thumbnail, or the error that reading raised."""
    entries: list[tuple[StackInfo, Pixels] | InputError] = []
    with _open_file(source.path) as loaders:
        series_count = len(loaders)
        for series_number in range(1, series_count + 1):
            progress(series_number / series_count, "Opening")
            try:
                series = _load_series(replace(source, series=series_number), loaders)
                _check_is_searchable(source, series)
                with _convert_library_errors(source.path):
                    entries.append((_describe_series(series, series_count), read_thumbnail(series)))
            except InputError as error:
                entries.append(error)
    return entries


def read_stack(
    source: StackSource | Path, progress: Progress = ignore_progress, on_start: Callable[[Stack], None] | None = None
) -> Stack:
    """Read all channels of the series, time point and region that `source` selects.

    If the stack is read in several slabs, `on_start` is called after the first, which is the central one. It receives
    the stack whose image is still being filled. An RGB image of a single dye is reduced to one channel. A 2D movie
    raises `AxesError`, unless `source.axes` is set.
    """
    if not isinstance(source, StackSource):
        source = StackSource(source)
    file_name = source.path.absolute().name
    with _open_file(source.path) as loaders:
        series = _load_series(source, loaders)
        _check_is_searchable(source, series)
        info = _describe_series(series, len(loaders))
        time_index = resolve_index(file_name, "time", info.timepoint_count, source.time)
        region_slices = get_region_slices(source.region, info.shape_zyx)
        shape = (info.channel_count, *get_block_shape(region_slices))
        dtype = _get_stack_dtype(series)
        check_size(file_name, shape, dtype.itemsize)
        with _convert_library_errors(source.path):
            image = np.zeros(shape, dtype)
        stack = Stack(
            image,
            info.voxel_size_um,
            file_name,
            channel_names=info.channel_names,
            immersion_index=info.immersion_index,
            source=replace(source, path=source.path.absolute()),
            numerical_aperture=info.numerical_aperture,
            is_z_descending=info.is_z_descending,
            suggested_z_step_um=info.suggested_z_step_um,
        )
        slabs = split_into_slabs(series, region_slices)
        for slab_index, slab_slices in enumerate(slabs):
            progress(slab_index / len(slabs), "Reading")
            target_slices = [
                slice(slab.start - region.start, slab.stop - region.start)
                for slab, region in zip(slab_slices, region_slices, strict=True)
            ]
            with _convert_library_errors(source.path):
                image[:, *target_slices] = read_block(series, time_index, slab_slices)
            if on_start and slab_index == 0 and len(slabs) > 1:
                on_start(stack)
    return stack


def _detect_format(path: Path) -> StackFormat:
    if path.is_dir():
        return OME_ZARR_FORMAT if is_zarr(path) else SLICES_FORMAT
    return STACK_FORMAT_BY_SUFFIX.get(path.suffix.lower(), TIFF_FORMAT)


@contextmanager
def _open_file(path: Path) -> Iterator[list[SeriesLoader]]:
    """Open `path` with its format's reader. An exception in the block, such as a callback's, passes unchanged."""
    if not path.exists():
        raise InputError(f"There is no file {path}.")
    with ExitStack() as exit_stack:
        with _convert_library_errors(path):
            reader = import_module(_detect_format(path).module_path)
            loaders = exit_stack.enter_context(reader.open_file(path))
        if not loaders:
            raise InputError(f"{path.name} holds no image.")
        yield loaders


@contextmanager
def _convert_library_errors(path: Path) -> Iterator[None]:
    """Convert what a reader or its library raises in the block, while it reads `path`, to `InputError`."""
    try:
        yield
    except VesselWallError, ImportError:
        raise
    except MemoryError as error:
        raise InputError(f"There is not enough memory for {path.name}. Crop it with `region`.") from error
    except Exception as error:  # A damaged file can raise any exception type in its reader or in a codec.
        if isinstance(error, OSError) and error.filename:
            raise InputError(f"Could not read {error.filename}: {error.strerror}.") from error
        cause = " ".join(str(error).split())
        raise InputError(
            f"{path.name} is damaged or truncated, or is not {_detect_format(path).description} ({cause})."
        ) from error


def _load_series(source: StackSource, loaders: list[SeriesLoader]) -> ImageSeries:
    """Return the series that `source` selects, validated, with its axes resolved and its metadata normalized."""
    file_name = source.path.name
    series_index = resolve_index(file_name, "series", len(loaders), source.series)
    with _convert_library_errors(source.path):
        series = loaders[series_index]()
        _check_is_intensity_image(series, file_name)
        series = resolve_axes(series, source.axes, file_name)
        return normalize_metadata(drop_redundant_samples(series))


def _check_is_intensity_image(series: ImageSeries, file_name: str) -> None:
    if series.array.dtype.kind not in "buif":
        raise InputError(f"{file_name} holds {series.array.dtype} values, which are not intensities.")
    if 0 in series.array.shape:
        raise InputError(f"{file_name} holds no image.")
    if "M" in series.axes:
        raise InputError(
            f"{series.name or file_name} is a scan of tiles that are not merged. "
            "Choose its merged series, or merge it in the microscope's software."
        )


def _check_is_searchable(source: StackSource, series: ImageSeries) -> None:
    # Axes that the user named are not questioned, which lets a frame of a movie be read as a single plane.
    if not source.axes:
        check_is_not_2d_movie(series, source.path.name)


def _get_stack_dtype(series: ImageSeries) -> np.dtype[Any]:
    """Return the type of the pixels in memory, which has the native byte order."""
    dtype_name = series.array.dtype.name
    return np.dtype(_PROMOTED_DTYPES.get(dtype_name, dtype_name))


def _describe_series(series: ImageSeries, series_count: int) -> StackInfo:
    channel_count = count_channels(series)
    return StackInfo(
        shape_zyx=get_shape_zyx(series),
        channel_count=channel_count,
        timepoint_count=series.get_size("T"),
        series_count=series_count,
        voxel_size_um=series.voxel_size_um,
        name=series.name,
        channel_names=series.channel_names,
        immersion_index=series.immersion_index,
        byte_count=channel_count * series.get_size("ZYX") * _get_stack_dtype(series).itemsize,
        timestamps_s=series.timestamps_s,
        numerical_aperture=series.numerical_aperture,
        is_z_descending=series.is_z_descending,
        suggested_z_step_um=series.suggested_z_step_um,
        file_paths=series.file_paths,
    )
