"""Olympus OIB and OIF, which store one TIFF file per plane."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from math import prod
from pathlib import Path
from typing import Any, BinaryIO, override

import numpy as np
import oiffile

from core.domain.stack import VoxelSize
from core.io.readers.calibration import convert_to_um, get_immersion_index
from core.io.readers.metadata import parse_positive_number
from core.io.readers.series import FrameArray, ImageSeries, SeriesLoader, create_truncation_error
from core.utils.arrays import Pixels

_UNSET_NUMBER = 9999
_MEDIUM_BY_OBJECTIVE_SUFFIX = {r"W\w*": "water", r"O\w*": "oil", r"S\d?": "silicone"}

type _Settings = dict[str, dict[str, Any]]


class _OifFileSystem(oiffile.OifFileSystem):
    """The files of an OIF. oiffile uses their directory as a glob pattern, and finds none if its path has brackets."""

    @override
    def files(self) -> Iterator[str]:
        directory = Path(f"{self.filename}.files")
        return (f"{directory.name}/{path.name}" for path in directory.glob("[!.]*"))

    @override
    def open_file(self, filename: str, /) -> BinaryIO:
        return (Path(self.filename).parent / filename).open("rb")


@contextmanager
def open_file(path: Path) -> Iterator[list[SeriesLoader]]:
    with oiffile.OifFile(path) as file:
        if not file.is_oib:
            file.filesystem = _OifFileSystem(path)
        yield [partial(_load_series, path, file)]


def _load_series(path: Path, file: oiffile.OifFile) -> ImageSeries:
    plane_files = file.series[0]
    if len(plane_files) < prod(file.shape[:-2]):
        raise create_truncation_error(path)
    file_names = np.empty(plane_files.shape, object)
    for index, file_name in zip(plane_files.indices, plane_files, strict=True):
        file_names[index] = file_name
    file_names = file_names.reshape(file.shape[:-2])

    def read_frame(frame_index: tuple[int, ...]) -> Pixels:
        return file.asarray(file_names[frame_index])

    first_plane = _read_plane_settings(file, file_names.flat[0])
    acquisition = first_plane.get("Acquisition Parameters Common", {})
    numerical_aperture = parse_positive_number(acquisition.get("ObjectiveLens NAValue"))
    return ImageSeries(
        name="",
        # The wavelength axis, L, is read as channels.
        axes=re.sub("[^TCZYX]", "?", file.axes.replace("L", "C")),
        array=FrameArray(file.shape, file.dtype, file_names.ndim, read_frame),
        voxel_size_um=_read_voxel_size_um(file),
        channel_names=_read_channel_names(file),
        immersion_index=_infer_immersion_index(str(acquisition.get("ObjectiveLens Name", ""))),
        numerical_aperture=None if numerical_aperture == _UNSET_NUMBER else numerical_aperture,
        timestamps_s=_read_timestamps_s(file, file_names),
        is_z_descending=_is_z_descending(file, file_names),
    )


def _read_voxel_size_um(file: oiffile.OifFile) -> VoxelSize:
    lateral = file.mainfile["Reference Image Parameter"]
    axial = file.mainfile["Axis 3 Parameters Common"]
    # A file with a single plane still records the z step of the last stack that was configured.
    z = convert_to_um(axial.get("Interval"), axial.get("PixUnit")) if "Z" in file.axes else None
    y = convert_to_um(lateral.get("HeightConvertValue"), lateral.get("HeightUnit"))
    x = convert_to_um(lateral.get("WidthConvertValue"), lateral.get("WidthUnit"))
    return z, y, x


def _read_channel_names(file: oiffile.OifFile) -> tuple[str, ...]:
    settings = file.mainfile
    channels = [settings[key] for key in settings if re.fullmatch(r"Channel \d+ Parameters", key)]
    names = []
    for channel in channels:
        dye_name = str(channel.get("DyeName") or "None")
        names.append(str(channel.get("CH Name", "")) if dye_name in ("None", "(null)") else dye_name)
    return tuple(names)


def _read_plane_settings(file: oiffile.OifFile, tiff_name: str) -> _Settings:
    """Return the content of the .pty file that accompanies the plane `tiff_name`, or nothing if there is none."""
    try:
        return oiffile.SettingsFile(file.open_file(tiff_name.removesuffix(".tif") + ".pty"))
    except FileNotFoundError:
        return {}


def _list_planes_along(file: oiffile.OifFile, file_names: np.ndarray, axis: str) -> list[str]:
    """Return the names of the planes along `axis`, at index 0 of the other axes."""
    if axis not in file.axes[:-2]:
        return []
    return file_names[*(slice(None) if code == axis else 0 for code in file.axes[:-2])].tolist()


def _read_timestamps_s(file: oiffile.OifFile, file_names: np.ndarray) -> tuple[float, ...]:
    timestamps_s = []
    for name in _list_planes_along(file, file_names, "T"):
        time_axis = _read_plane_settings(file, name).get("Axis 4 Parameters", {})
        if "AbsPositionValue" not in time_axis or time_axis.get("AbsPositionUnitName", "ms") != "ms":
            return ()
        timestamps_s.append(float(time_axis["AbsPositionValue"]) / 1000)
    return tuple(timestamps_s)


def _is_z_descending(file: oiffile.OifFile, file_names: np.ndarray) -> bool:
    """Return whether the positions of the planes decrease or, if they are not recorded, the range that was set."""
    names = _list_planes_along(file, file_names, "Z")
    if not names:
        return False
    first, last = (
        _read_plane_settings(file, name).get("Axis 3 Parameters", {}).get("AbsPositionValue")
        for name in (names[0], names[-1])
    )
    if first is not None and last is not None and first != last:
        return last < first
    axial = file.mainfile["Axis 3 Parameters Common"]
    return axial.get("EndPosition", 0) < axial.get("StartPosition", 0) or axial.get("Interval", 0) < 0


def _infer_immersion_index(objective_name: str) -> float | None:
    """Return the refractive index for a name such as "UPLSAPO 60X O NA:1.35", since no field holds the medium.

    The letters after the magnification name the medium. A dry objective has none, but nor have some water-dipping
    objectives, whose series contains UM.
    """
    match = re.fullmatch(r"(\D*)[\d.]+\s*X\s*(\w*).*?\s*NA:\s*([\d.]+)\s*", objective_name)
    if match is None:
        return None
    series_name, suffix, numerical_aperture = match.groups()
    for pattern, medium in _MEDIUM_BY_OBJECTIVE_SUFFIX.items():
        if re.fullmatch(pattern, suffix):
            return get_immersion_index(medium)
    is_dry = re.fullmatch(r"\d?", suffix) and "UM" not in series_name and float(numerical_aperture) < 1
    return get_immersion_index("air") if is_dry else None
