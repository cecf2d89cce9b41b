"""HDF5 operations that project, checkpoint and recovery files share."""

import os
import zlib
from collections.abc import Callable, Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from enum import StrEnum
from math import prod
from pathlib import Path
from typing import Any

import h5py
import imagecodecs
import numpy as np

from core.domain.stack import check_size
from core.io.atomic import write_atomically
from core.utils.arrays import Pixels
from core.utils.errors import InputError
from core.utils.progress import Progress, ignore_progress
from core.utils.version import get_program_version

FORMAT_VERSION = 3
"""`core.io.migrations` reads the earlier versions."""
_MAX_SINGLE_CHUNK_BYTES = 1_000_000
_MAX_DEFLATE_RATIO = 1032
"""Deflate needs at least 2 bits for its longest match, of 258 bytes."""


class FileKind(StrEnum):
    """The values of a file's `format` attribute."""

    PROJECT = "VesselWall project"
    CHECKPOINT = "VesselWall model"
    RECOVERY = "VesselWall recovery file"


@contextmanager
def create_file(path: Path, kind: FileKind, before_replace: Callable[[], None] = lambda: None) -> Iterator[h5py.File]:
    """Yield a new file of `kind`. It replaces `path` only if the block and `before_replace` do not raise."""
    # A Python file object reports a full disk as OSError, and needs no locks, which network drives may lack.
    with (
        write_atomically(path, before_replace) as temporary_path,
        temporary_path.open("wb+") as stream,
        h5py.File(stream, "w", libver="v110") as file,
    ):
        write_attributes(file, {"format": kind, "format_version": FORMAT_VERSION, "written_by": get_program_version()})
        yield file


@contextmanager
def open_file(path: Path, kind: FileKind) -> Iterator[h5py.File]:
    """Yield the file of `kind` at `path`. If the block fails on a missing or damaged item, raise `InputError`."""
    if not path.is_file():
        raise InputError(f"There is no file {path}.")
    try:
        with h5py.File(path, "r", locking=False) as file:
            if read_attributes(file).get("format") != kind:
                raise InputError(f"{path.name} is not a {kind}.")
            if get_format_version(file) > FORMAT_VERSION:
                raise InputError(f"{path.name} was saved by a newer VesselWall. Update the program to open it.")
            reject_external_links(path, file)
            yield file
    except (
        OSError,
        LookupError,
        ValueError,
        TypeError,
        AttributeError,
        RuntimeError,
        OverflowError,
        zlib.error,
    ) as error:
        cause = " ".join(str(error).split())
        raise InputError(f"{path.name} is damaged or is not a {kind} ({cause}).") from error


def get_format_version(file: h5py.File) -> int:
    return read_attributes(file)["format_version"]


def is_third_party_hdf5(path: Path) -> bool:
    """Return whether `path` is a readable HDF5 file that another program wrote."""
    with suppress(OSError, KeyError, RuntimeError), h5py.File(path, "r", locking=False) as file:
        return "VesselWall" not in str(file.attrs.get("format"))
    return False


def write_attributes(item: h5py.HLObject, values: Mapping[str, object]) -> None:
    """Write those of `values` that are not None as attributes of `item`."""
    for key, value in values.items():
        if isinstance(value, str):
            # Variable-length strings have no checksum.
            encoded = value.encode(errors="replace")
            item.attrs.create(key, np.bytes_(encoded), dtype=h5py.string_dtype("utf-8", max(len(encoded), 1)))
        elif value is not None:
            item.attrs[key] = value


def read_attributes(item: h5py.HLObject) -> dict[str, Any]:
    """Return the attributes of `item` as Python values, with tuples for arrays."""
    return {key: _convert_attribute(np.asarray(value).tolist()) for key, value in item.attrs.items()}


def _convert_attribute(value: Any) -> Any:
    if isinstance(value, list):
        return tuple(map(_convert_attribute, value))
    return value.decode() if isinstance(value, bytes) else value


def list_numbered_items(group: h5py.Group, key: str) -> list[Any]:
    """Return the items `key`/0, `key`/1 and so on of `group`, or none if `key` is absent."""
    item_count = len(group.get(key, ()))
    return [group[f"{key}/{index}"] for index in range(item_count)]


def write_array(group: h5py.Group, key: str, array: Pixels) -> h5py.Dataset:
    """Write `array` as the dataset `key` of `group`, with a checksum."""
    # The chunks that h5py chooses overhang a small array, and the overhang is stored too.
    chunks = array.shape if 0 < array.nbytes < _MAX_SINGLE_CHUNK_BYTES else True
    return group.create_dataset(key, data=array, fletcher32=True, chunks=chunks)


def check_dataset(dataset: h5py.Dataset) -> None:
    """Raise `InputError` unless `dataset` is numeric, complete and small enough to read. No value is read."""
    file_name = Path(dataset.file.filename).name
    if dataset.dtype.kind not in "buif":
        raise InputError(f"{file_name} is damaged: {dataset.name} is not numeric.")
    if not _is_complete(dataset):
        shape = " × ".join(map(str, dataset.shape))
        raise InputError(f"{file_name} is damaged: part of {dataset.name} is missing, as it declares {shape} values.")
    check_size(file_name, dataset.shape, dataset.dtype.itemsize)


def check_shape(dataset: h5py.Dataset, expected_shape: tuple[int | None, ...]) -> None:
    """Raise `ValueError` unless `dataset` has `expected_shape`, in which None is any size."""
    shape = dataset.shape
    if len(shape) != len(expected_shape) or any(
        expected not in (size, None) for size, expected in zip(shape, expected_shape, strict=True)
    ):
        expected_text = ", ".join("any" if size is None else str(size) for size in expected_shape)
        raise ValueError(f"{dataset.name} has the shape {shape}, not ({expected_text})")


def read_array(dataset: h5py.Dataset, progress: Progress = ignore_progress) -> Pixels:
    """Read a numeric `dataset`. Raise `InputError` if it is too large, incomplete or corrupt."""
    file_name = Path(dataset.file.filename).name
    check_dataset(dataset)
    try:
        has_plane_chunks = dataset.ndim == 4 and dataset.chunks == (1, 1, *dataset.shape[2:])
        if has_plane_chunks and dataset.filter_names == ("deflate",):
            return _decompress_planes(dataset, progress)
        return dataset[()]
    except (OSError, RuntimeError) as error:
        raise InputError(f"{file_name} is damaged: {dataset.name} fails its checksum.") from error


def read_finite_array(dataset: h5py.Dataset, expected_shape: tuple[int | None, ...] | None = None) -> Pixels:
    """Read `dataset`. Raise `ValueError` if it holds NaN or infinity, or fails `check_shape` before it is read."""
    if expected_shape is not None:
        check_shape(dataset, expected_shape)
    values = read_array(dataset)
    if not np.isfinite(values).all():
        raise ValueError(f"{dataset.name} is not finite")
    return values


def _is_complete(dataset: h5py.Dataset) -> bool:
    """Return whether the file stores all values of `dataset`. HDF5 returns zeros for those that were never written."""
    byte_count = prod(dataset.shape) * dataset.dtype.itemsize
    if not dataset.chunks:
        return dataset.id.get_storage_size() >= byte_count
    chunk_count = np.ceil(np.divide(dataset.shape, dataset.chunks)).prod()
    if dataset.id.get_num_chunks() < chunk_count:
        return False
    # A chunk of a few bytes may declare gigabytes.
    return dataset.id.get_storage_size() * _MAX_DEFLATE_RATIO >= byte_count


def _decompress_planes(image: h5py.Dataset, progress: Progress) -> Pixels:
    """Read an `image` with a deflate chunk per plane. HDF5 would decompress on one core, and more slowly."""
    pixels = np.empty(image.shape, image.dtype)
    plane_indices = list(np.ndindex(image.shape[:2]))

    def decompress_plane(index: tuple[int, ...]) -> None:
        # HDF5 stores a chunk uncompressed if the filter failed on it.
        is_uncompressed, chunk = image.id.read_direct_chunk((*index, 0, 0))
        raw = chunk if is_uncompressed else imagecodecs.deflate_decode(chunk, out=pixels[index].nbytes)
        pixels[index] = np.frombuffer(raw, pixels.dtype).reshape(pixels.shape[2:])

    with ThreadPoolExecutor(os.process_cpu_count()) as pool:
        for done_count, _ in enumerate(pool.map(decompress_plane, plane_indices, buffersize=16)):
            progress(done_count / len(plane_indices), "Opening")
    return pixels


def reject_external_links(path: Path, file: h5py.File) -> None:
    """Raise `InputError` if `file` refers to other files, whose content would otherwise be copied into a project."""
    # h5py cannot pass an exception out of a visit, so the items are opened afterwards.
    names: list[bytes] = []
    file.id.links.visit(names.append)
    for name in names:
        link = file.get(name, getlink=True)
        item = file[name] if isinstance(link, h5py.HardLink) else None
        has_external_storage = isinstance(item, h5py.Dataset) and (item.external or item.is_virtual)
        if has_external_storage or not isinstance(link, h5py.HardLink | h5py.SoftLink):
            raise InputError(f"{path.name} links to other files, which VesselWall never follows. It was not opened.")
