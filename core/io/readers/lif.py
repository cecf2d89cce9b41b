"""Leica LIF."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from math import prod
from pathlib import Path

import liffile
import numpy as np

from core.io.readers.calibration import get_immersion_index, get_voxel_size_um
from core.io.readers.metadata import is_reflection, parse_positive_number
from core.io.readers.series import FrameArray, ImageSeries, SeriesLoader, create_truncation_error
from core.utils.arrays import Pixels
from core.utils.errors import InputError

_AXIS_CODE_BY_DIMENSION_ID = {"1": "X", "2": "Y", "3": "Z"}


@contextmanager
def open_file(path: Path) -> Iterator[list[SeriesLoader]]:
    with liffile.LifFile(path) as file:
        yield [partial(_load_series, path, image) for image in file.images]


def _load_series(path: Path, image: liffile.LifImageABC) -> ImageSeries:
    if not isinstance(image, liffile.LifImage):
        raise InputError(f"{image.path} in {path.name} holds lifetimes, not intensities. Choose another series.")
    block = image.memory_block
    if block.size < image.nbytes or block.offset + block.size > path.stat().st_size:
        raise create_truncation_error(path)

    def read_frame(frame_index: tuple[int, ...]) -> Pixels:
        return image.frame(**dict(zip(image.dims, frame_index, strict=False)))  # type: ignore[arg-type]

    scales, units = _read_scales(image)
    # Wavelength axes are read as channels.
    axes = re.sub("[λΛ]", "C", "".join(image.dims))
    settings = image.xml_element.find("./Data//*[@Immersion]")
    objective = {} if settings is None else settings.attrib
    return ImageSeries(
        name=image.path,
        axes=re.sub("[^TCZYXSM]", "?", axes),
        array=FrameArray(image.shape, image.dtype, image.ndim - len(image.frames.frame_dims), read_frame),
        voxel_size_um=get_voxel_size_um(scales, units),
        channel_names=_read_channel_names(image),
        immersion_index=get_immersion_index(objective.get("Immersion")),
        numerical_aperture=parse_positive_number(objective.get("NumericalAperture")),
        timestamps_s=_read_timestamps_s(image),
        is_z_descending=is_reflection(scales.values()),
    )


def _read_scales(image: liffile.LifImage) -> tuple[dict[str, float], dict[str, str]]:
    """Return the signed sampling step and the unit of each spatial axis. liffile's coordinates have no unit."""
    scales = {}
    units = {}
    for dimension in image.xml_element.findall("./Data/Image/ImageDescription/Dimensions/DimensionDescription"):
        axis = _AXIS_CODE_BY_DIMENSION_ID.get(dimension.attrib["DimID"])
        step_count = int(dimension.attrib["NumberOfElements"]) - 1
        if axis and step_count > 0:
            # The length runs from the first sample to the last.
            scales[axis] = float(dimension.attrib["Length"]) / step_count
            units[axis] = dimension.attrib["Unit"]
    return scales, units


def _read_channel_names(image: liffile.LifImage) -> tuple[str, ...]:
    """Return the dye names, with "" in place of the names Ch0, Ch1 and so on that liffile generates."""
    names = map(str, image.coords.get("C", ()))
    return tuple("" if name == f"Ch{index}" else name for index, name in enumerate(names))


def _read_timestamps_s(image: liffile.LifImage) -> tuple[float, ...]:
    """Return the time of the first frame of each time point, from the list with one entry per stored frame."""
    timestamps = image.timestamps if "T" in image.dims else None
    if timestamps is None:
        return ()
    # The frames of one time point are consecutive, and the outer axes repeat the time axis.
    block_count = prod(image.shape[: image.dims.index("T") + 1])
    if len(timestamps) == 0 or len(timestamps) % block_count:
        return ()
    first_timestamps = timestamps.reshape(block_count, -1)[: image.sizes["T"], 0]
    return tuple(((first_timestamps - timestamps[0]) / np.timedelta64(1, "s")).tolist())
