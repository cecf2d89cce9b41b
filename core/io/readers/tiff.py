"""TIFF: plain, BigTIFF, and the variants whose metadata the modules `tiff_*` interpret."""

import logging
import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from logging.handlers import BufferingHandler
from math import prod
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import tifffile

from core.io.readers import tiff_imagej, tiff_lsm, tiff_micromanager, tiff_ome, tiff_scanimage
from core.io.readers.calibration import get_voxel_size_um, is_print_resolution
from core.io.readers.palette import apply_palette, is_gray_palette
from core.io.readers.series import FrameArray, ImageSeries, SeriesLoader, create_truncation_error
from core.utils.arrays import Pixels

_PLAIN_KINDS = ("uniform", "generic")
"""tifffile's kinds of series that no metadata describes."""
_POSITION_AXIS_BY_KIND = {"lsm": "P", "mmstack": "R"}
_MAX_SIGNED_OFFSET = 2**31
_ALPHA_SAMPLES = {tifffile.EXTRASAMPLE.ASSOCALPHA, tifffile.EXTRASAMPLE.UNASSALPHA}


@dataclass(frozen=True)
class _Dataset:
    """What the series of a file, or of a set of files, have in common."""

    path: Path
    file: tifffile.TiffFile
    ome_root: ElementTree.Element | None
    file_paths: tuple[Path, ...]


@contextmanager
def open_file(path: Path) -> Iterator[list[SeriesLoader]]:
    # For a damaged file, tifffile logs an error and returns the planes that it could read.
    with _capture_tifffile_log() as log, _open_tiff(path) as file:
        ome_root = ElementTree.fromstring(file.ome_metadata) if file.ome_metadata else None
        has_invalid_imagej_layout = file.series[0].kind not in ("imagej", "ome", "mmstack") and file.is_imagej
        if has_invalid_imagej_layout or any(record.levelno >= logging.ERROR for record in log.buffer):
            if ome_root is not None:
                tiff_ome.check_files_exist(path, ome_root)
            raise create_truncation_error(path)
        yield _create_loaders(_Dataset(path, file, ome_root, _list_file_paths(path, file)))


@contextmanager
def _capture_tifffile_log() -> Iterator[BufferingHandler]:
    handler = BufferingHandler(capacity=1_000_000)
    tifffile.logger().addHandler(handler)
    try:
        yield handler
    finally:
        tifffile.logger().removeHandler(handler)


def _open_tiff(path: Path) -> tifffile.TiffFile:
    """Open `path` with the options that it needs, or the file of its set that holds the OME metadata."""
    with tifffile.TiffFile(path) as file:
        metadata_path = tiff_ome.find_metadata_path(path, file.ome_metadata or "")
        # Ignoring tifffile's shape metadata merges the planes into one series.
        is_shaped = False if _has_one_series_per_plane(file) else None
        # For ScanImage's classic TIFF, tifffile extrapolates the page offsets and can omit the last page.
        has_valid_classic_offsets = not file.is_bigtiff and file.filehandle.size < _MAX_SIGNED_OFFSET
    if metadata_path is None:
        return tifffile.TiffFile(path, is_shaped=is_shaped, is_scanimage=False if has_valid_classic_offsets else None)
    if metadata_path.suffix.lower() in (".ome", ".xml"):
        return tifffile.TiffFile(path, omexml=metadata_path.read_text(encoding="utf-8-sig"))
    return tifffile.TiffFile(metadata_path)


def _has_one_series_per_plane(file: tifffile.TiffFile) -> bool:
    """Return whether tifffile wrote `file` by appending one plane at a time."""
    return file.is_shaped and len(file.series) > 1 and all(series.ndim == 2 for series in file.series)


def _list_file_paths(path: Path, file: tifffile.TiffFile) -> tuple[Path, ...]:
    """Return the files of a multi-file set, each of which opens as all of its series, or nothing for a single file."""
    paths = {path.resolve()}
    for series in file.series:
        if series.kind in ("ome", "mmstack"):
            part_files = {page.parent for page in series if page is not None}
            paths.update(Path(part_file.filehandle.path) for part_file in part_files)
    return tuple(paths) if len(paths) > 1 else ()


def _create_loaders(dataset: _Dataset) -> list[SeriesLoader]:
    """Return one loader per series and stage position. Thumbnails are skipped."""
    loaders: list[SeriesLoader] = []
    for series_index, series in enumerate(dataset.file.series):
        if series_index > 0 and series.keyframe.is_reduced:
            continue
        position_count = series.sizes.get(_POSITION_AXIS_BY_KIND.get(series.kind, ""), 1)
        loaders.extend(partial(_load_series, dataset, series_index, index) for index in range(position_count))
    return loaders


def _load_series(dataset: _Dataset, series_index: int, position_index: int) -> ImageSeries:
    file = dataset.file
    series = file.series[series_index]
    if series.kind in ("scanimage", *_PLAIN_KINDS) and series.keyframe.is_scanimage:
        _check_pages_are_complete(dataset.path, list(file.pages))
        return tiff_scanimage.load_series(dataset.path, file)
    voxel_size_um = get_voxel_size_um(series.coord_scales, series.coord_units)
    if is_print_resolution(voxel_size_um[2], series.coord_units.get("X")):
        voxel_size_um = (None, None, None)
    channel_coordinates = series.coords.get("C", ()) if "C" in series.axes else ()
    image = ImageSeries(
        name=series.name,
        axes=_read_axes(dataset, series),
        array=_create_array(dataset, series),
        voxel_size_um=voxel_size_um,
        channel_names=tuple(name for name in channel_coordinates if isinstance(name, str)),
        position_index=position_index,
        file_paths=dataset.file_paths,
    )
    match series.kind:
        case "imagej":
            return tiff_imagej.apply_metadata(image, file.imagej_metadata or {})
        case "lsm":
            return tiff_lsm.apply_metadata(image, file.lsm_metadata or {})
        case "ome":
            return tiff_ome.apply_metadata(image, dataset.ome_root, series_index, len(file.series))
        case "mmstack":
            image = tiff_ome.apply_metadata(image, dataset.ome_root, position_index, series.sizes.get("R", 1))
            return tiff_micromanager.apply_metadata(image, dataset.path, file.micromanager_metadata or {})
    return image


def _read_axes(dataset: _Dataset, series: tifffile.TiffPageSeries) -> str:
    # The wavelength axis, E, is read as channels.
    axes = series.axes.replace("E", "C")
    if series.kind == "mmstack":
        axes = axes.replace("R", "P")
    axes = re.sub("[^TCZYXSMP]" if series.kind in _POSITION_AXIS_BY_KIND else "[^TCZYXS]", "?", axes)
    keyframe = series.keyframe
    is_color = keyframe.photometric == tifffile.PHOTOMETRIC.RGB and set(keyframe.extrasamples) <= _ALPHA_SAMPLES
    if not is_color or series.kind == "lsm":
        axes = axes.replace("S", "C")
    if series.kind in _PLAIN_KINDS and dataset.ome_root is not None and tiff_ome.has_nonspatial_axes(dataset.ome_root):
        # tifffile could not match the pages to the OME metadata, so they are not known to be z planes.
        axes = axes.replace("?", "I")
    return axes


def _create_array(dataset: _Dataset, series: tifffile.TiffPageSeries) -> FrameArray:
    """Return the array of `series`, with one frame per page. Raise `InputError` if a page is incomplete."""
    file = dataset.file
    keyframe = series.keyframe
    # The offset of a series in another file of a set does not apply to this one.
    data_offset = series.dataoffset if keyframe.parent is file and not series.is_multifile else None
    if data_offset is None:
        _check_pages_are_complete(dataset.path, list(series))
    elif data_offset + series.nbytes > file.filehandle.size:
        raise create_truncation_error(dataset.path)
    # A page can have fewer axes than its part of the shape, which may end with axes of length 1.
    index_axis_count = max(index for index in range(series.ndim - 1) if prod(series.shape[index:]) == keyframe.size)
    has_palette = series.kind in _PLAIN_KINDS and keyframe.photometric == tifffile.PHOTOMETRIC.PALETTE

    def read_frame(frame_index: tuple[int, ...]) -> Pixels:
        page_index = int(np.ravel_multi_index(frame_index, series.shape[:index_axis_count])) if frame_index else 0
        if data_offset is None or has_palette:
            page = series[page_index]
            assert page is not None
            return _read_palette_page(page.aspage()) if has_palette else _read_page(page)
        # Contiguous data is read by offset, because the file may have a page header for the first plane only.
        file.filehandle.seek(data_offset + page_index * keyframe.size * series.dtype.itemsize)
        return file.filehandle.read_array(file.byteorder + series.dtype.char, keyframe.size)

    return FrameArray(series.shape, series.dtype, index_axis_count, read_frame)


def _read_page(page: tifffile.TiffPage | tifffile.TiffFrame) -> Pixels:
    """Read `page`. The other files of a set stay closed between reads, since they can exceed the open file limit."""
    file_handle = page.parent.filehandle
    if not file_handle.closed:
        return page.asarray()
    file_handle.open()
    with file_handle:
        return page.asarray()


def _read_palette_page(page: tifffile.TiffPage) -> Pixels:
    """Return the gray levels of a page with a gray palette, or else the indices, which the palette only colors."""
    indices = page.asarray()
    if page.colormap is None:
        return indices
    palette = (page.colormap.T >> 8).astype(np.uint8)
    return apply_palette(indices, palette) if indices.dtype == np.uint8 and is_gray_palette(palette) else indices


def _check_pages_are_complete(path: Path, pages: list[tifffile.TiffPage | tifffile.TiffFrame | None]) -> None:
    if not all(page is not None and _is_page_complete(page) for page in pages):
        raise create_truncation_error(path)


def _is_page_complete(page: tifffile.TiffPage | tifffile.TiffFrame) -> bool:
    keyframe = page.keyframe
    assert keyframe
    is_compressed = keyframe.compression > tifffile.COMPRESSION.NONE
    if not is_compressed and 8 * sum(page.databytecounts) < keyframe.size * keyframe.bitspersample:
        return False
    return page.dataoffsets[-1] + page.databytecounts[-1] <= page.parent.filehandle.size
