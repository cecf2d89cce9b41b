"""Identifying the axes of a series, and measuring the series along them."""

from dataclasses import replace

from core.io.readers.series import ImageSeries
from core.utils.errors import AxesError


def resolve_axes(series: ImageSeries, requested_axes: str | None, file_name: str) -> ImageSeries:
    """Return `series` with a known code for every axis, or raise `AxesError`.

    `requested_axes` overrides the file's codes. It has one code for each axis that is longer than 1.
    """
    shape = series.array.shape
    long_axis_indices = [index for index, size in enumerate(shape) if size > 1]
    recorded_codes = "".join(series.axes[index] for index in long_axis_indices)
    codes = requested_axes.upper() if requested_axes else _infer_unknown_axes(recorded_codes)
    if not _is_valid_axes(codes, len(long_axis_indices)):
        sizes = " × ".join(str(shape[index]) for index in long_axis_indices)
        example = "TCZYX"[-len(long_axis_indices) :]
        raise AxesError(
            f"{file_name} does not say what its dimensions, {sizes}, are. Name each with `axes` as T (time), "
            f"C (channel), Z, Y or X, such as {example}."
        )
    code_by_index = dict(zip(long_axis_indices, codes, strict=True))
    # Axes of length 1 become C, which may repeat: they do not change the channel count.
    axes = "".join(code_by_index.get(index, "C") for index in range(len(series.axes)))
    has_same_time_axis = codes.find("T") == recorded_codes.find("T")
    return replace(series, axes=axes, timestamps_s=series.timestamps_s if has_same_time_axis else ())


def check_is_not_2d_movie(series: ImageSeries, file_name: str) -> None:
    """Raise `AxesError` if `series`, whose axes are resolved, has several time points of one plane each."""
    timepoint_count = series.get_size("T")
    if timepoint_count == 1 or series.get_size("Z") > 1:
        return
    codes = "".join(code for code, size in zip(series.axes, series.array.shape, strict=True) if size > 1)
    raise AxesError(
        f"{file_name} is a 2D movie of {timepoint_count} frames, and finding walls needs a z stack. "
        f"If its frames are planes of one, set `axes={codes.replace('T', 'Z')}`."
    )


def get_shape_zyx(series: ImageSeries) -> tuple[int, int, int]:
    return series.get_size("Z"), series.get_size("Y"), series.get_size("X")


def count_channels(series: ImageSeries) -> int:
    """Return the number of channels, where each color sample is one channel."""
    return series.get_size("CS")


def _infer_unknown_axes(codes: str) -> str:
    """Treat up to three unknown axes as spatial if there are no others, or else the first as Z if Z is missing."""
    if set(codes) == {"?"} and len(codes) <= 3:
        return "ZYX"[-len(codes) :]
    if "Z" not in codes:
        return codes.replace("?", "Z", 1)
    return codes


def _is_valid_axes(codes: str, axis_count: int) -> bool:
    has_duplicate = any(codes.count(code) > 1 for code in "TZYX")
    return len(codes) == axis_count and set(codes) <= set("TCZYXSP") and not has_duplicate
