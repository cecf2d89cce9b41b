"""Generic HDF5. Each dataset that has the shape of an image is a series."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path

import h5py
import hdf5plugin  # noqa: F401 (importing it registers the compression filters that h5py lacks)
import numpy as np

from core.io.hdf5 import reject_external_links
from core.io.readers.calibration import convert_to_um
from core.io.readers.metadata import is_reflection
from core.io.readers.series import ImageSeries, SeriesLoader, create_truncation_error

_MIN_IMAGE_SIZE_PX = 5


@contextmanager
def open_file(path: Path) -> Iterator[list[SeriesLoader]]:
    with h5py.File(path, "r", locking=False) as file:
        reject_external_links(path, file)
        names: list[str] = []
        file.visit(names.append)
        nodes = (file[name] for name in names)
        yield [partial(_load_series, path, node) for node in nodes if _is_image(node)]


def _is_image(node: h5py.HLObject) -> bool:
    """Return whether `node` is a dataset with two long axes, which excludes tables and color maps."""
    if not isinstance(node, h5py.Dataset):
        return False
    long_axis_sizes = [size for size in node.shape or () if size >= _MIN_IMAGE_SIZE_PX]
    return len(long_axis_sizes) >= 2


def _load_series(path: Path, dataset: h5py.Dataset) -> ImageSeries:
    if not dataset.id.get_storage_size():
        raise create_truncation_error(path)
    # Fiji's HDF5 plugins write this attribute as z, y, x.
    sizes_um = np.ravel(dataset.attrs.get("element_size_um", ())).tolist()[-3:]
    z, y, x = (convert_to_um(size_um, "um") for size_um in [None, None, None, *sizes_um][-3:])
    return ImageSeries(
        name=dataset.name,
        axes=_read_axes(dataset),
        array=dataset,
        voxel_size_um=(z, y, x),
        is_z_descending=is_reflection(sizes_um),
    )


def _read_axes(dataset: h5py.Dataset) -> str:
    """Return the axis codes from ilastik's attribute `axistags`, or else from the dimension labels."""
    tags = json.loads(dataset.attrs.get("axistags", '{"axes": []}'))["axes"]
    axes = "".join(tag["key"] for tag in tags)
    if not axes:
        axes = "".join(dimension.label[:1] for dimension in dataset.dims)
    axes = axes.upper()
    if len(axes) != dataset.ndim or not set(axes) <= set("TCZYX"):
        return "?" * dataset.ndim
    return axes
