"""Enforcing the readers' contract on metadata: a value that is implausible, or does not fit the array, is unknown."""

import re
from dataclasses import replace

import numpy as np

from core.io.readers.calibration import convert_to_um
from core.io.readers.series import ImageSeries
from core.io.stack_axes import count_channels

_PLACEHOLDER_NAME = re.compile(r"none|null|channel(:\d+)+", re.IGNORECASE)
"""What programs write for a channel without a name: a null value, or its OME ID."""
_IMMERSION_INDEX_RANGE = (1, 2)
_NUMERICAL_APERTURE_RANGE = (0.01, 2)


def normalize_metadata(series: ImageSeries) -> ImageSeries:
    """Return `series`, whose axes are resolved, with plain Python values, and with times that count from the first."""
    z_um, y_um, x_um = (convert_to_um(size_um, "um") for size_um in series.voxel_size_um)
    has_depth = series.get_size("Z") > 1
    lacks_only_z_step = has_depth and z_um is None and y_um is not None and x_um is not None
    return replace(
        series,
        voxel_size_um=(z_um, y_um, x_um),
        channel_names=_normalize_channel_names(series.channel_names, count_channels(series)),
        timestamps_s=_normalize_timestamps_s(series.timestamps_s, series.get_size("T")),
        immersion_index=_filter_by_range(series.immersion_index, *_IMMERSION_INDEX_RANGE),
        numerical_aperture=_filter_by_range(series.numerical_aperture, *_NUMERICAL_APERTURE_RANGE),
        is_z_descending=has_depth and bool(series.is_z_descending),
        suggested_z_step_um=series.suggested_z_step_um if lacks_only_z_step else None,
        file_paths=tuple(sorted(series.file_paths)),
    )


def _normalize_channel_names(names: tuple[str, ...], channel_count: int) -> tuple[str, ...]:
    stripped_names = [str(name).replace("\0", "").strip() for name in names]
    names = tuple("" if _PLACEHOLDER_NAME.fullmatch(name) else name for name in stripped_names)
    return names if len(names) == channel_count and any(names) else ()


def _normalize_timestamps_s(timestamps_s: tuple[float, ...], timepoint_count: int) -> tuple[float, ...]:
    times_s = np.array(timestamps_s, float)
    if len(times_s) != timepoint_count or timepoint_count == 1:
        return ()
    if not np.isfinite(times_s).all() or (np.diff(times_s) <= 0).any():
        return ()
    # Rounding to nanoseconds removes the error of the subtraction.
    return tuple((times_s - times_s[0]).round(9).tolist())


def _filter_by_range(value: float | None, minimum: float, maximum: float) -> float | None:
    return float(value) if value is not None and minimum <= value <= maximum else None
