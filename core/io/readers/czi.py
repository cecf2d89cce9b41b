"""Zeiss CZI. Each scene is a series. czifile stitches tiles by their stage positions, and pads with zeros."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from math import prod
from pathlib import Path
from xml.etree import ElementTree

import czifile
import numpy as np

from core.io.readers.calibration import get_immersion_index, get_voxel_size_um
from core.io.readers.series import FrameArray, ImageSeries, SeriesLoader, create_truncation_error
from core.utils.arrays import Pixels

_OLE_DATE_EPOCH = np.datetime64("1899-12-30")
_SECONDS_PER_DAY = 86_400


@contextmanager
def open_file(path: Path) -> Iterator[list[SeriesLoader]]:
    with czifile.CziFile(path) as file:
        yield [partial(_load_series, path, file, image) for image in file.scenes.values()]


def _load_series(path: Path, file: czifile.CziFile, image: czifile.CziImage) -> ImageSeries:
    index_axis_count = min(image.axes.index(axis) for axis in "YXS" if axis in image.axes)
    planes_per_subblock = prod(size for axis, size in image.subblock_sizes.items() if axis not in "YX")
    min_subblock_count = prod(image.shape[:index_axis_count]) // planes_per_subblock
    entries = image.directory_entries
    if len(entries) < min_subblock_count or max(entry.file_position for entry in entries) >= path.stat().st_size:
        raise create_truncation_error(path)

    def read_frame(frame_index: tuple[int, ...]) -> Pixels:
        # A selection uses the file's coordinates, which need not start at 0.
        selection = {
            axis: start + index for axis, start, index in zip(image.axes, image.start, frame_index, strict=False)
        }
        return image(roi=image.bbox, **selection).asarray()  # type: ignore[arg-type]

    objective = image.objective
    return ImageSeries(
        name=image.name,
        axes=re.sub("[^TCZYXS]", "?", image.axes),
        array=FrameArray(image.shape, image.dtype, index_axis_count, read_frame),
        voxel_size_um=get_voxel_size_um(image.coord_scales, image.coord_units),
        channel_names=_read_channel_names(file, image),
        immersion_index=objective.get("ImmersionRefractiveIndex") or get_immersion_index(objective.get("Immersion")),
        numerical_aperture=objective.get("LensNA") or None,
        timestamps_s=_read_timestamps_s(file, image),
        is_z_descending=_is_z_descending(file, image),
    )


def _find_elements(file: czifile.CziFile, element_path: str) -> list[ElementTree.Element]:
    return [] if file.xml_element is None else file.xml_element.findall(element_path)


def _read_channel_names(file: czifile.CziFile, image: czifile.CziImage) -> tuple[str, ...]:
    """Return the name of each channel, or else of its dye. czifile lists an unnamed channel under its ID."""
    channel_ids = {channel.get("Id") for channel in _find_elements(file, ".//Channels/Channel")}
    return tuple(
        channel.get("Fluor", channel.get("DyeName", "")) if key in channel_ids else key
        for key, channel in image.channels.items()
    )


def _list_first_entries(image: czifile.CziImage, axis: str) -> list[czifile.CziDirectoryEntryDV]:
    """Return one subblock per coordinate of `axis`, in order: the one whose other coordinates are lowest."""
    entry_by_coordinate: dict[int, czifile.CziDirectoryEntryDV] = {}
    for entry in sorted(image.directory_entries, key=lambda entry: entry.start):
        entry_by_coordinate.setdefault(entry.start[entry.dims.index(axis)], entry)
    return [entry_by_coordinate[coordinate] for coordinate in sorted(entry_by_coordinate)]


def _read_subblocks(
    file: czifile.CziFile, entries: list[czifile.CziDirectoryEntryDV]
) -> list[czifile.CziSubBlockSegmentData]:
    """Read the headers of the subblocks that `entries` refer to, except those that were deleted."""
    segments = (entry.read_segment_data(file) for entry in entries)
    return [segment for segment in segments if isinstance(segment, czifile.CziSubBlockSegmentData)]


def _read_timestamps_s(file: czifile.CziFile, image: czifile.CziImage) -> tuple[float, ...]:
    """Return the times in the attachment TimeStamps, or else the acquisition times of the subblocks.

    czifile's coordinates of T are not used, because they prefer the interval that was set.
    """
    if "T" not in image.axes:
        return ()
    timepoint_count = image.sizes["T"]
    timestamps = file.timestamps
    if timestamps is not None and len(timestamps) == timepoint_count:
        return tuple((timestamps * _get_seconds_per_unit(timestamps[0], image.datetime)).tolist())
    subblocks = _read_subblocks(file, _list_first_entries(image, "T"))
    datetimes = np.array([subblock.datetime or "NaT" for subblock in subblocks], "M8[ns]")
    if len(datetimes) != timepoint_count or np.isnat(datetimes).any():
        return ()
    return tuple(((datetimes - datetimes[0]) / np.timedelta64(1, "s")).tolist())


def _get_seconds_per_unit(first_timestamp: float, acquisition_date: np.datetime64 | None) -> int:
    """Return the unit of the attachment TimeStamps, which holds either seconds or OLE dates, in days."""
    if acquisition_date is None:
        return 1
    ole_date = (acquisition_date.astype("M8[s]") - _OLE_DATE_EPOCH) / np.timedelta64(1, "D")
    # The two dates can be in different time zones.
    return _SECONDS_PER_DAY if abs(first_timestamp - ole_date) < 1 else 1


def _is_z_descending(file: czifile.CziFile, image: czifile.CziImage) -> bool:
    """Return whether x, y and the z index are declared left-handed or, without a declaration, whether z decreases."""
    if "Z" not in image.axes:
        return False
    for handedness in _find_elements(file, ".//Dimensions/Z/XYZHandedness"):
        if handedness.text in ("LeftHanded", "RightHanded"):
            return handedness.text == "LeftHanded"
    scale_um = image.coord_scales.get("Z", 0) * 1e6
    increments = _find_elements(file, ".//Dimensions/Z/Positions/Interval/Increment")
    offset_lists = _find_elements(file, ".//Dimensions/Z/Positions/List/Offsets")
    z_steps_um = [
        scale_um,
        *(float(increment.text or 0) for increment in increments),
        *(_compute_mean_step((offsets.text or "").split()) for offsets in offset_lists),
        _read_focus_step_um(file, image),
    ]
    # If another drive acquires the stack, the focus drive only drifts, by much less than a step per plane.
    return min(z_steps_um) < -abs(scale_um) / 2


def _read_focus_step_um(file: czifile.CziFile, image: czifile.CziImage) -> float:
    """Return the signed mean step between the focus positions of the planes, or 0 if they are not recorded."""
    entries = _list_first_entries(image, "Z")
    subblock_xml = "".join(subblock.metadata() for subblock in _read_subblocks(file, [entries[0], entries[-1]]))
    travel_um = _compute_mean_step(re.findall("<FocusPosition>([^<]+)<", subblock_xml))
    return travel_um / max(1, len(entries) - 1)


def _compute_mean_step(positions: list[str]) -> float:
    if len(positions) < 2:
        return 0
    return (float(positions[-1]) - float(positions[0])) / (len(positions) - 1)
