"""Olympus OIR."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import cache, partial
from math import prod
from pathlib import Path
from xml.etree import ElementTree

import oirfile

from core.io.readers.calibration import get_immersion_index, get_voxel_size_um
from core.io.readers.metadata import parse_positive_number
from core.io.readers.series import FrameArray, ImageSeries, SeriesLoader
from core.utils.arrays import Pixels
from core.utils.errors import InputError

_AXIS_CODE_BY_TYPE = {"TIMELAPSE": "T", "LAMBDA": "L", "ZSTACK": "Z"}


@contextmanager
def open_file(path: Path) -> Iterator[list[SeriesLoader]]:
    with oirfile.OirFile(path) as file:
        yield [partial(_load_series, path, file)]


def _load_series(path: Path, file: oirfile.OirFile) -> ImageSeries:
    properties = _parse_properties(file)
    declared_axes = _find_declared_axes(properties)
    _check_planes(path, file, declared_axes)

    @cache
    def read_image() -> Pixels:
        # oirfile cannot read a region, so the whole image is unpacked into a temporary file.
        return file.asarray(out="memmap")

    return ImageSeries(
        name="",
        # The wavelength axis, L, is read as channels.
        axes="".join(file.dims).replace("L", "C"),
        array=FrameArray(file.shape, file.dtype, file.ndim - 2, lambda frame_index: read_image()[frame_index]),
        voxel_size_um=get_voxel_size_um(file.coord_scales, file.coord_units),
        channel_names=_read_channel_names(file),
        immersion_index=get_immersion_index(_find_objective_field(properties, "immersion")),
        numerical_aperture=parse_positive_number(_find_objective_field(properties, "naValue")),
        timestamps_s=_read_timestamps_s(file),
        is_z_descending="Z" in file.sizes and _is_z_descending(file, declared_axes.get("Z")),
    )


def _parse_properties(file: oirfile.OirFile) -> list[ElementTree.Element]:
    """Return the XML documents that describe the image, except any to which oirfile has appended binary data."""
    properties = []
    for xml in file.xml_metadata.get(oirfile.METADATA.LSMIMAGE, ()):
        with suppress(ElementTree.ParseError):
            properties.append(ElementTree.fromstring(xml))
    return properties


def _find_declared_axes(properties: list[ElementTree.Element]) -> dict[str, ElementTree.Element]:
    """Return, by axis code, the axes in the description of the image, or else those enabled for its acquisition."""
    axes = [axis for root in properties for axis in root.findall("{*}imageInfo/{*}axis")]
    if not axes:
        axes = [
            axis
            for root in properties
            for axis in root.findall(".//{*}axis[@enable='true']")
            if axis.get("paramEnable") != "false"
        ]
    axis_by_type = {axis.findtext("{*}axis", "").strip(): axis for axis in axes}
    return {code: axis_by_type[name] for name, code in _AXIS_CODE_BY_TYPE.items() if name in axis_by_type}


def _check_planes(path: Path, file: oirfile.OirFile, declared_axes: dict[str, ElementTree.Element]) -> None:
    """Raise `InputError` if planes are missing. oirfile sizes the image by those it finds, and pads it with zeros."""
    has_short_axis = any(
        file.sizes.get(code, 1) < int(axis.findtext("{*}maxSize") or 0) for code, axis in declared_axes.items()
    )
    # oirfile has no public list of the blocks that it found.
    stored_byte_count = sum(length for blocks in file._pixel_map.values() for _, _, length in blocks)
    if has_short_axis or stored_byte_count < file.nbytes:
        companion_name = f"{path.stem}_{len(file.companion_files) + 1:05d}"
        raise InputError(
            f"{path.name} is truncated: some of its planes are missing. "
            f"Copy it again, with {companion_name} and any other files that continue it."
        )


def _read_channel_names(file: oirfile.OirFile) -> tuple[str, ...]:
    """Return the channel names, with "" where oirfile substitutes the ID of a channel that is not described."""
    recorded_names = {channel.name for channel in file.channels}
    return tuple(str(name) if name in recorded_names else "" for name in file.coords.get("C", ()))


def _find_objective_field(properties: list[ElementTree.Element], name: str) -> str | None:
    return next(filter(None, (root.findtext(f".//{{*}}objectiveLens/{{*}}{name}") for root in properties)), None)


def _read_timestamps_s(file: oirfile.OirFile) -> tuple[float, ...]:
    """Return the time of the first frame of each time point. oirfile's coordinates may be the interval that was set."""
    timestamps_s = file.timestamps
    frames_per_timepoint = prod(file.sizes.get(code, 1) for code in "LZ")
    if timestamps_s is None or len(timestamps_s) != file.sizes.get("T", 0) * frames_per_timepoint:
        return ()
    return tuple(timestamps_s[::frames_per_timepoint].tolist())


def _is_z_descending(file: oirfile.OirFile, z_axis: ElementTree.Element | None) -> bool:
    """Return whether the positions of the frames decrease or, if they are not recorded, the range of `z_axis`.

    oirfile's coordinates are sorted, so they do not tell.
    """
    positions: list[float] = []
    for xml in file.xml_metadata.get(oirfile.METADATA.FRAMEPROPERTIES, ()):
        for value in ElementTree.fromstring(xml).findall(".//{*}axisValue"):
            if value.findtext("{*}axisType", "").strip() == "ZSTACK":
                positions.append(float(value.findtext("{*}position") or 0))
                if positions[-1] != positions[0]:
                    return positions[-1] < positions[0]
    if z_axis is None:
        return False
    start = float(z_axis.findtext("{*}startPosition") or 0)
    end = float(z_axis.findtext("{*}endPosition") or start)
    return end < start or float(z_axis.findtext("{*}step") or 0) < 0
