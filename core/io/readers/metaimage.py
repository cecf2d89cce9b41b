"""MetaImage: a text header of `key = value` fields, followed by the pixels or by the names of their files."""

import re
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache, partial
from math import prod
from pathlib import Path
from typing import BinaryIO

import numpy as np

from core.domain.stack import VoxelSize
from core.io.readers.calibration import convert_to_um
from core.io.readers.metadata import is_reflection
from core.io.readers.metaimage_data import DataFile, expand_file_pattern
from core.io.readers.series import FrameArray, ImageSeries, SeriesLoader, create_truncation_error
from core.utils.arrays import Pixels
from core.utils.errors import InputError

_MAX_HEADER_BYTES = 2**20
_DTYPE_BY_ELEMENT_TYPE = {
    "MET_CHAR": "i1",
    "MET_UCHAR": "u1",
    "MET_SHORT": "i2",
    "MET_USHORT": "u2",
    "MET_INT": "i4",
    "MET_UINT": "u4",
    "MET_LONG": "i4",
    "MET_ULONG": "u4",
    "MET_LONG_LONG": "i8",
    "MET_ULONG_LONG": "u8",
    "MET_FLOAT": "f4",
    "MET_DOUBLE": "f8",
}
_KEY_BY_SYNONYM = {
    "Orientation": "TransformMatrix",
    "Rotation": "TransformMatrix",
    "ElementByteOrderMSB": "BinaryDataByteOrderMSB",
}

type _Fields = dict[str, str]


@contextmanager
def open_file(path: Path) -> Iterator[list[SeriesLoader]]:
    yield [partial(_load_series, path)]


def _load_series(path: Path) -> ImageSeries:
    with path.open("rb") as file:
        fields = _read_fields(path, file)
        header_byte_count = file.tell()
    dimension_count = int(fields["NDims"])
    if dimension_count not in (2, 3):
        raise InputError(f"{path.name} has {dimension_count} dimensions. MetaImage files need two or three.")
    sizes_xyz = [int(size) for size in fields["DimSize"].split()[:dimension_count]]
    if len(sizes_xyz) < dimension_count or min(sizes_xyz) < 1:
        raise InputError(f"{path.name} has an invalid DimSize, {fields['DimSize']}.")
    data_files = _list_data_files(path, fields, header_byte_count, sizes_xyz)
    for data_file in data_files:
        data_file.check_size()
    shape = (*[*sizes_xyz, 1][2::-1], _count_channels(fields))

    @cache
    def read_volume() -> Pixels:
        parts = [data_file.read_values() for data_file in data_files]
        values = parts[0] if len(parts) == 1 else np.concatenate(parts)
        return values.reshape(shape)

    dtype = data_files[0].dtype.newbyteorder("=")
    spacing_text = fields.get("ElementSpacing") or fields.get("ElementSize", "")
    spacings_xyz = [float(spacing) for spacing in spacing_text.split()[:dimension_count]]
    return ImageSeries(
        name="",
        axes="ZYXC",
        array=FrameArray(shape, dtype, index_axis_count=1, read_frame=lambda frame_index: read_volume()[frame_index]),
        voxel_size_um=_get_voxel_size_um(fields, spacings_xyz),
        is_z_descending=dimension_count == 3 and _is_left_handed(fields, spacings_xyz),
    )


def _read_fields(path: Path, file: BinaryIO) -> _Fields:
    """Read the header up to its last field, ElementDataFile, and leave `file` at the end of that line."""
    fields: _Fields = {}
    while "ElementDataFile" not in fields:
        line = file.readline(_MAX_HEADER_BYTES - file.tell())
        if not line:
            raise create_truncation_error(path)
        if match := re.match(rb"\s*(\w+)\s*[=:](.*)", line):
            key = match[1].decode()
            fields[_KEY_BY_SYNONYM.get(key, key)] = _decode_text(match[2])
    return fields


def _decode_text(text: bytes) -> str:
    """Decode `text` as the file system does, because it may be a file name, and without failing on other encodings."""
    return text.strip().decode(sys.getfilesystemencoding(), "surrogateescape")


def _is_true(text: str) -> bool:
    return text.startswith(("T", "t", "1"))


def _count_channels(fields: _Fields) -> int:
    return int(fields.get("ElementNumberOfChannels", 1))


def _list_data_files(path: Path, fields: _Fields, header_byte_count: int, sizes_xyz: list[int]) -> list[DataFile]:
    specification = fields["ElementDataFile"]
    offset = int(fields.get("HeaderSize", 0))
    file_count = 1
    if specification.upper() == "LOCAL":
        names = [path.name]
        offset = offset or header_byte_count
    elif match := re.fullmatch(r"LIST(?:\s+(\d)D?)?", specification):
        file_dimension_count = int(match[1] or len(sizes_xyz) - 1)
        file_count = prod(sizes_xyz[file_dimension_count:])
        lines = path.read_bytes()[header_byte_count:].splitlines()
        names = [_decode_text(line) for line in lines if line.strip()][:file_count]
    elif re.search(r"%\d*[diu]", specification):
        file_count = sizes_xyz[-1]
        names = expand_file_pattern(specification, file_count)
    else:
        names = [specification]
    if len(names) < file_count:
        raise create_truncation_error(path)

    byte_order = ">" if _is_true(fields.get("BinaryDataByteOrderMSB", "")) else "<"
    element_type = fields["ElementType"].removesuffix("_ARRAY")
    create_data_file = partial(
        DataFile,
        offset=offset,
        dtype=np.dtype(byte_order + _DTYPE_BY_ELEMENT_TYPE[element_type]),
        value_count=prod(sizes_xyz) * _count_channels(fields) // file_count,
        is_binary=_is_true(fields.get("BinaryData", "True")),
        is_compressed=_is_true(fields.get("CompressedData", "")),
        compressed_byte_count=int(fields.get("CompressedDataSize", 0)) if file_count == 1 else 0,
    )
    return [create_data_file(path.parent / name) for name in names]


def _get_voxel_size_um(fields: _Fields, spacings_xyz: list[float]) -> VoxelSize:
    """Convert the spacing from DistanceUnits, or else from millimeters, which is ITK's convention.

    A spacing of 1 without a unit is unknown, because ITK writes it for an axis that was never calibrated.
    """
    unit = fields.get("DistanceUnits", "").strip("?")
    sizes_um = [convert_to_um(spacing, unit or "mm") if unit or abs(spacing) != 1 else None for spacing in spacings_xyz]
    x, y, z = [*sizes_um, None, None, None][:3]
    return z, y, x


def _is_left_handed(fields: _Fields, spacings_xyz: list[float]) -> bool:
    """Return whether the mapping from indices to physical coordinates is a reflection, along any axis."""
    directions = np.array(fields.get("TransformMatrix", "1 0 0 0 1 0 0 0 1").split(), float).reshape(3, 3)
    return is_reflection([np.linalg.det(directions), *spacings_xyz])
