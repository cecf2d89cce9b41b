"""Nikon ND2. Each stage position is a series."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from math import isfinite, nan
from pathlib import Path

import nd2
import numpy as np

from core.io.readers.calibration import convert_to_um
from core.io.readers.series import FrameArray, ImageSeries, SeriesLoader, create_truncation_error
from core.utils.arrays import Pixels


@contextmanager
def open_file(path: Path) -> Iterator[list[SeriesLoader]]:
    with nd2.ND2File(path) as file:
        position_count = file.sizes.get("P", 1)
        yield [partial(_load_series, path, file, position_index) for position_index in range(position_count)]


def _load_series(path: Path, file: nd2.ND2File, position_index: int) -> ImageSeries:
    axes = "".join(file.sizes)
    index_axis_count = len(axes.rstrip("CYXS"))
    attributes = file.attributes
    is_raw = not (attributes.compressionType or file.is_legacy)
    raw_byte_count = attributes.sequenceCount * attributes.heightPx * (attributes.widthBytes or 0)
    if is_raw and raw_byte_count > path.stat().st_size:
        raise create_truncation_error(path)

    def read_frame(frame_index: tuple[int, ...]) -> Pixels:
        flat_index = np.ravel_multi_index(frame_index, file.shape[:index_axis_count]) if frame_index else 0
        # nd2 returns zeros for the frames that an aborted scan did not acquire.
        if flat_index >= attributes.sequenceCount:
            raise create_truncation_error(path)
        return file.read_frame(flat_index).copy()

    series = ImageSeries(
        name=_read_position_name(file, position_index),
        axes=re.sub("[^TCZYXSP]", "?", axes),
        array=FrameArray(file.shape, file.dtype, index_axis_count, read_frame),
        position_index=position_index,
        timestamps_s=_read_timestamps_s(file, position_index),
        is_z_descending=_is_z_descending(file),
    )
    channels = None if file.is_legacy else file.metadata.channels
    if not channels:
        return series
    volume = channels[0].volume
    # nd2 reports a size of 1 for an uncalibrated axis.
    x, y, z = (
        convert_to_um(size_um, "um") if is_calibrated else None
        for size_um, is_calibrated in zip(volume.axesCalibration, volume.axesCalibrated, strict=True)
    )
    return replace(
        series,
        voxel_size_um=(z, y, x),
        channel_names=tuple(channel.channel.name for channel in channels),
        immersion_index=channels[0].microscope.immersionRefractiveIndex,
        numerical_aperture=channels[0].microscope.objectiveNumericalAperture,
    )


def _read_position_name(file: nd2.ND2File, position_index: int) -> str:
    names: list[str | None] = []
    for loop in file.experiment:
        if loop.type == "XYPosLoop":
            names.extend(point.name for point in loop.parameters.points)
    name = names[position_index] if position_index < len(names) else None
    return name or f"Position {position_index + 1}"


def _read_timestamps_s(file: nd2.ND2File, position_index: int) -> tuple[float, ...]:
    """Return the acquisition time of the first frame of each time point, or nothing unless all are recorded.

    The period of the time loop is only a setting, which an acquisition exceeds if a stack takes longer.
    """
    if file.is_legacy or "T" not in file.sizes:
        return ()
    events = file.events(orient="list")
    time_s_by_frame = dict(zip(events.get("Index", ()), events.get("Time [s]", ()), strict=False))
    timestamps_s: dict[int, float] = {}
    for frame_index, loop_indices in enumerate(file.loop_indices):
        if loop_indices.get("P", 0) == position_index:
            timestamps_s.setdefault(loop_indices["T"], time_s_by_frame.get(frame_index, nan))
    return tuple(timestamps_s.values()) if all(map(isfinite, timestamps_s.values())) else ()


def _is_z_descending(file: nd2.ND2File) -> bool:
    """Return whether z decreases with the plane index, as in nd2's event column `Z-Series`."""
    for loop in file.experiment:
        if loop.type == "ZStackLoop":
            return loop.parameters.bottomToTop == (loop.parameters.stepUm < 0)
    return False
