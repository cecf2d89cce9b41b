"""Imaris IMS 5.5 and later, which is based on HDF5. Only the full resolution is read."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import datetime
from functools import partial
from pathlib import Path

import h5py
import hdf5plugin  # noqa: F401 (importing it registers the LZ4 filter, which Imaris can write)
import numpy as np

from core.io.hdf5 import reject_external_links
from core.io.readers.calibration import get_voxel_size_um
from core.io.readers.metadata import is_reflection, parse_positive_number
from core.io.readers.series import ImageSeries, SeriesLoader, create_truncation_error
from core.utils.arrays import Pixels

_UNSPECIFIED_NAME = "(name not specified)"


@dataclass(frozen=True)
class _ImarisArray:
    """A (time, channel, z, y, x) `LazyArray`. Each volume is a separate dataset, padded to whole chunks."""

    level: h5py.Group
    shape: tuple[int, ...]
    dtype: np.dtype
    chunks: tuple[int, ...]

    def __getitem__(self, slices: tuple[slice, ...], /) -> Pixels:
        ranges = [range(size)[axis_slice] for size, axis_slice in zip(self.shape, slices, strict=True)]
        time_indices, channel_indices, *ranges_zyx = ranges
        # Explicit bounds exclude the padding.
        slices_zyx = tuple(slice(indices.start, indices.stop) for indices in ranges_zyx)

        def read_channels(time_index: int) -> list[Pixels]:
            time_point = self.level[f"TimePoint {time_index}"]
            return [time_point[f"Channel {index}/Data"][slices_zyx] for index in channel_indices]

        return np.array([read_channels(time_index) for time_index in time_indices])


@contextmanager
def open_file(path: Path) -> Iterator[list[SeriesLoader]]:
    with h5py.File(path, "r", locking=False) as file:
        reject_external_links(path, file)
        yield [partial(_load_series, path, file)]


def _load_series(path: Path, file: h5py.File) -> ImageSeries:
    level = file["DataSet/ResolutionLevel 0"]
    metadata = file["DataSetInfo"]
    first_channel = level["TimePoint 0/Channel 0"]
    image_metadata = metadata["Image"]
    channel_count = len(level["TimePoint 0"])
    shape_zyx = [
        int(_read_attribute(first_channel, f"ImageSize{axis}") or _read_attribute(image_metadata, axis))
        for axis in "ZYX"
    ]
    dataset = first_channel["Data"]
    if np.greater(shape_zyx, dataset.shape).any() or not dataset.id.get_storage_size():
        raise create_truncation_error(path)
    chunks_zyx = dataset.chunks or (1, 1, 1)
    channel_keys = [f"Channel {index}" for index in range(channel_count)]
    channels = [metadata[key] for key in channel_keys if key in metadata]
    channel_names = [_read_attribute(channel, "Name") for channel in channels]
    scales = _read_scales(image_metadata, shape_zyx)
    unit = _read_attribute(image_metadata, "Unit") or "um"
    return ImageSeries(
        name="",
        axes="TCZYX",
        array=_ImarisArray(level, (len(level), channel_count, *shape_zyx), dataset.dtype, (1, 1, *chunks_zyx)),
        voxel_size_um=get_voxel_size_um(scales, dict.fromkeys(scales, unit)),
        channel_names=tuple("" if name == _UNSPECIFIED_NAME else name for name in channel_names),
        immersion_index=_find_positive_number([image_metadata, *channels], "RefractionIndexImmersion"),
        numerical_aperture=_find_positive_number([image_metadata, *channels], "NumericalAperture"),
        timestamps_s=_read_timestamps_s(metadata, len(level)),
        is_z_descending=is_reflection(scales.values()),
    )


def _read_scales(image_metadata: h5py.Group, shape_zyx: list[int]) -> dict[str, float]:
    """Return the signed sampling step of each spatial axis."""
    scales = {}
    # Extents 0, 1 and 2 are x, y and z. Each runs from the outer face of the first voxel to that of the last.
    for axis, extent_index, voxel_count in zip("ZYX", (2, 1, 0), shape_zyx, strict=True):
        maximum = float(_read_attribute(image_metadata, f"ExtMax{extent_index}") or 0)
        minimum = float(_read_attribute(image_metadata, f"ExtMin{extent_index}") or 0)
        scales[axis] = (maximum - minimum) / voxel_count
    return scales


def _read_timestamps_s(metadata: h5py.Group, timepoint_count: int) -> tuple[float, ...]:
    """Return the time of each time point, or nothing if one is missing or is not a date."""
    if "TimeInfo" not in metadata or timepoint_count == 1:
        return ()
    time_metadata = metadata["TimeInfo"]
    texts = [_read_attribute(time_metadata, f"TimePoint{index + 1}") for index in range(timepoint_count)]
    try:
        datetimes = [datetime.fromisoformat(text) for text in texts]
    except ValueError:
        return ()
    return tuple((value - datetimes[0]).total_seconds() for value in datetimes)


def _find_positive_number(groups: list[h5py.Group], name: str) -> float | None:
    """Return the attribute `name` of the first of `groups` in which it is a positive number."""
    return next(filter(None, (parse_positive_number(_read_attribute(group, name)) for group in groups)), None)


def _read_attribute(group: h5py.Group, name: str) -> str:
    """Return the attribute `name`, or "" if it is missing. Imaris stores each one as an array of single bytes."""
    return np.asarray(group.attrs.get(name, b"")).tobytes().rstrip(b"\0").decode(errors="replace")
